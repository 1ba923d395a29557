//! Feeding the catalogue to routers, and holding their leases.

use std::{sync::Arc, time::Duration};

use prost::Message;
use skillway_proto::{
    MeshError, Reason,
    v1::{self, WatchCatalogueResponse},
};
use tokio::sync::mpsc;
use tonic::Status;

use super::{
    Catalogue, check_id,
    mirror::Delta,
    records::{ROUTERS, StoredRouter},
};
use crate::{
    record,
    store::{LeaseId, Transaction},
};

const SIGN_OF_LIFE_INTERVAL: Duration = Duration::from_secs(1);
const MESSAGE_BYTES: usize = 1 << 20;

pub(crate) type Feed = mpsc::Sender<Result<WatchCatalogueResponse, Status>>;

impl Catalogue {
    /// Sends the catalogue and its changes until the router leaves or falls too far behind, and then it starts afresh.
    pub(crate) async fn feed(&self, request: v1::WatchCatalogueRequest, feed: &Feed) -> Result<(), MeshError> {
        check_id("router_id", &request.router_id)?;
        self.follower.ready().await?;
        let lease = self.put_router(&request).await?;
        let send_changes = async {
            let (whole, mut deltas) = {
                let contents = self.contents();
                let (forms, workers) =
                    (contents.forms.values().cloned().collect(), contents.workers.values().cloned().collect());
                (
                    Delta {
                        forms,
                        workers,
                        rollouts: contents.rollouts.values().cloned().collect(),
                        ..Delta::default()
                    },
                    self.mirror.deltas.subscribe(),
                )
            };
            let mut delta = Arc::new(whole);
            while self.send(&delta, feed).await.is_some() {
                delta = match tokio::time::timeout(SIGN_OF_LIFE_INTERVAL, deltas.recv()).await {
                    Ok(Ok(delta)) => delta,
                    Ok(Err(_)) => {
                        return Err(MeshError::new(Reason::Unavailable, "the router fell behind the catalogue"));
                    }
                    Err(_) => Arc::default(),
                };
            }
            Ok(())
        };
        tokio::select! {
            ended = send_changes => ended,
            () = feed.closed() => Ok(()),
            () = self.hold_lease(&request, lease) => Ok(()),
        }
    }

    /// Sends a delta in messages of bounded size; `None` if the router has gone.
    async fn send(&self, delta: &Delta, feed: &Feed) -> Option<()> {
        let (mut forms, mut rollouts, mut workers) = (delta.forms.iter(), delta.rollouts.iter(), delta.workers.iter());
        loop {
            let (mut message, mut bytes) = (WatchCatalogueResponse::default(), 0);
            while bytes < MESSAGE_BYTES && !message.synced {
                if let Some(form) = forms.next() {
                    let (contract_json, fingerprint) =
                        (form.stored.contract_json.clone(), form.stored.fingerprint.clone());
                    let form =
                        v1::Form { id: form.id.clone(), contract_json, fingerprint, first_seen: form.first_seen };
                    bytes += form.encoded_len();
                    message.forms.push(form);
                } else if let Some(rollout) = rollouts.next() {
                    bytes += rollout.encoded_len();
                    message.rollouts.push(rollout.clone());
                } else if let Some(worker) = workers.next() {
                    bytes += worker.record.encoded_len();
                    message.workers.push(worker.record.clone());
                } else {
                    message.lapsed_workers.clone_from(&delta.lapsed_workers);
                    message.removed_forms.clone_from(&delta.removed_forms);
                    message.synced = true;
                }
            }
            message.store_reachable = self.follower.position().is_ok();
            message.routers = self.contents().routers.len() as u32;
            let last = message.synced;
            feed.send(Ok(message)).await.ok()?;
            if last {
                return Some(());
            }
        }
    }

    async fn put_router(&self, request: &v1::WatchCatalogueRequest) -> Result<LeaseId, MeshError> {
        let lease = self.store.grant(self.lease_ttl).await?;
        let value = record::encode(&StoredRouter { address: format!("{:.256}", request.address) });
        self.store
            .commit(Transaction::default().put_leased(format!("{ROUTERS}{}", request.router_id), value, lease))
            .await?;
        Ok(lease)
    }

    async fn hold_lease(&self, request: &v1::WatchCatalogueRequest, mut lease: LeaseId) {
        loop {
            tokio::time::sleep(self.lease_ttl / 3).await;
            let listed = self.contents().routers.contains_key(&request.router_id);
            if self.store.renew(lease).await.is_ok_and(|alive| !alive || !listed) {
                lease = self.put_router(request).await.unwrap_or(lease);
            }
        }
    }

    pub(crate) async fn router_is_alive(&self, id: &str) -> Result<bool, MeshError> {
        let listed = self.contents().routers.contains_key(id);
        Ok(listed || self.store.get(&format!("{ROUTERS}{id}")).await?.is_some())
    }
}
