use std::sync::Arc;

use tokio::{runtime::Handle, sync::Semaphore};

/// A bounded share of selection's own threads, so that computing never holds up a thread that dispatches calls.
#[derive(Clone)]
pub struct Pool {
    runtime: Handle,
    threads: Arc<Semaphore>,
}

impl Pool {
    pub fn new(runtime: &Handle, threads: usize) -> Self {
        Self { runtime: runtime.clone(), threads: Arc::new(Semaphore::new(threads.max(1))) }
    }

    /// Runs `work` when a thread is free. If the caller leaves before that, it never runs.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let thread = self.threads.clone().acquire_owned().await.expect("the semaphore is never closed");
        let task = self.runtime.spawn_blocking(move || {
            let _thread = thread;
            work()
        });
        match task.await.map_err(|error| error.try_into_panic()) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and takes the caller, one of its own tasks, with it.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
