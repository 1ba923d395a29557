//! What only one registry does at a time: sharing out rate limits, passing on writes, and tidying the store.

mod limits;
mod writes;

use std::{sync::Arc, time::Duration};

use limits::Limits;
use parking_lot::Mutex;
use skillway_proto::{MeshError, Reason, v1};
use tokio::time::Instant;
use writes::Writes;

use crate::{
    record,
    store::{LeaseId, Store, Transaction},
};

const KEY: &str = "leader";

/// A dead leader is replaced within about this time.
const LEASE_TTL: Duration = Duration::from_secs(3);
const CAMPAIGN_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Leadership {
    store: Arc<dyn Store>,
    /// Where routers reach this registry; empty if it does not know.
    address: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lease: Option<LeaseId>,
    leader_address: String,
    term: Option<Term>,
}

/// What a leader keeps, in memory only.
struct Term {
    /// Without another renewal, another registry may lead from then on.
    safe_until: Instant,
    limits: Limits,
    writes: Writes,
}

impl Leadership {
    pub(crate) fn new(store: Arc<dyn Store>, address: String) -> Self {
        Self { store, address, state: Mutex::default() }
    }

    /// Renews the lease, and takes the lead if nobody has it.
    pub(crate) async fn campaign(&self) -> Result<(), MeshError> {
        let (started, held) = (Instant::now(), self.state.lock().lease);
        let lease = match held {
            Some(lease) if self.store.renew(lease).await? => lease,
            _ => {
                self.state.lock().term = None;
                self.store.grant(LEASE_TTL).await?
            }
        };
        self.state.lock().lease = Some(lease);
        let mut leader = self.store.get(KEY).await?;
        if leader.is_none() {
            self.store
                .commit(Transaction::default().guard(KEY, None).put_leased(KEY, record::encode(&self.address), lease))
                .await?;
            leader = self.store.get(KEY).await?;
        }
        let mut state = self.state.lock();
        state.leader_address = leader.as_ref().map(record::decode).transpose()?.unwrap_or_default();
        if leader.is_some_and(|leader| leader.lease == Some(lease)) {
            let term = state.term.get_or_insert_with(|| {
                tracing::info!("this registry now leads");
                Term { safe_until: started, limits: Limits::default(), writes: Writes::default() }
            });
            term.safe_until = started + LEASE_TTL;
        } else {
            state.term = None;
        }
        Ok(())
    }

    pub(crate) async fn keep_campaigning(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CAMPAIGN_INTERVAL).await;
            if let Err(error) = self.campaign().await {
                tracing::debug!("cannot campaign: {error}");
            }
        }
    }

    /// Lets another registry lead at once.
    pub(crate) async fn resign(&self) {
        let lease = std::mem::take(&mut *self.state.lock()).lease;
        if let Some(lease) = lease {
            let _ = tokio::time::timeout(LEASE_TTL, self.store.revoke(lease)).await;
        }
    }

    pub(crate) fn leads(&self) -> bool {
        self.state.lock().term.as_ref().is_some_and(|term| Instant::now() < term.safe_until)
    }

    pub(crate) fn sync(&self, request: v1::SyncRouterRequest) -> Result<v1::SyncRouterResponse, MeshError> {
        let (now, mut state) = (Instant::now(), self.state.lock());
        let Some(term) = state.term.as_mut().filter(|term| now < term.safe_until) else {
            let mut refusal = MeshError::new(Reason::NotLeader, "this registry does not lead");
            refusal.leader.clone_from(&state.leader_address);
            return Err(refusal);
        };
        let limits = term.limits.exchange(&request.router_id, request.sequence, &request.limits, now)?;
        Ok(v1::SyncRouterResponse { limits, ..term.writes.exchange(&request.write_cursor, request.written) })
    }
}
