//! One single-threaded runtime for each core, among which connections are dealt out.
//!
//! A call stays on one thread from its request to its reply, so that the frames of many calls leave in one write. A
//! work-stealing runtime makes ten times the writes.

use std::{sync::Arc, time::Duration};

use skillway_transport::Listener;
use tokio::runtime::{Builder, Handle};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{
    grpc, http,
    mcp::{Mcp, Relay},
    mesh::Mesh,
    path::CallPath,
};

pub(crate) struct Cores {
    work: TaskTracker,
    accepting: AbortOnDropHandle<()>,
    _stop_threads: DropGuard,
}

impl Cores {
    pub(crate) async fn start(mesh: &Arc<Mesh>, grpc_port: Listener, http_port: Listener) -> anyhow::Result<Self> {
        let stop_threads = CancellationToken::new();
        let paths: Arc<[CallPath]> =
            (0..mesh.options.cores.get()).map(|core| CallPath::new(mesh.clone(), core)).collect();
        let runtimes =
            (0..paths.len()).map(|core| spawn_runtime(core, stop_threads.clone())).collect::<Result<Vec<_>, _>>()?;
        let mcp_fronts = Mcp::fronts(&paths, &http_port.url());
        let grpc_fronts = grpc::services(&paths, Relay(mcp_fronts[0].clone())).await;
        let http_fronts: Vec<_> =
            paths.iter().zip(mcp_fronts).map(|(path, mcp)| http::routes(path, paths.clone(), mcp)).collect();
        let guard = Arc::new(http::Guard::new(mesh, http_port.url().starts_with("https:")));
        let (work, drain) = (mesh.work.clone(), mesh.drain.clone());
        let accepting = tokio::spawn(async move {
            let deal_grpc = async {
                for (runtime, front) in runtimes.iter().zip(&grpc_fronts).cycle() {
                    work.spawn_on(grpc_port.accept().await.serve(front.clone(), drain.clone()), runtime);
                }
            };
            let deal_http = async {
                for (runtime, front) in runtimes.iter().zip(&http_fronts).cycle() {
                    work.spawn_on(
                        http::serve(http_port.accept().await, front.clone(), guard.clone(), drain.clone()),
                        runtime,
                    );
                }
            };
            drain.run_until_cancelled(futures_util::future::join(deal_grpc, deal_http)).await;
        });
        Ok(Self {
            work: mesh.work.clone(),
            accepting: AbortOnDropHandle::new(accepting),
            _stop_threads: stop_threads.drop_guard(),
        })
    }

    /// Waits up to `drain_time` for the open work, once the drain has begun.
    pub(crate) async fn finish(self, drain_time: Duration) {
        let _ = self.accepting.await;
        self.work.close();
        if tokio::time::timeout(drain_time, self.work.wait()).await.is_err() {
            tracing::warn!("stopping with {} connections or runs still open", self.work.len());
        }
    }
}

fn spawn_runtime(core: usize, stop: CancellationToken) -> std::io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name(format!("core-{core}")).spawn(move || runtime.block_on(stop.cancelled()))?;
    Ok(handle)
}
