//! The skills that a worker can run right now.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, atomic::AtomicUsize},
};

use arc_swap::ArcSwap;
use skillway_proto::v1::ExecuteRequest;

use super::options::PROGRAM_BUILD_ID;
use crate::Skill;

/// A skill as it was offered to the registry.
pub(super) struct Entry {
    pub(super) skill: Skill,
    pub(super) version: String,
    pub(super) fingerprint: String,
    pub(super) build_id: String,
    /// Known once a registry has stored the contract.
    pub(super) form_id: OnceLock<String>,
    /// Shared by the entries of one name, so that a reload does not double the concurrency limit.
    pub(super) running: Arc<AtomicUsize>,
}

pub(super) struct Table {
    build_id: Option<String>,
    /// By name, newest first.
    entries: ArcSwap<HashMap<String, Vec<Arc<Entry>>>>,
}

impl Table {
    pub(super) fn new(build_id: Option<String>) -> Self {
        Self { build_id, entries: ArcSwap::default() }
    }

    /// The entry for `skill`, which is the present one if the skill has not changed.
    pub(super) fn entry_for(&self, skill: Skill) -> Arc<Entry> {
        let entries = self.entries.load();
        let named = entries.get(&skill.contract.name).map_or(&[][..], Vec::as_slice);
        let unchanged = |old: &Skill| {
            Arc::ptr_eq(&old.handler, &skill.handler)
                && Arc::ptr_eq(&old.contract, &skill.contract)
                && old.build_id == skill.build_id
        };
        if let Some(entry) = named.iter().find(|entry| unchanged(&entry.skill)) {
            return entry.clone();
        }
        Arc::new(Entry {
            version: skill.contract.version_text(),
            fingerprint: skill.contract.fingerprint(),
            build_id: skill.build_id.as_ref().or(self.build_id.as_ref()).unwrap_or_else(|| &PROGRAM_BUILD_ID).clone(),
            form_id: OnceLock::new(),
            running: named.first().map(|entry| entry.running.clone()).unwrap_or_default(),
            skill,
        })
    }

    /// Serves these entries; of two that fit a call, the earlier.
    pub(super) fn set<'a>(&self, entries: impl IntoIterator<Item = &'a Arc<Entry>>) {
        let mut by_name: HashMap<String, Vec<Arc<Entry>>> = HashMap::new();
        for entry in entries {
            by_name.entry(entry.skill.contract.name.clone()).or_default().push(entry.clone());
        }
        self.entries.store(Arc::new(by_name));
    }

    /// The code that the router checked the call against, and will cache its result under.
    pub(super) fn for_call(&self, call: &ExecuteRequest) -> Option<Arc<Entry>> {
        self.find(&call.skill, |entry| {
            entry.fingerprint == call.fingerprint && entry.build_id == call.build_id && entry.version == call.version
        })
    }

    pub(super) fn find(&self, name: &str, fits: impl Fn(&Entry) -> bool) -> Option<Arc<Entry>> {
        self.entries.load().get(name)?.iter().find(|entry| fits(entry)).cloned()
    }
}
