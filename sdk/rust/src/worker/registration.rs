//! Telling a registry about the worker's skills, and keeping its lease.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use skillway_proto::{
    MeshError, Reason,
    v1::{
        DeregisterRequest, HeartbeatRequest, RegisterRequest, RegisterResponse, SkillOffer,
        registry_client::RegistryClient, skill_offer,
    },
};
use skillway_transport::{Address, Peers, Secret, backoff, random_id};
use tokio::{sync::Mutex, time::Instant};

use super::{
    Refusal,
    table::{Entry, Table},
};
use crate::Skill;

/// A batch of contracts stays well under the 4 MiB that a request holds, and is stored well within the patience.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_SKILLS: usize = 1000;
const REGISTER_PATIENCE: Duration = Duration::from_secs(15);
const HEARTBEAT_PATIENCE: Duration = Duration::from_millis(1500);

/// How long replaced code still takes the calls of routers that have yet to hear of the change.
const REPLACED_KEPT_FOR: Duration = Duration::from_secs(10);

pub(super) struct Registration {
    registries: Peers,
    table: Arc<Table>,
    introduction: RegisterRequest,
    /// Held while registering, so that an older list never overwrites a newer one.
    offered: Mutex<Offered>,
    heartbeat_interval: parking_lot::Mutex<Duration>,
    receipt: parking_lot::Mutex<String>,
}

#[derive(Default)]
struct Offered {
    current: Vec<Arc<Entry>>,
    replaced: Vec<(Instant, Arc<Entry>)>,
}

impl Offered {
    fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.current.iter().chain(self.replaced.iter().rev().map(|(_, entry)| entry))
    }
}

impl Registration {
    pub(super) fn new(
        registries: Peers,
        table: Arc<Table>,
        address: Address,
        call_token: Secret,
        skip_refused: bool,
    ) -> Self {
        let introduction = RegisterRequest {
            worker_id: random_id(),
            address: address.to_string(),
            call_token: call_token.expose().to_owned(),
            serves_stream: true,
            skip_refused,
            ..Default::default()
        };
        Self {
            registries,
            table,
            introduction,
            offered: Mutex::default(),
            heartbeat_interval: Duration::from_secs(1).into(),
            receipt: Default::default(),
        }
    }

    pub(super) async fn replace(&self, skills: Vec<Skill>) -> Result<Vec<Refusal>, MeshError> {
        if let Some((skill, mistake)) = skills.iter().find_map(|skill| Some((skill, skill.mistake.as_ref()?))) {
            return Err(MeshError::new(Reason::InvalidContract, format!("{}: {mistake}", skill.contract.name)));
        }
        let wanted: Vec<Arc<Entry>> = skills.into_iter().map(|skill| self.table.entry_for(skill)).collect();
        let mut offered = self.offered.lock().await;
        // The new code has to be there before any router can hear of it.
        self.table.set(wanted.iter().chain(offered.entries()));
        let mut retry = 0;
        let outcome = loop {
            match self.register(&wanted, &offered.current).await {
                Err(error) if error.is(Reason::Unavailable) => {
                    if retry % 10 == 0 {
                        tracing::warn!("waiting for a registry: {}", error.message);
                    }
                    tokio::time::sleep(backoff(Duration::from_millis(50), Duration::from_secs(1), retry)).await;
                    retry += 1;
                }
                outcome => break outcome,
            }
        };
        let refusals = outcome.map(|(accepted, refusals)| {
            let kept: HashSet<*const Entry> = accepted.iter().map(Arc::as_ptr).collect();
            let replaced = std::mem::replace(&mut offered.current, accepted);
            let replaced = replaced.into_iter().filter(|entry| !kept.contains(&Arc::as_ptr(entry)));
            offered.replaced.extend(replaced.map(|entry| (Instant::now(), entry)));
            refusals
        });
        self.table.set(offered.entries());
        refusals
    }

    /// Offers `wanted`, with the entry from `previous` in place of one that is refused. Returns what was accepted.
    async fn register(
        &self,
        wanted: &[Arc<Entry>],
        previous: &[Arc<Entry>],
    ) -> Result<(Vec<Arc<Entry>>, Vec<Refusal>), MeshError> {
        let mut refused = self.store_contracts(wanted, false).await?;
        let previous: HashMap<_, _> =
            previous.iter().map(|entry| ((&entry.skill.contract.name, &entry.version), entry)).collect();
        let offers = wanted.iter().enumerate().filter_map(|(index, entry)| match refused.contains_key(&index) {
            true => previous.get(&(&entry.skill.contract.name, &entry.version)).copied(),
            false => Some(entry),
        });
        let offers: Vec<Arc<Entry>> = offers.cloned().collect();
        let response = self.announce(&offers).await?;
        let mut refusals: Vec<Refusal> = (0..wanted.len()).filter_map(|index| refused.remove(&index)).collect();
        let mut accepted = Vec::new();
        for (entry, result) in offers.into_iter().zip(response.results) {
            match result.refusal {
                Some(error) => refusals.push(Refusal { skill: entry.skill.contract.name.clone(), error: error.into() }),
                None => accepted.push(entry),
            }
        }
        Ok((accepted, refusals))
    }

