//! Learned examples: stored, bounded, and sent to every router.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use prost::Message;
use skillway_proto::{
    MeshError, Reason,
    v1::{self, Example, TaskOutcome, WatchExamplesResponse},
};
use skillway_transport::unix_ms;
use tokio::sync::broadcast;

use crate::{
    follow::{Follower, Mirror},
    record,
    store::{Change, MAX_TRANSACTION_BYTES, MAX_TRANSACTION_WRITES, Revision, Store, Transaction},
};

const PREFIX: &str = "examples/";
const MAX_FOR_A_SKILL: usize = 128;
const BUDGET_BYTES: usize = 64 << 20;
/// What the store spends on an example beyond its value.
const OVERHEAD_BYTES: usize = 200;
const PAGE_EXAMPLES: usize = 200;
const BEAT: Duration = Duration::from_secs(5);
/// A watcher that falls this many changes behind has to start over.
const BACKLOG: usize = 1024;

pub(crate) struct Examples {
    store: Arc<dyn Store>,
    held: Arc<Mutex<Held>>,
    follower: Follower,
    /// Each write decides what to evict from what the one before left.
    writing: tokio::sync::Mutex<()>,
}

struct Held {
    by_id: HashMap<String, Example>,
    by_skill: HashMap<String, BTreeSet<Standing>>,
    bytes: usize,
    revision: Revision,
    changes: broadcast::Sender<Arc<Vec<WatchExamplesResponse>>>,
}

/// The order of eviction: reports that teach nothing, then the oldest.
type Standing = (bool, u64, String);

fn standing(example: &Example) -> Standing {
    (example.outcome() != TaskOutcome::NotDone, example.stored_ms, example.id.clone())
}

fn size(example: &Example) -> usize {
    example.encoded_len() + OVERHEAD_BYTES
}

impl Examples {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let changes = broadcast::Sender::new(BACKLOG);
        let held = Held { by_id: HashMap::new(), by_skill: HashMap::new(), bytes: 0, revision: 0, changes };
        let held = Arc::new(Mutex::new(held));
        let follower = Follower::start(store.clone(), PREFIX, held.clone());
        Self { store, held, follower, writing: Default::default() }
    }

    pub(crate) async fn store(
        &self,
        request: v1::StoreExamplesRequest,
    ) -> Result<v1::StoreExamplesResponse, MeshError> {
        let _writing = self.writing.lock().await;
        self.follower.ready().await?;
        let stored_ms = unix_ms();
        let new = request.examples.into_iter().map(|example| (example.id.clone(), Example { stored_ms, ..example }));
        let mut new: HashMap<String, Example> = new.collect();
        let evicted = self.held.lock().make_room(&mut new)?;
        // The writes come last, so that the last revision is one that the watch reports.
        let deletes = evicted.into_iter().map(|id| (id, None));
        let revision = self.write(deletes.chain(new.into_iter().map(|(id, example)| (id, Some(example))))).await?;
        self.follower.reach(revision).await;
        Ok(v1::StoreExamplesResponse { revision })
    }

    pub(crate) async fn remove(
        &self,
        request: v1::RemoveExamplesRequest,
    ) -> Result<v1::RemoveExamplesResponse, MeshError> {
        let ids: BTreeSet<String> = request.ids.into_iter().collect();
        self.write(ids.into_iter().map(|id| (id, None))).await?;
        Ok(v1::RemoveExamplesResponse {})
    }

    /// Puts or deletes examples, in as many transactions as it takes.
    async fn write(&self, writes: impl Iterator<Item = (String, Option<Example>)>) -> Result<Revision, MeshError> {
        let (mut writes, mut transaction, mut revision) = (writes.peekable(), Transaction::default(), 0);
        while let Some((id, example)) = writes.next() {
            transaction = match example {
                Some(example) => transaction.put(format!("{PREFIX}{id}"), record::encode(&example)),
                None => transaction.delete(format!("{PREFIX}{id}")),
            };
            let is_full =
                transaction.writes() == MAX_TRANSACTION_WRITES || transaction.bytes() > MAX_TRANSACTION_BYTES / 2;
            if is_full || writes.peek().is_none() {
                revision = self.store.commit(std::mem::take(&mut transaction)).await?.unwrap_or(revision);
            }
        }
        Ok(revision)
    }

    pub(crate) async fn watch(
        &self,
        _: v1::WatchExamplesRequest,
    ) -> Result<BoxStream<'static, Result<WatchExamplesResponse, MeshError>>, MeshError> {
        self.follower.ready().await?;
        let held = self.held.lock();
        let all = pages(held.by_id.values().cloned().collect(), Vec::new(), held.revision);
        let later = stream::unfold(held.changes.subscribe(), async |mut changes| {
            let messages = match tokio::time::timeout(BEAT, changes.recv()).await {
                Ok(Ok(messages)) => messages.iter().cloned().map(Ok).collect(),
                Ok(Err(_)) => vec![Err(MeshError::new(Reason::Unavailable, "the watch fell behind; open it again"))],
                Err(_) => vec![Ok(WatchExamplesResponse::default())],
            };
            Some((stream::iter(messages), changes))
        });
        Ok(stream::iter(all).map(Ok).chain(later.flatten()).boxed())
    }
}

