//! Two background tasks: one makes a change searchable by keywords at once, the other embeds it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use skillway_contract::Contract;
use tokio::{runtime::Handle, sync::watch, task::JoinSet, time::Instant};

use super::{Change, Index, ModelState, Progress, Skill};
use crate::{
    Model, Options,
    encoder::{Encoder, Store},
    pool::Pool,
    vector::Vector,
};

const SKILLS_A_BATCH: usize = 16;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub struct Catalogue {
    pub index: RwLock<Index>,
    progress: watch::Sender<Progress>,
    /// Kept apart from the index, since a skill keeps what it has learned while its workers are away.
    learned: Mutex<FxHashMap<String, Vec<String>>>,
}

impl Catalogue {
    pub fn start(options: &Options, runtime: &Handle) -> Arc<Self> {
        let has_model = options.model != Model::None;
        let progress = Progress::new(if has_model { ModelState::Loading } else { ModelState::Off });
        let catalogue = Arc::new(Self {
            index: RwLock::default(),
            progress: watch::Sender::new(progress),
            learned: Mutex::default(),
        });
        runtime.spawn(catalogue.clone().keep_indexed(Pool::new(runtime, 1)));
        if has_model {
            runtime.spawn(catalogue.clone().keep_embedded(options.clone(), Pool::new(runtime, options.threads)));
        }
        catalogue
    }

    /// Queues what `edit` writes into the changes that wait.
    pub fn submit(&self, edit: impl FnOnce(&mut BTreeMap<String, Change>)) {
        self.progress.send_modify(|progress| {
            if progress.is_settled() {
                (progress.since, progress.cold) = (Instant::now(), false);
            }
            edit(&mut progress.changes);
            progress.submitted += 1;
        });
    }

    /// Waits, within bounds, for the work in hand, and gives the model's state then.
    pub async fn ready(&self, warm_up: Duration) -> ModelState {
        let mut watch = self.progress.subscribe();
        loop {
            let deadline = {
                let progress = watch.borrow_and_update();
                let deadline = progress.deadline(warm_up);
                if progress.is_settled() || deadline <= Instant::now() {
                    return progress.model.clone();
                }
                deadline
            };
            let _ = tokio::time::timeout_at(deadline, watch.changed()).await;
        }
    }

    /// Waits until all that was submitted before now has taken effect.
    pub async fn caught_up(&self) {
        let goal = self.progress.borrow().submitted;
        self.until(|progress| progress.is_settled() || progress.embedded >= goal.max(1)).await;
    }

    async fn until(&self, condition: impl FnMut(&Progress) -> bool) {
        let _ = self.progress.subscribe().wait_for(condition).await;
    }

    async fn keep_indexed(self: Arc<Self>, pool: Pool) {
        loop {
            self.until(|progress| progress.indexed < progress.submitted).await;
            let (mut changes, mut batch) = Default::default();
            self.progress.send_modify(|progress| {
                (changes, batch) = (std::mem::take(&mut progress.changes), progress.submitted);
            });
            let catalogue = self.clone();
            pool.run(move || catalogue.apply(changes)).await;
            self.progress.send_modify(|progress| progress.indexed = batch);
        }
    }

    fn apply(&self, changes: BTreeMap<String, Change>) {
        let is_new = |(name, change): &(&String, &Change)| {
            matches!(change.contract, Some(Some(_))) && self.index.read().named(name).is_none()
        };
        let new = changes.iter().filter(is_new).count();
        if new > 0 && self.index.read().is_cold(new) {
            self.progress.send_modify(|progress| progress.cold = true);
        }
        let mut all_learned = self.learned.lock();
        for (name, change) in changes {
            match change.learned {
                Some(texts) if texts.is_empty() => drop(all_learned.remove(&name)),
                Some(texts) => drop(all_learned.insert(name.clone(), texts)),
                None => {}
            }
            let learned = all_learned.get(&name).cloned().unwrap_or_default();
            let earlier = self.index.read().named(&name).map(|entry| entry.skill.clone());
            let contract = match change.contract {
                _ if name == Index::NO_SKILL => (!learned.is_empty()).then(|| Arc::new(Contract::default())),
                Some(contract) => contract,
                None => earlier.as_ref().map(|skill| skill.contract.clone()),
            };
            match contract {
                Some(contract)
                    if earlier.is_some_and(|skill| skill.contract == contract && skill.learned == learned) => {}
                Some(contract) => {
                    let skill = Skill::new(contract, learned);
                    self.index.write().insert(skill);
                }
                None => drop(self.index.write().remove(&name)),
            }
        }
    }

