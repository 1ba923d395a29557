//! A worker's life in the store: register, heartbeat, deregister.

use std::{collections::HashMap, sync::Arc};

use skillway_proto::{MeshError, Reason, v1};
use skillway_transport::{Address, auth::Principal};

use super::{
    Catalogue, check_id,
    contracts::Verdict,
    records::{StoredWorker, WORKERS},
};
use crate::{
    record,
    release::Releases,
    store::{LeaseId, MAX_TRANSACTION_BYTES, Transaction},
};

const MAX_SKILLS_PER_WORKER: usize = 20_000;
const MAX_SKILLS_PER_MESH: usize = 100_000;
const MAX_WORKERS: usize = 10_000;
const MAX_BUILD_ID_BYTES: usize = 64;
const MAX_FIELD_BYTES: usize = 512;

/// The principal is part of the id, so no worker can renew, replace or remove another team's.
fn full_id(principal: &Principal, worker_id: &str) -> Result<String, MeshError> {
    check_id("worker_id", worker_id)?;
    Ok(format!("{}/{worker_id}", principal.name))
}

fn check(request: &v1::RegisterRequest, principal: &Principal) -> Result<(), MeshError> {
    let invalid = |message: String| Err(MeshError::new(Reason::InvalidRequest, message));
    if request.skills.len() > MAX_SKILLS_PER_WORKER {
        let message =
            format!("{} skills are offered; a worker serves {MAX_SKILLS_PER_WORKER} at most", request.skills.len());
        return Err(MeshError::new(Reason::TooLarge, message));
    }
    if request.contracts_only {
        return Ok(());
    }
    if request.address.len() > MAX_FIELD_BYTES || request.call_token.len() > MAX_FIELD_BYTES {
        return invalid(format!("`address` and `call_token` hold {MAX_FIELD_BYTES} bytes at most"));
    }
    if let Err(error) = request.address.parse::<Address>() {
        return invalid(error.to_string());
    }
    if !request.call_token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return invalid("`call_token` must be printable ASCII without spaces".to_owned());
    }
    if request.call_token.len() < 16 && !principal.is_local() {
        return invalid(
            "a `call_token` of at least 16 random characters is needed, so that only routers can call".to_owned(),
        );
    }
    if request.skills.iter().any(|offer| offer.build_id.len() > MAX_BUILD_ID_BYTES) {
        return invalid(format!("a `build_id` holds {MAX_BUILD_ID_BYTES} bytes at most"));
    }
    Ok(())
}

impl Catalogue {
    pub(crate) async fn register(
        &self,
        principal: &Arc<Principal>,
        request: v1::RegisterRequest,
        releases: &Releases,
    ) -> Result<v1::RegisterResponse, MeshError> {
        check(&request, principal)?;
        let id = full_id(principal, &request.worker_id)?;
        self.follower.ready().await?;
        let (contracts, builds): (Vec<_>, Vec<_>) =
            request.skills.into_iter().map(|offer| (offer.contract, offer.build_id)).unzip();
        let verdicts = self.admit(principal, contracts, request.skip_refused).await?;
        let mut receipt = String::new();
        if !request.contracts_only {
            self.check_room(&id, &verdicts)?;
            let mut worker = StoredWorker {
                address: request.address,
                call_token: request.call_token,
                serves_stream: request.serves_stream,
                ..Default::default()
            };
            pack_offers(&mut worker, &verdicts, builds, &request.worker_id);
            receipt = worker.receipt();
            releases.before_serving(verdicts.iter().flatten().map(|form| &form.stored).collect()).await?;
            self.put_worker(&id, &worker).await?;
            for predecessor in self.predecessors(principal, &worker) {
                self.remove_worker(&predecessor).await?;
            }
        }
        let results = verdicts.into_iter().map(|verdict| match verdict {
            Ok(form) => v1::OfferResult {
                form_id: form.id.clone(),
                fingerprint: form.stored.fingerprint.clone(),
                refusal: None,
            },
            Err(refusal) => v1::OfferResult { refusal: Some(refusal.into()), ..Default::default() },
        });
        Ok(v1::RegisterResponse {
            results: results.collect(),
            heartbeat_interval_ms: self.lease_ttl.as_millis() as u64 / 3,
            receipt,
        })
    }

