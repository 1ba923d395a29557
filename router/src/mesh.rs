//! What all of a router's threads share.

use std::sync::Arc;

use skillway_proto::{MeshError, Reason};
use skillway_transport::{auth::Authenticator, random_id};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Options,
    cache::{Cache, Resources},
    catalogue::Catalogue,
    coordinator::Coordinator,
    limits::{Inbox, Limits},
    runs::{Budgets, Runs},
    selecting::Selecting,
    telemetry::Telemetry,
};

pub(crate) struct Mesh {
    /// Chosen at random on every start.
    pub(crate) router_id: String,
    pub(crate) options: Options,
    pub(crate) authenticator: Authenticator,
    pub(crate) coordinator: Coordinator,
    pub(crate) catalogue: Catalogue,
    pub(crate) limits: Arc<Limits>,
    pub(crate) cache: Cache,
    pub(crate) resources: Resources,
    pub(crate) selecting: Selecting,
    pub(crate) runs: Runs,
    pub(crate) budgets: Budgets,
    pub(crate) telemetry: Telemetry,
    pub(crate) drain: CancellationToken,
    /// The connections, and the runs that outlive their callers, which a stop waits for.
    pub(crate) work: TaskTracker,
    pub(crate) heavy_threads: Arc<Semaphore>,
}

impl Mesh {
    pub(crate) fn new(authenticator: Authenticator, options: Options) -> anyhow::Result<(Arc<Self>, Inbox)> {
        let coordinator = Coordinator::new(&options);
        let (limits, inbox) = Limits::new();
        let mesh = Self {
            router_id: random_id(),
            authenticator,
            catalogue: Catalogue::default(),
            limits,
            cache: Cache::new(options.cache_bytes),
            resources: Resources::default(),
            selecting: Selecting::start(options.selection.clone(), coordinator.clone())?,
            coordinator,
            runs: Runs::new(&options)?,
            budgets: Budgets::default(),
            telemetry: Telemetry::start(&options.telemetry)?,
            drain: CancellationToken::new(),
            work: TaskTracker::new(),
            heavy_threads: Arc::new(Semaphore::new(options.cores.get().max(2))),
            options,
        };
        let mesh = Arc::new(mesh);
        mesh.telemetry.add_gauges(Arc::downgrade(&mesh));
        Ok((mesh, inbox))
    }

    pub(crate) fn too_large(&self, what: &str) -> MeshError {
        let limit = self.options.max_payload_bytes;
        MeshError::new(
            Reason::TooLarge,
            format!("{what} over the limit of {limit} bytes, which the router's --max-payload sets"),
        )
    }
}