fn pages(stored: Vec<Example>, removed: Vec<String>, revision: Revision) -> Vec<WatchExamplesResponse> {
    let page = |examples: &[Example]| WatchExamplesResponse { stored: examples.to_vec(), ..Default::default() };
    let last = WatchExamplesResponse { stored: Vec::new(), removed, synced: true, revision };
    stored.chunks(PAGE_EXAMPLES).map(page).chain([last]).collect()
}

impl Held {
    /// The ids to delete so that no skill has too many. What would be evicted at once is taken out of `new`.
    fn make_room(&self, new: &mut HashMap<String, Example>) -> Result<Vec<String>, MeshError> {
        let mut after: HashMap<&str, BTreeSet<Standing>> = HashMap::new();
        for example in new.values() {
            let staying =
                self.by_skill.get(&example.skill).into_iter().flatten().filter(|(.., id)| !new.contains_key(id));
            after.entry(&example.skill).or_insert_with(|| staying.cloned().collect()).insert(standing(example));
        }
        let surplus = after.into_values().flat_map(|all| all.into_iter().rev().skip(MAX_FOR_A_SKILL));
        let mut evicted: Vec<String> = surplus.map(|(.., id)| id).collect();
        evicted.iter().for_each(|id| drop(new.remove(id)));
        evicted.retain(|id| self.by_id.contains_key(id));

        let freed: usize = evicted.iter().chain(new.keys()).filter_map(|id| self.by_id.get(id)).map(size).sum();
        if self.bytes - freed + new.values().map(size).sum::<usize>() > BUDGET_BYTES {
            let message = "learned examples take their limit of 64 MiB; remove some with `skillway feedback --remove`";
            return Err(MeshError::new(Reason::StoreFull, message));
        }
        Ok(evicted)
    }

    fn remove(&mut self, id: &str) {
        let Some(example) = self.by_id.remove(id) else { return };
        self.bytes -= size(&example);
        if self.by_skill.get_mut(&example.skill).is_some_and(|all| all.remove(&standing(&example)) && all.is_empty()) {
            self.by_skill.remove(&example.skill);
        }
    }

    fn insert(&mut self, example: Example) {
        self.bytes += size(&example);
        self.by_skill.entry(example.skill.clone()).or_default().insert(standing(&example));
        self.by_id.insert(example.id.clone(), example);
    }
}

impl Mirror for Mutex<Held> {
    fn keys(&self) -> Vec<String> {
        self.lock().by_id.keys().map(|id| format!("{PREFIX}{id}")).collect()
    }

    fn apply(&self, changes: Vec<Change>) {
        let (mut held, mut touched, mut latest) = (self.lock(), BTreeSet::new(), None);
        for change in changes {
            let id = change.key().trim_start_matches(PREFIX).to_owned();
            held.remove(&id);
            if let Change::Put(entry) = change {
                latest = latest.max(Some(entry.modified));
                record::decode(&entry).map_or_else(|error| tracing::error!("{error}"), |example| held.insert(example));
            }
            touched.insert(id);
        }
        held.revision = latest.unwrap_or(held.revision);
        if !touched.is_empty() {
            let stored = touched.iter().filter_map(|id| held.by_id.get(id)).cloned().collect();
            let removed = touched.into_iter().filter(|id| !held.by_id.contains_key(id)).collect();
            let _ = held.changes.send(Arc::new(pages(stored, removed, held.revision)));
        }
    }
}
