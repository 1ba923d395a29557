//! The store of `skillway dev`: served from memory, with the durable keys written through to one file.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, bail};
use async_trait::async_trait;
use futures_util::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use redb::{Database, DatabaseError, ReadableTable, TableDefinition};
use tokio::{sync::broadcast, time::Instant};
use tokio_stream::wrappers::BroadcastStream;

use super::{Change, Changes, Entry, LeaseId, Revision, Store, StoreError, Transaction, Write};

const FORMAT: i64 = 1;
const META: TableDefinition<&str, i64> = TableDefinition::new("meta");
/// For each key: when it was created, when it was last written, and its value.
const ENTRIES: TableDefinition<&str, (i64, i64, &[u8])> = TableDefinition::new("entries");

const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A store in one file, for one process. Leases do not outlive the process.
pub struct EmbeddedStore(Arc<Shared>);

struct Shared {
    /// Held for a whole commit. `state` is not, so that reads never wait for the disk.
    file: Mutex<Database>,
    state: Mutex<State>,
    changes: broadcast::Sender<Arc<Changes>>,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<String, Entry>,
    revision: Revision,
    /// Each lease's TTL and end.
    leases: HashMap<LeaseId, (Duration, Instant)>,
    last_lease: LeaseId,
}

impl EmbeddedStore {
    /// Opens or creates the file. It must be called on a runtime, which then ends the leases.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = match Database::builder().set_cache_size(4 << 20).create(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => {
                bail!("{} is in use by another process; stop that one, or pass another --data", path.display())
            }
            opened => opened.with_context(|| format!("cannot open {}", path.display()))?,
        };
        let state = load(&file).with_context(|| format!("cannot read {}", path.display()))?;
        let shared = Arc::new(Shared { file: file.into(), state: state.into(), changes: broadcast::Sender::new(4096) });
        tokio::spawn(end_expired_leases(Arc::downgrade(&shared)));
        Ok(Self(shared))
    }
}

fn load(file: &Database) -> anyhow::Result<State> {
    let mut state = State::default();
    let transaction = file.begin_write()?;
    {
        let mut meta = transaction.open_table(META)?;
        let format = meta.insert("format", FORMAT)?.map_or(FORMAT, |stored| stored.value());
        if format != FORMAT {
            bail!("it has format {format}, and this release reads format {FORMAT}");
        }
        state.revision = meta.get("revision")?.map_or(0, |stored| stored.value());
        for row in transaction.open_table(ENTRIES)?.iter()? {
            let (key, stored) = row?;
            let (key, (created, modified, value)) = (key.value().to_owned(), stored.value());
            state.entries.insert(key.clone(), Entry { key, value: value.to_vec(), created, modified, lease: None });
        }
    }
    transaction.commit()?;
    Ok(state)
}

async fn end_expired_leases(shared: Weak<Shared>) {
    while let Some(store) = shared.upgrade().map(EmbeddedStore) {
        let now = Instant::now();
        let expired: Vec<LeaseId> =
            store.0.state.lock().leases.iter().filter(|(_, lease)| lease.1 <= now).map(|(id, _)| *id).collect();
        for lease in expired {
            if let Err(error) = store.revoke(lease).await {
                tracing::error!("cannot end a lease: {error}");
            }
        }
        drop(store);
        tokio::time::sleep(EXPIRY_CHECK_INTERVAL).await;
    }
}

impl Shared {
    /// Commits what `plan` makes of the state, on a thread of its own, so that a caller who leaves cannot cut it short.
    async fn write(
        self: Arc<Self>,
        plan: impl FnOnce(&mut State) -> Transaction + Send + 'static,
    ) -> Result<Option<Revision>, StoreError> {
        let commit = move || -> anyhow::Result<Option<Revision>> {
            let file = self.file.lock();
            let mut state = self.state.lock();
            let transaction = plan(&mut state);
            let Some(changes) = state.changes_of(transaction)? else { return Ok(None) };
            let was_durable = |key| state.entries.get(key).is_some_and(|old| old.lease.is_none());
            let is_durable = |change: &Change| matches!(change, Change::Put(entry) if entry.lease.is_none());
            let touches_file = changes.changes.iter().any(|change| is_durable(change) || was_durable(change.key()));
            drop(state);
            if touches_file {
                save(&file, &changes)?;
            }
            let mut state = self.state.lock();
            state.revision = changes.revision;
            for change in &changes.changes {
                match change {
                    Change::Put(entry) => state.entries.insert(entry.key.clone(), entry.clone()),
                    Change::Delete(key) => state.entries.remove(key),
                };
            }
            let _ = self.changes.send(Arc::new(changes));
            Ok(Some(state.revision))
        };
        let outcome = tokio::task::spawn_blocking(commit).await.unwrap_or_else(|error| Err(error.into()));
        outcome.map_err(|error| StoreError(error.to_string()))
    }
}

