//! The router: the one call path, and the fronts that agents call.

mod cache;
mod caller;
mod catalogue;
mod coordinator;
mod cores;
mod grpc;
mod heavy;
mod http;
mod limits;
mod mcp;
mod mesh;
mod options;
mod path;
mod plan;
pub mod report;
mod run_id;
mod runs;
mod selecting;
mod sync;
mod telemetry;
mod tools;
mod workers;

use std::sync::Arc;

use cores::Cores;
use mesh::Mesh;
pub use options::{Allowance, Declaration, Options};
pub use selecting::SelectionOptions;
use skillway_transport::{Listener, auth::Authenticator};
pub use telemetry::{OtlpOptions, TelemetryOptions};
use tokio_util::task::AbortOnDropHandle;

/// A router that is serving.
pub struct Router {
    mesh: Arc<Mesh>,
    cores: Cores,
    _background: [AbortOnDropHandle<()>; 3],
}

impl Router {
    /// Starts serving on threads of its own. The catalogue is followed on the current runtime.
    pub async fn start(
        grpc: Listener,
        http: Listener,
        authenticator: Authenticator,
        options: Options,
    ) -> anyhow::Result<Self> {
        let (mesh, sync_inbox) = Mesh::new(authenticator, options)?;
        let background = [
            tokio::spawn(catalogue::follow(mesh.clone(), grpc.url())),
            tokio::spawn(sync::keep_in_step(mesh.clone(), sync_inbox)),
            tokio::spawn(runs::keep_reporting(mesh.clone())),
        ];
        let cores = Cores::start(&mesh, grpc, http).await?;
        Ok(Self { mesh, cores, _background: background.map(AbortOnDropHandle::new) })
    }

    /// Waits until the router has a catalogue. Before that it refuses calls as `UNAVAILABLE`.
    pub async fn ready(&self) {
        self.mesh.catalogue.wait_for(|_| true).await;
    }

    /// Waits until the router has heard of the worker that listens at `url`.
    pub async fn has_worker(&self, url: &str) {
        self.mesh
            .catalogue
            .wait_for(|snapshot| snapshot.workers.values().any(|worker| worker.address.to_string() == url))
            .await;
    }

    /// Takes no more connections, lets the running calls finish, and stops.
    pub async fn stop(self) {
        self.mesh.drain.cancel();
        self.cores.finish(self.mesh.options.drain_time).await;
        tokio::join!(self.mesh.runs.flush(), self.mesh.telemetry.stop());
    }
}
