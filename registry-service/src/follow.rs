//! Keeping a copy of a part of the store in memory.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures_util::StreamExt;
use skillway_proto::MeshError;
use skillway_transport::backoff;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::store::{Change, Revision, Store, StoreError};

/// How long a request waits for the copy before it goes on, or gives up, without.
const PATIENCE: Duration = Duration::from_secs(1);

/// A copy of the keys under a prefix.
pub(crate) trait Mirror: Send + Sync + 'static {
    /// The keys that it holds.
    fn keys(&self) -> Vec<String>;

    /// Takes changes in order. After a lost watch, every key that still exists is put again.
    fn apply(&self, changes: Vec<Change>);
}

/// Feeds a [`Mirror`] until it is dropped.
pub(crate) struct Follower {
    position: watch::Receiver<Result<Revision, StoreError>>,
    _task: AbortOnDropHandle<()>,
}

impl Follower {
    pub(crate) fn start(store: Arc<dyn Store>, prefix: &'static str, mirror: Arc<dyn Mirror>) -> Self {
        let (report, position) = watch::channel(Err(StoreError("it has not been read yet".to_owned())));
        let task = tokio::spawn(async move {
            let mut failures = 0;
            loop {
                let error = follow(&*store, prefix, &*mirror, &report).await;
                failures = if report.borrow().is_ok() { 0 } else { failures + 1 };
                if failures == 1 || failures % 30 == 29 {
                    tracing::warn!(prefix, "{error}");
                }
                report.send_modify(|position| *position = Err(error));
                tokio::time::sleep(backoff(Duration::from_millis(20), Duration::from_secs(1), failures)).await;
            }
        });
        Self { position, _task: AbortOnDropHandle::new(task) }
    }

    /// The revision that the copy has reached, or why it is not following.
    pub(crate) fn position(&self) -> Result<Revision, StoreError> {
        self.position.borrow().clone()
    }

    /// Waits for as long as it takes to be following.
    pub(crate) async fn started(&self) {
        let _ = self.position.clone().wait_for(Result::is_ok).await;
    }

    /// Waits briefly to be following.
    pub(crate) async fn ready(&self) -> Result<(), MeshError> {
        self.reach(0).await;
        Ok(self.position().map(drop)?)
    }

    /// Waits briefly for the copy to show a write under its prefix.
    pub(crate) async fn reach(&self, revision: Revision) {
        let mut position = self.position.clone();
        let reached = position.wait_for(|position| position.as_ref().is_ok_and(|reached| *reached >= revision));
        let _ = tokio::time::timeout(PATIENCE, reached).await;
    }

    /// Ends at the first change to the copy after this call.
    pub(crate) fn next_change(&self) -> impl Future<Output = ()> + use<> {
        let mut position = self.position.clone();
        position.mark_unchanged();
        async move { drop(position.changed().await) }
    }
}

async fn follow(
    store: &dyn Store,
    prefix: &str,
    mirror: &dyn Mirror,
    report: &watch::Sender<Result<Revision, StoreError>>,
) -> StoreError {
    let mut updates = match store.watch(prefix).await {
        Ok(updates) => updates.enumerate(),
        Err(error) => return error,
    };
    while let Some((index, update)) = updates.next().await {
        let mut update = match update {
            Ok(update) => update,
            Err(error) => return error,
        };
        if index == 0 {
            let listed: HashSet<&str> = update.changes.iter().map(Change::key).collect();
            let gone: Vec<Change> =
                mirror.keys().into_iter().filter(|key| !listed.contains(key.as_str())).map(Change::Delete).collect();
            update.changes.extend(gone);
        }
        mirror.apply(update.changes);
        report.send_modify(|position| *position = Ok(update.revision));
    }
    StoreError("the watch ended".to_owned())
}