    fn check_room(&self, id: &str, verdicts: &[Verdict]) -> Result<(), MeshError> {
        let contents = self.contents();
        let new_names =
            verdicts.iter().flatten().filter(|form| !contents.live_names.contains_key(&form.stored.name)).count();
        if contents.live_names.len() + new_names > MAX_SKILLS_PER_MESH {
            return Err(MeshError::new(
                Reason::TooLarge,
                format!("a mesh serves {MAX_SKILLS_PER_MESH} skills at most"),
            ));
        }
        if contents.workers.len() >= MAX_WORKERS && !contents.workers.contains_key(id) {
            return Err(MeshError::new(Reason::TooLarge, format!("a mesh has {MAX_WORKERS} workers at most")));
        }
        Ok(())
    }

    /// Writes the worker under a new lease. One that it had before runs out with no key.
    async fn put_worker(&self, id: &str, worker: &StoredWorker) -> Result<LeaseId, MeshError> {
        let value = record::encode(worker);
        if value.len() > MAX_TRANSACTION_BYTES {
            let message = format!(
                "the worker's record is over {} KiB; use shorter or fewer build ids",
                MAX_TRANSACTION_BYTES >> 10
            );
            return Err(MeshError::new(Reason::TooLarge, message));
        }
        let lease = self.store.grant(self.lease_ttl).await?;
        let revision =
            self.store.commit(Transaction::default().put_leased(format!("{WORKERS}{id}"), value, lease)).await?;
        self.follower.reach(revision.unwrap_or(0)).await;
        Ok(lease)
    }

    pub(crate) async fn heartbeat(
        &self,
        principal: &Principal,
        request: v1::HeartbeatRequest,
    ) -> Result<(), MeshError> {
        let id = full_id(principal, &request.worker_id)?;
        self.follower.ready().await?;
        let mut lease = self.lease_if_in_order(principal, &id, &request.receipt);
        if lease.is_none()
            && let Some(entry) = self.store.get(&format!("{WORKERS}{id}")).await?
        {
            self.follower.reach(entry.modified).await;
            lease = self.lease_if_in_order(principal, &id, &request.receipt);
        }
        match lease {
            Some(lease) if self.store.renew(lease).await? => Ok(()),
            _ => Err(MeshError::new(
                Reason::NotRegistered,
                "the worker is not registered as it believes; register again",
            )),
        }
    }

    /// The worker's lease, if the store has what it last registered and the principal may still offer all of that.
    fn lease_if_in_order(&self, principal: &Principal, id: &str, receipt: &str) -> Option<LeaseId> {
        let contents = self.contents();
        let worker = contents.workers.get(id).filter(|worker| receipt.is_empty() || worker.receipt == receipt)?;
        let allowed = |offer: &v1::FormOffer| {
            contents.forms.get(&offer.form_id).is_some_and(|form| principal.covers(&form.stored.name))
        };
        worker.lease.filter(|_| worker.record.offers.iter().all(allowed))
    }

    /// The team's earlier processes at this worker's address. They are dead, and calls meant for them would reach it.
    fn predecessors(&self, principal: &Principal, worker: &StoredWorker) -> Vec<String> {
        let contents = self.contents();
        let same_place = contents.workers.values().map(|other| &other.record).filter(|other| {
            other.address == worker.address
                && other.call_token != worker.call_token
                && other.id.rsplit_once('/').is_some_and(|(team, _)| team == principal.name)
        });
        same_place.map(|other| other.id.clone()).collect()
    }

    pub(crate) async fn deregister(
        &self,
        principal: &Principal,
        request: v1::DeregisterRequest,
    ) -> Result<(), MeshError> {
        self.remove_worker(&full_id(principal, &request.worker_id)?).await
    }

    /// Empties the worker's offers before ending its lease, because routers keep a worker whose lease merely lapses.
    async fn remove_worker(&self, id: &str) -> Result<(), MeshError> {
        let lease = self.put_worker(id, &StoredWorker::default()).await?;
        Ok(self.store.revoke(lease).await?)
    }
}

fn pack_offers(worker: &mut StoredWorker, verdicts: &[Verdict], builds: Vec<String>, worker_id: &str) {
    let mut build_indexes = HashMap::new();
    for (form, build) in
        verdicts.iter().zip(builds).filter_map(|(verdict, build)| Some((verdict.as_ref().ok()?, build)))
    {
        // Code that does not name its build shares cached results with no other process.
        let build = if build.is_empty() { worker_id.to_owned() } else { build };
        let index = *build_indexes.entry(build).or_insert_with_key(|build| {
            worker.builds.push(build.clone());
            worker.builds.len() as u32 - 1
        });
        worker.form_ids.extend(hex::decode(&form.id).expect("a form id is a digest"));
        worker.form_builds.push(index);
    }
}
