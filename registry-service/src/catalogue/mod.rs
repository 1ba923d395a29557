//! Contracts, workers and routers: who offers what.

mod contracts;
mod cycles;
mod mirror;
mod records;
mod rollouts;
mod routers;
mod workers;

use std::{sync::Arc, time::Duration};

use mirror::CatalogueMirror;
pub(crate) use mirror::Contents;
use parking_lot::RwLockReadGuard;
pub(crate) use records::StoredForm;
pub(crate) use rollouts::rank;
use skillway_proto::{MeshError, Reason};
use tokio::sync::Semaphore;

use crate::{Options, follow::Follower, store::Store};

pub(crate) struct Catalogue {
    pub(crate) store: Arc<dyn Store>,
    mirror: Arc<CatalogueMirror>,
    pub(crate) follower: Follower,
    /// Whether a version's interface may change, as it may under `dev`.
    allow_changes: bool,
    new_skills_disabled: bool,
    lease_ttl: Duration,
    /// Bounds the threads that compile contracts.
    compilers: Semaphore,
}

impl Catalogue {
    pub(crate) fn new(store: Arc<dyn Store>, options: &Options) -> Self {
        let (allow_changes, lease_ttl, new_skills_disabled) =
            (options.allow_changes, options.lease_ttl, options.releases.new_skills_disabled);
        let mirror = Arc::new(CatalogueMirror::default());
        let follower = Follower::start(store.clone(), records::PREFIX, mirror.clone());
        Self { store, mirror, follower, allow_changes, new_skills_disabled, lease_ttl, compilers: Semaphore::new(2) }
    }

    pub(crate) fn contents(&self) -> RwLockReadGuard<'_, Contents> {
        self.mirror.contents.read()
    }
}

/// Ids become parts of keys, so they hold nothing that could reach into another's.
fn check_id(field: &str, id: &str) -> Result<(), MeshError> {
    if (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return Ok(());
    }
    Err(MeshError::new(Reason::InvalidRequest, format!("{field} must be 1 to 64 letters, digits, `_` and `-`")))
}