    async fn keep_embedded(self: Arc<Self>, options: Options, pool: Pool) {
        let mut retry = FIRST_RETRY;
        let encoder = loop {
            match Encoder::load(&options, &pool).await {
                Ok(encoder) => break Arc::new(encoder),
                Err(cause) => self.fail(cause, &mut retry).await,
            }
        };
        let (identity, dimensions) = (encoder.identity.clone(), encoder.dimensions());
        let store =
            Arc::new(Mutex::new(pool.run(move || Store::open(&options.cache_dir, &identity, dimensions)).await));
        tracing::info!(model = encoder.name, "the selection model is ready");
        self.progress.send_modify(|progress| {
            (progress.model, progress.since) = (ModelState::Ready(encoder.clone()), Instant::now());
        });
        loop {
            self.until(|progress| progress.embedded < progress.indexed).await;
            let batch = self.progress.borrow().indexed;
            let skills = self.index.read().backlog(SKILLS_A_BATCH * options.threads.max(1));
            if skills.is_empty() {
                store.lock().sweep();
                self.progress.send_modify(|progress| progress.embedded = batch);
                continue;
            }
            let mut tasks = JoinSet::new();
            for skills in skills.chunks(SKILLS_A_BATCH) {
                tasks.spawn(self.clone().embed(skills.to_vec(), encoder.clone(), store.clone(), pool.clone()));
            }
            match tasks.join_all().await.into_iter().collect() {
                Ok(()) if matches!(self.progress.borrow().model, ModelState::Ready(_)) => retry = FIRST_RETRY,
                Ok(()) => self.progress.send_modify(|progress| progress.model = ModelState::Ready(encoder.clone())),
                Err(cause) => {
                    self.fail(cause, &mut retry).await;
                    // The skills that failed may be gone by now, and then nothing else would end the failure.
                    if self.index.read().backlog(1).is_empty() {
                        self.progress.send_modify(|progress| progress.model = ModelState::Ready(encoder.clone()));
                    }
                }
            }
        }
    }

    async fn embed(
        self: Arc<Self>,
        skills: Vec<Arc<Skill>>,
        encoder: Arc<Encoder>,
        store: Arc<Mutex<Store>>,
        pool: Pool,
    ) -> Result<(), String> {
        let texts: Vec<Vec<String>> = skills.iter().map(|skill| skill.texts()).collect();
        let mut missing: Vec<String> =
            texts.iter().flatten().filter(|text| store.lock().get(text).is_none()).cloned().collect();
        missing.sort_unstable();
        missing.dedup();
        if !missing.is_empty() {
            let vectors = encoder.embed(missing.clone(), &pool).await?;
            store.lock().add(missing.iter().map(String::as_str).zip(vectors.into_iter().map(Arc::new)));
        }
        pool.run(move || {
            for (skill, texts) in skills.iter().zip(texts) {
                let vectors: Vec<Arc<Vector>> = texts.iter().filter_map(|text| store.lock().get(text)).collect();
                let meaning = skill.meaning(&vectors, &encoder);
                self.index.write().set_meaning(skill, meaning);
            }
        })
        .await;
        Ok(())
    }

    async fn fail(&self, cause: String, retry: &mut Duration) {
        tracing::warn!(cause, retry_in = ?retry, "the selection model is missing; selecting by keywords");
        self.progress.send_modify(|progress| progress.model = ModelState::Missing(cause));
        tokio::time::sleep(*retry).await;
        *retry = LONGEST_RETRY.min(*retry * 2);
    }
}
