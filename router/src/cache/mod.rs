//! Results kept for later calls, and runs shared by identical calls.

mod resources;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use moka::policy::EvictionPolicy;
use parking_lot::Mutex;
pub(crate) use resources::{Resource, Resources};

use crate::{path::Outcome, runs::Findings};

/// What moka and we spend on an entry beyond its text.
const ENTRY_OVERHEAD: usize = 400;
const SHARDS: usize = 64;

/// A digest of all that a result depends on.
pub(crate) type Key = [u8; 32];

type Run = BoxFuture<'static, (Outcome, Findings)>;

/// Each run under way, with a number that tells it from a later one under the same key.
type Shard = Arc<Mutex<HashMap<Key, (u64, WeakShared<Run>)>>>;

#[derive(Clone)]
struct Entry {
    output: Arc<str>,
    build: Arc<str>,
    lifetime: Duration,
}

struct OwnLifetime;

impl moka::Expiry<Key, Entry> for OwnLifetime {
    fn expire_after_create(&self, _: &Key, entry: &Entry, _: Instant) -> Option<Duration> {
        Some(entry.lifetime)
    }

    fn expire_after_update(&self, _: &Key, entry: &Entry, _: Instant, _: Option<Duration>) -> Option<Duration> {
        Some(entry.lifetime)
    }
}

pub(crate) struct Cache {
    results: moka::sync::Cache<Key, Entry>,
    running: [Shard; SHARDS],
}

/// Takes a run off the list when it ends, or when its last caller leaves.
struct Listing(Shard, Key, u64);

impl Drop for Listing {
    fn drop(&mut self) {
        let mut running = self.0.lock();
        if running.get(&self.1).is_some_and(|(number, _)| *number == self.2) {
            running.remove(&self.1);
        }
    }
}

impl Cache {
    pub(crate) fn new(bytes: u64) -> Self {
        let results = moka::sync::Cache::builder()
            .max_capacity(bytes)
            .weigher(|_, entry: &Entry| (entry.output.len() + ENTRY_OVERHEAD) as u32)
            .eviction_policy(EvictionPolicy::lru())
            .expire_after(OwnLifetime)
            .build();
        Self { results, running: std::array::from_fn(|_| Shard::default()) }
    }

    /// A result, and the build that made it.
    pub(crate) fn get(&self, key: &Key) -> Option<(Arc<str>, Arc<str>)> {
        self.results.get(key).map(|entry| (entry.output, entry.build))
    }

    pub(crate) fn put(&self, key: Key, output: Arc<str>, build: Arc<str>, lifetime: Duration) {
        self.results.insert(key, Entry { output: output.clone(), build, lifetime });
        // moka evicts in batches, which for large results would overshoot the limit by far.
        if output.len() > 16 << 10 {
            self.results.run_pending_tasks();
        }
    }

    /// The run that is under way for `key`, or else a new one, and whether it is new.
    ///
    /// It belongs to all who await it, and is cancelled when the last of them leaves.
    pub(crate) fn join(&self, key: Key, start: impl FnOnce() -> Run) -> (Shared<Run>, bool) {
        let shard = &self.running[key[0] as usize % SHARDS];
        let mut running = shard.lock();
        if let Some(run) = running.get(&key).and_then(|(_, run)| run.upgrade()) {
            return (run, false);
        }
        let listing = Listing(shard.clone(), key, fastrand::u64(..));
        let number = listing.2;
        let run = start().inspect(move |_| drop(listing)).boxed().shared();
        running.insert(key, (number, run.downgrade().expect("not polled yet")));
        (run, true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_within_its_bytes_and_keeps_the_newest() {
        let (cache, output) = (Cache::new(1 << 20), "x".repeat(100 << 10));
        (0..100).for_each(|index| cache.put([index; 32], output.as_str().into(), "".into(), Duration::from_secs(60)));
        assert_eq!(
            (0..100).filter(|index| cache.get(&[*index; 32]).is_some()).collect::<Vec<_>>(),
            Vec::from_iter(90..100)
        );
    }

    #[test]
    fn a_run_that_all_have_left_is_not_joined() {
        let cache = Cache::new(0);
        let join = || cache.join([0; 32], || std::future::pending().boxed());
        let (first, second) = (join(), join());
        assert_eq!((first.1, second.1), (true, false));
        drop((first, second));
        assert!(cache.running[0].lock().is_empty());
        assert!(join().1);
    }
}
