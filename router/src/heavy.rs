//! A bounded pool beside the cores, for work that would stall a core's other calls.

use std::{
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use skillway_proto::{MeshError, Reason};
use skillway_transport::mux::PART_BYTES;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::mesh::Mesh;

/// Whether work on this much JSON belongs on the pool.
pub(crate) fn is_heavy(bytes: usize) -> bool {
    bytes > PART_BYTES
}

impl Mesh {
    pub(crate) async fn off_core<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, MeshError> {
        let threads = self.heavy_threads.clone();
        // On a task of its own: a future that is given a thread and then not polled would keep it from all others.
        let queued = tokio::spawn(async move {
            let thread = threads.acquire_owned().await;
            tokio::task::spawn_blocking(move || (work(), drop(thread)).0).await
        });
        let done = AbortOnDropHandle::new(queued).await.flatten();
        done.map_err(|error| MeshError::new(Reason::Internal, error.to_string()))
    }

    /// Runs work on `bytes` of JSON here, or on the pool if that is a lot.
    pub(crate) async fn sized<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, MeshError> {
        if is_heavy(bytes) { Box::pin(self.off_core(work)).await } else { Ok(work()) }
    }

    /// The same for work that also waits. It holds a thread of the pool only between its waits.
    pub(crate) async fn sized_future<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, MeshError> {
        let mut work = Box::pin(work);
        if !is_heavy(bytes) {
            return Ok(work.await);
        }
        let woken = Arc::<Woken>::default();
        loop {
            let waker = Waker::from(woken.clone());
            match self.off_core(move || (work.as_mut().poll(&mut Context::from_waker(&waker)), work)).await? {
                (Poll::Ready(done), _) => return Ok(done),
                (Poll::Pending, unfinished) => work = unfinished,
            }
            woken.0.notified().await;
        }
    }
}

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
