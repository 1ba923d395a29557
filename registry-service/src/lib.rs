//! The registry: the mesh's shared state and the decisions on it. This is the only code that knows etcd.

mod catalogue;
mod examples;
mod follow;
mod grpc;
mod leader;
mod ledger;
mod record;
mod release;
pub mod store;

use std::{sync::Arc, time::Duration};

use catalogue::Catalogue;
use examples::Examples;
use grpc::Front;
use leader::Leadership;
use ledger::Ledger;
pub use release::ReleaseOptions;
use release::Releases;
use skillway_proto::{
    MeshError,
    v1::{coordination_server::CoordinationServer, registry_server::RegistryServer},
};
use skillway_transport::{Address, Listener, Services, auth::Authenticator, unix_ms};
use store::{Revision, Store, Transaction};
use tokio::task::JoinHandle;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const TIDY_INTERVAL: Duration = Duration::from_secs(30);
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// How a registry decides.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where routers reach this registry, so that the others can send them here when it leads.
    pub advertise: Option<Address>,
    /// Whether a version's interface may change, as it may under `dev`.
    pub allow_changes: bool,
    /// How long a silent worker or router stays in the store; at least 2 s on etcd. They renew at a third of it.
    pub lease_ttl: Duration,
    /// How long an approval waits for its decision, and then for its call.
    pub approval_ttl: Duration,
    /// The bytes that idempotency records (three quarters) and approvals (one quarter) may take in the store.
    pub ledger_budget_bytes: u64,
    /// Whether to drop the store's old revisions, without which it fills up however little it holds.
    pub compact: bool,
    /// How versions are released.
    pub releases: ReleaseOptions,
}

/// A registry that is serving.
pub struct Registry {
    leadership: Arc<Leadership>,
    drain: CancellationToken,
    serving: JoinHandle<()>,
    background: [AbortOnDropHandle<()>; 3],
}

impl Registry {
    /// Reads the store, waiting for it if it is not up yet, and then serves.
    pub async fn start(
        store: Arc<dyn Store>,
        listener: Listener,
        authenticator: Authenticator,
        options: Options,
    ) -> Self {
        let catalogue = Arc::new(Catalogue::new(store.clone(), &options));
        let ledger =
            Arc::new(Ledger::new(store.clone(), catalogue.clone(), options.ledger_budget_bytes, options.approval_ttl));
        let address = options.advertise.as_ref().map(Address::to_string).unwrap_or_default();
        let leadership = Arc::new(Leadership::new(store.clone(), address));
        let releases = Arc::new(Releases::new(catalogue.clone(), leadership.clone(), options.releases));
        let examples = Arc::new(Examples::new(store.clone()));
        catalogue.follower.started().await;
        if let Err(error) = leadership.campaign().await {
            tracing::warn!("cannot campaign yet: {error}");
        }

        let drain = CancellationToken::new();
        let front = Front {
            authenticator,
            catalogue,
            ledger,
            leadership: leadership.clone(),
            examples,
            releases,
            drain: drain.clone(),
        };
        let background = [
            tokio::spawn(leadership.clone().keep_campaigning()),
            tokio::spawn(front.releases.clone().keep_deciding()),
            tokio::spawn(keep_tidy(store, front.clone(), options.compact)),
        ];
        let too_large = "a request to the registry holds 4 MiB at most; send contracts in batches".to_owned();
        let (services, _) = Services::new(CoordinationServer::new(front.clone()), too_large);
        let services = services.and(RegistryServer::new(front)).reflected();
        let serving = tokio::spawn(listener.serve(services, drain.clone(), DRAIN_TIME));
        Self { leadership, drain, serving, background: background.map(AbortOnDropHandle::new) }
    }

    /// Gives up the lead, lets open requests finish, and stops.
    pub async fn stop(self) {
        drop(self.background);
        self.leadership.resign().await;
        self.drain.cancel();
        let _ = self.serving.await;
    }
}

async fn keep_tidy(store: Arc<dyn Store>, front: Front, compact: bool) {
    let mut previous_revision = None;
    loop {
        tokio::time::sleep(TIDY_INTERVAL).await;
        if front.leadership.leads() {
            let tidied = tidy(&*store, &front, previous_revision.filter(|_| compact)).await;
            previous_revision =
                tidied.inspect_err(|error| tracing::warn!("cannot tidy the store: {error}")).ok().flatten();
        }
    }
}

/// Returns the store's revision now. Compacting only to the one before leaves time for the reads that are under way.
async fn tidy(store: &dyn Store, front: &Front, compact_to: Option<Revision>) -> Result<Option<Revision>, MeshError> {
    if let Some(revision) = compact_to {
        store.compact(revision).await?;
    }
    front.ledger.forget_expired(unix_ms()).await?;
    front.catalogue.forget_superseded_forms().await?;
    Ok(store.commit(Transaction::default()).await?)
}
