//! The ledger: idempotency records and approvals, within a byte budget.

mod approvals;
mod mirror;
mod records;
mod runs;

use std::{sync::Arc, time::Duration};

use mirror::{Contents, Kind, RECORD_OVERHEAD};
use parking_lot::Mutex;
use skillway_proto::{MeshError, Reason};
use skillway_transport::unix_ms;

use crate::{
    catalogue::Catalogue,
    follow::Follower,
    store::{MAX_TRANSACTION_WRITES, Store, Transaction},
};

pub(crate) struct Ledger {
    store: Arc<dyn Store>,
    catalogue: Arc<Catalogue>,
    contents: Arc<Mutex<Contents>>,
    pub(crate) follower: Follower,
    pub(crate) budget_bytes: u64,
    approval_ttl: Duration,
}

/// Room in the budget for a write that the mirror has yet to show.
struct Room<'a> {
    ledger: &'a Ledger,
    kind: Kind,
    bytes: u64,
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.ledger.contents.lock().used[self.kind as usize] -= self.bytes;
    }
}

impl Ledger {
    pub(crate) fn new(
        store: Arc<dyn Store>,
        catalogue: Arc<Catalogue>,
        budget_bytes: u64,
        approval_ttl: Duration,
    ) -> Self {
        let contents = Arc::<Mutex<Contents>>::default();
        let follower = Follower::start(store.clone(), records::PREFIX, contents.clone());
        Self { store, catalogue, contents, follower, budget_bytes, approval_ttl }
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        self.contents.lock().used.iter().sum()
    }

    /// Each kind has its own part of the budget, so that a flood of one cannot stop the other.
    async fn make_room(&self, kind: Kind, value_bytes: u64) -> Result<Room<'_>, MeshError> {
        self.follower.ready().await?;
        let (what, budget) = match kind {
            Kind::Key => ("idempotency keys", self.budget_bytes / 4 * 3),
            Kind::Approval => ("approvals", self.budget_bytes / 4),
        };
        let (bytes, used) = (RECORD_OVERHEAD + value_bytes, &mut self.contents.lock().used[kind as usize]);
        if *used + bytes > budget {
            let message = format!(
                "the {budget} bytes for {what} are used up, so new ones are refused until old ones expire; the registry's \
                 --ledger-budget sets the size"
            );
            return Err(MeshError::new(Reason::StoreFull, message));
        }
        *used += bytes;
        Ok(Room { ledger: self, kind, bytes })
    }

    /// Commits, and waits for the mirror to show it. Returns whether the guards held.
    async fn commit(&self, transaction: Transaction) -> Result<bool, MeshError> {
        if transaction.writes() == 0 {
            return Ok(true);
        }
        let revision = self.store.commit(transaction).await?;
        self.follower.reach(revision.unwrap_or(0)).await;
        Ok(revision.is_some())
    }

    /// Deletes the records whose time is up at `now_ms`.
    pub(crate) async fn forget_expired(&self, now_ms: u64) -> Result<(), MeshError> {
        let expired: Vec<_> = {
            let contents = self.contents.lock();
            let expired = contents.charges.iter().filter(|(_, charge)| charge.forget_at_ms <= now_ms);
            expired.map(|(key, charge)| (key.clone(), charge.modified)).collect()
        };
        for records in expired.chunks(MAX_TRANSACTION_WRITES / 2) {
            let delete = |transaction: Transaction, (key, modified): &(String, _)| {
                transaction.guard(key, Some(*modified)).delete(key).delete(records::body_key(key))
            };
            self.commit(records.iter().fold(Transaction::default(), delete)).await?;
        }
        Ok(())
    }
}

/// The time that lies `period` ahead, in milliseconds since the Unix epoch.
fn after(period: Duration) -> u64 {
    unix_ms().saturating_add(period.as_millis() as u64)
}