impl State {
    fn changes_of(&self, transaction: Transaction) -> anyhow::Result<Option<Changes>> {
        if transaction
            .guards
            .iter()
            .any(|(key, expected)| self.entries.get(key).map_or(0, |entry| entry.modified) != *expected)
        {
            return Ok(None);
        }
        let (revision, mut changes) = (self.revision + 1, Vec::new());
        for write in transaction.writes {
            match write {
                Write::Put { lease: Some(lease), .. } if !self.leases.contains_key(&lease) => {
                    bail!("the lease has ended")
                }
                Write::Put { key, value, lease } => {
                    let created = self.entries.get(&key).map_or(revision, |old| old.created);
                    changes.push(Change::Put(Entry { key, value, created, modified: revision, lease }));
                }
                Write::Delete { key } => changes.extend(self.entries.contains_key(&key).then_some(Change::Delete(key))),
            }
        }
        Ok(Some(Changes { changes, revision }))
    }
}

fn save(file: &Database, changes: &Changes) -> anyhow::Result<()> {
    let transaction = file.begin_write()?;
    transaction.open_table(META)?.insert("revision", changes.revision)?;
    {
        let mut entries = transaction.open_table(ENTRIES)?;
        for change in &changes.changes {
            match change {
                Change::Put(Entry { key, value, created, modified, lease: None }) => {
                    entries.insert(key.as_str(), (*created, *modified, value.as_slice()))?
                }
                gone => entries.remove(gone.key())?,
            };
        }
    }
    Ok(transaction.commit()?)
}

#[async_trait]
impl Store for EmbeddedStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        Ok(self.0.state.lock().entries.get(key).cloned())
    }

    async fn commit(&self, transaction: Transaction) -> Result<Option<Revision>, StoreError> {
        self.0.clone().write(|_| transaction).await
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, StoreError> {
        let state = &mut *self.0.state.lock();
        state.last_lease += 1;
        state.leases.insert(state.last_lease, (ttl, Instant::now() + ttl));
        Ok(state.last_lease)
    }

    async fn renew(&self, lease: LeaseId) -> Result<bool, StoreError> {
        Ok(self.0.state.lock().leases.get_mut(&lease).map(|(ttl, end)| *end = Instant::now() + *ttl).is_some())
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), StoreError> {
        let delete_its_keys = move |state: &mut State| {
            state.leases.remove(&lease);
            let leased = state.entries.values().filter(|entry| entry.lease == Some(lease));
            leased.fold(Transaction::default(), |transaction, entry| transaction.delete(&entry.key))
        };
        self.0.clone().write(delete_its_keys).await.map(drop)
    }

    async fn watch(&self, prefix: &str) -> Result<BoxStream<'static, Result<Changes, StoreError>>, StoreError> {
        let (state, prefix) = (self.0.state.lock(), prefix.to_owned());
        let present = state.entries.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        let listing = Changes {
            changes: present.map(|(_, entry)| Change::Put(entry.clone())).collect(),
            revision: state.revision,
        };
        let later =
            tokio_stream::StreamExt::filter_map(
                BroadcastStream::new(self.0.changes.subscribe()),
                move |all| match all {
                    Ok(all) => {
                        let changes: Vec<Change> =
                            all.changes.iter().filter(|change| change.key().starts_with(&prefix)).cloned().collect();
                        (!changes.is_empty()).then_some(Ok(Changes { changes, revision: all.revision }))
                    }
                    Err(lag) => Some(Err(StoreError(lag.to_string()))),
                },
            );
        Ok(tokio_stream::once(Ok(listing)).chain(later).boxed())
    }

    /// There is no history to drop.
    async fn compact(&self, _: Revision) -> Result<(), StoreError> {
        Ok(())
    }
}
