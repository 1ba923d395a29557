//! The store: revisions, compare-and-set, leases and watch, on etcd or in one file.

mod embedded;
mod etcd;
#[cfg(test)]
mod tests;

use std::time::Duration;

use async_trait::async_trait;
pub use embedded::EmbeddedStore;
pub use etcd::{EtcdOptions, EtcdStore};
use futures_util::stream::BoxStream;
use skillway_proto::{MeshError, Reason};

/// Rises with every commit.
pub type Revision = i64;

/// Names a lease.
pub type LeaseId = i64;

/// The most writes, and the most guards, that etcd takes in one transaction by default.
pub const MAX_TRANSACTION_WRITES: usize = 128;

/// The most value bytes in one transaction, leaving room for its keys in the 1.5 MiB that etcd takes by default.
pub const MAX_TRANSACTION_BYTES: usize = 1400 << 10;

/// A key and its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The key.
    pub key: String,
    /// The value.
    pub value: Vec<u8>,
    /// When the key came to exist.
    pub created: Revision,
    /// When it was last written.
    pub modified: Revision,
    /// The lease that it ends with.
    pub lease: Option<LeaseId>,
}

/// Writes that happen together, if every guard holds.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    /// Keys, and the revision at which each must have been last written; 0 for a key that must not exist.
    guards: Vec<(String, Revision)>,
    writes: Vec<Write>,
}

#[derive(Clone, Debug)]
enum Write {
    Put { key: String, value: Vec<u8>, lease: Option<LeaseId> },
    Delete { key: String },
}

impl Transaction {
    /// Requires that `key` was last written at `modified`, or with `None` that it does not exist.
    pub fn guard(mut self, key: impl Into<String>, modified: Option<Revision>) -> Self {
        self.guards.push((key.into(), modified.unwrap_or(0)));
        self
    }

    /// Writes a durable key.
    pub fn put(mut self, key: impl Into<String>, value: Vec<u8>) -> Self {
        self.writes.push(Write::Put { key: key.into(), value, lease: None });
        self
    }

    /// Writes a key that ends with `lease`.
    pub fn put_leased(mut self, key: impl Into<String>, value: Vec<u8>, lease: LeaseId) -> Self {
        self.writes.push(Write::Put { key: key.into(), value, lease: Some(lease) });
        self
    }

    /// Deletes a key.
    pub fn delete(mut self, key: impl Into<String>) -> Self {
        self.writes.push(Write::Delete { key: key.into() });
        self
    }

    /// How many writes it has.
    pub fn writes(&self) -> usize {
        self.writes.len()
    }

    /// How many value bytes it writes.
    pub fn bytes(&self) -> usize {
        self.writes.iter().map(|write| if let Write::Put { value, .. } = write { value.len() } else { 0 }).sum()
    }
}

/// What happened to a key.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// It was written.
    Put(Entry),
    /// It was deleted, or its lease ended.
    Delete(String),
}

impl Change {
    /// The key.
    pub fn key(&self) -> &str {
        match self {
            Self::Put(entry) => &entry.key,
            Self::Delete(key) => key,
        }
    }
}

/// Changes, in order, up to and including a revision.
#[derive(Clone, Debug, PartialEq)]
pub struct Changes {
    /// The changes.
    pub changes: Vec<Change>,
    /// The revision that they lead to.
    pub revision: Revision,
}

/// Why the store did not do what was asked. A commit that fails this way may still have happened.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub struct StoreError(pub String);

impl From<StoreError> for MeshError {
    fn from(error: StoreError) -> Self {
        Self::new(Reason::Unavailable, error.to_string())
    }
}

/// What the registry needs of a store.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The key's latest value.
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError>;

    /// Applies a transaction and returns its revision, or `None` if a guard does not hold.
    ///
    /// It may be sent twice, and the second then fails on what the first wrote. So after `None`, read again.
    async fn commit(&self, transaction: Transaction) -> Result<Option<Revision>, StoreError>;

    /// Starts a lease that ends after `ttl` unless it is renewed. etcd makes it at least two seconds.
    async fn grant(&self, ttl: Duration) -> Result<LeaseId, StoreError>;

    /// Restarts a lease's time. Returns false if it has ended.
    async fn renew(&self, lease: LeaseId) -> Result<bool, StoreError>;

    /// Ends a lease and deletes its keys.
    async fn revoke(&self, lease: LeaseId) -> Result<(), StoreError>;

    /// Every key under `prefix` as the first item, then every change to them. After an error, watch afresh.
    async fn watch(&self, prefix: &str) -> Result<BoxStream<'static, Result<Changes, StoreError>>, StoreError>;

    /// Drops the history before `revision`.
    async fn compact(&self, revision: Revision) -> Result<(), StoreError>;

    /// What is wrong with the store's members, even if the others make up for it.
    async fn troubles(&self) -> Vec<String> {
        Vec::new()
    }
}
