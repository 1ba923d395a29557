//! What the ledger takes in the store, and its approvals.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use skillway_proto::{MeshError, v1::ApprovalState};

use super::records::{APPROVALS, ApprovalRecord, KeyRecord};
use crate::{
    follow::Mirror,
    record,
    store::{Change, Entry, Revision},
};

/// What etcd spends on a record beyond its values: two keys, and their entries in its index and its pages.
pub(super) const RECORD_OVERHEAD: u64 = 300;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Key,
    Approval,
}

pub(super) struct Charge {
    kind: Kind,
    bytes: u64,
    pub(super) forget_at_ms: u64,
    pub(super) modified: Revision,
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) charges: HashMap<String, Charge>,
    /// For each kind: the bytes that are stored, or promised to a write that is under way.
    pub(super) used: [u64; 2],
    /// By id, which sorts by time.
    pub(super) approvals: BTreeMap<String, ApprovalRecord>,
    /// The ids of each caller's pending and approved approvals, expired ones included.
    pub(super) unspent: HashMap<String, Vec<String>>,
}

impl Contents {
    fn put(&mut self, entry: &Entry) -> Result<(), MeshError> {
        let (kind, body_bytes, forget_at_ms) = match entry.key.strip_prefix(APPROVALS) {
            Some(id) => {
                let record: ApprovalRecord = record::decode(entry)?;
                let charge = (Kind::Approval, record.body_bytes, record.forget_at_ms);
                if matches!(record.approval.state(), ApprovalState::Pending | ApprovalState::Approved) {
                    self.unspent.entry(record.approval.caller.clone()).or_default().push(id.to_owned());
                }
                self.approvals.insert(id.to_owned(), record);
                charge
            }
            None => {
                record::decode(entry).map(|record: KeyRecord| (Kind::Key, record.body_bytes, record.forget_at_ms))?
            }
        };
        let bytes = RECORD_OVERHEAD + entry.value.len() as u64 + body_bytes;
        self.used[kind as usize] += bytes;
        self.charges.insert(entry.key.clone(), Charge { kind, bytes, forget_at_ms, modified: entry.modified });
        Ok(())
    }

    fn remove(&mut self, key: &str) {
        if let Some(charge) = self.charges.remove(key) {
            self.used[charge.kind as usize] -= charge.bytes;
        }
        let Some(record) = key.strip_prefix(APPROVALS).and_then(|id| self.approvals.remove(id)) else { return };
        if let Some(ids) = self.unspent.get_mut(&record.approval.caller) {
            ids.retain(|id| *id != record.approval.id);
            if ids.is_empty() {
                self.unspent.remove(&record.approval.caller);
            }
        }
    }
}

impl Mirror for Mutex<Contents> {
    fn keys(&self) -> Vec<String> {
        self.lock().charges.keys().cloned().collect()
    }

    fn apply(&self, changes: Vec<Change>) {
        let mut contents = self.lock();
        for change in changes {
            contents.remove(change.key());
            if let Change::Put(entry) = change {
                contents.put(&entry).unwrap_or_else(|error| tracing::error!("{error}"));
            }
        }
    }
}