    /// Sends the contracts that no registry has stored yet, or with `again` all of them. Returns the refusals by index.
    async fn store_contracts(&self, entries: &[Arc<Entry>], again: bool) -> Result<HashMap<usize, Refusal>, MeshError> {
        let unsent: Vec<_> =
            entries.iter().enumerate().filter(|(_, entry)| again || entry.form_id.get().is_none()).collect();
        let mut unsent = unsent.into_iter().peekable();
        let mut refused = HashMap::new();
        while unsent.peek().is_some() {
            let (mut batch, mut offers, mut bytes) = (Vec::new(), Vec::new(), 0);
            while let Some((index, entry)) = unsent.next_if(|_| bytes < BATCH_BYTES && batch.len() < BATCH_SKILLS) {
                let text = entry.skill.contract.to_json();
                bytes += text.len();
                offers.push(SkillOffer {
                    contract: Some(skill_offer::Contract::ContractJson(text)),
                    build_id: String::new(),
                });
                batch.push((index, entry));
            }
            for ((index, entry), result) in batch.into_iter().zip(self.send(offers, true).await?.results) {
                match result.refusal {
                    Some(error) => drop(
                        refused
                            .insert(index, Refusal { skill: entry.skill.contract.name.clone(), error: error.into() }),
                    ),
                    None => drop(entry.form_id.set(result.form_id)),
                }
            }
        }
        Ok(refused)
    }

    /// Makes the worker visible with these entries, sending their contracts again if the store has lost them.
    async fn announce(&self, entries: &[Arc<Entry>]) -> Result<RegisterResponse, MeshError> {
        let offer = |entry: &Arc<Entry>| SkillOffer {
            contract: entry.form_id.get().cloned().map(skill_offer::Contract::FormId),
            build_id: entry.build_id.clone(),
        };
        let offers: Vec<SkillOffer> = entries.iter().map(offer).collect();
        let response = match self.send(offers.clone(), false).await {
            Err(error) if error.is(Reason::UnknownForm) => {
                let refused = self.store_contracts(entries, true).await?;
                let offers = offers.into_iter().enumerate().map(|(index, offer)| match refused.contains_key(&index) {
                    // As text, so that the refusal comes back in its place among the results.
                    true => SkillOffer {
                        contract: Some(skill_offer::Contract::ContractJson(entries[index].skill.contract.to_json())),
                        ..offer
                    },
                    false => offer,
                });
                self.send(offers.collect(), false).await?
            }
            outcome => outcome?,
        };
        *self.heartbeat_interval.lock() = Duration::from_millis(response.heartbeat_interval_ms.max(100));
        self.receipt.lock().clone_from(&response.receipt);
        Ok(response)
    }

    async fn send(&self, skills: Vec<SkillOffer>, contracts_only: bool) -> Result<RegisterResponse, MeshError> {
        let request = &RegisterRequest { skills, contracts_only, ..self.introduction.clone() };
        let send = |connection| async move {
            RegistryClient::new(connection).max_decoding_message_size(64 << 20).register(request.clone()).await
        };
        self.registries.request(REGISTER_PATIENCE, send).await
    }

    /// Renews the lease for good, and registers again whenever it has lapsed.
    pub(super) async fn keep_alive(self: Arc<Self>) {
        let mut failures = 0;
        loop {
            let interval = *self.heartbeat_interval.lock();
            tokio::time::sleep(if failures == 0 { interval } else { backoff(interval / 8, interval, failures) }).await;
            match self.renew().await {
                Ok(()) => failures = 0,
                Err(error) => {
                    if failures % 30 == 0 {
                        tracing::warn!("cannot renew the lease; calls are still served: {error}");
                    }
                    failures += 1;
                }
            }
        }
    }

    async fn renew(&self) -> Result<(), MeshError> {
        let receipt = self.receipt.lock().clone();
        let request = &HeartbeatRequest { worker_id: self.introduction.worker_id.clone(), receipt };
        let send = |connection| async move { RegistryClient::new(connection).heartbeat(request.clone()).await };
        let outcome = self.registries.request(HEARTBEAT_PATIENCE, send).await;
        // A registration that is under way renews the lease itself.
        let Ok(mut offered) = self.offered.try_lock() else { return Ok(()) };
        if offered.replaced.extract_if(.., |(since, _)| since.elapsed() > REPLACED_KEPT_FOR).count() > 0 {
            self.table.set(offered.entries());
        }
        match outcome {
            Err(error) if error.is(Reason::NotRegistered) => {
                tracing::info!("the lease has lapsed; registering again");
                for refusal in
                    self.announce(&offered.current).await?.results.into_iter().filter_map(|result| result.refusal)
                {
                    tracing::warn!("a skill is no longer accepted: {}", refusal.message);
                }
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    pub(super) async fn leave(&self) -> Result<(), MeshError> {
        let request = &DeregisterRequest { worker_id: self.introduction.worker_id.clone() };
        let send = |connection| async move { RegistryClient::new(connection).deregister(request.clone()).await };
        self.registries.request(HEARTBEAT_PATIENCE, send).await.map(drop)
    }
}
