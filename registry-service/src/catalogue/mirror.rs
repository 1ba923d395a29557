//! The catalogue as it stands in the store, and its changes as routers are told them.

use std::{collections::HashMap, sync::Arc};

use parking_lot::RwLock;
use skillway_proto::{MeshError, v1};
use tokio::sync::broadcast;

use super::records::{FORMS, ROLLOUTS, ROUTERS, StoredForm, StoredRouter, StoredWorker, WORKERS};
use crate::{
    follow::Mirror,
    record,
    store::{Change, Entry, LeaseId, Revision},
};

pub(crate) struct Form {
    pub(crate) id: String,
    pub(crate) stored: StoredForm,
    pub(crate) first_seen: Revision,
}

pub(crate) struct Worker {
    pub(crate) record: v1::WorkerRecord,
    pub(super) lease: Option<LeaseId>,
    pub(super) receipt: String,
    /// The names that it counts for in `live_names`.
    names: Vec<Arc<Form>>,
}

/// One step from one state of the catalogue to the next.
#[derive(Default)]
pub(super) struct Delta {
    pub(super) forms: Vec<Arc<Form>>,
    pub(super) workers: Vec<Arc<Worker>>,
    pub(super) lapsed_workers: Vec<String>,
    pub(super) removed_forms: Vec<String>,
    pub(super) rollouts: Vec<v1::Rollout>,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) forms: HashMap<String, Arc<Form>>,
    /// Each name's forms, of every version.
    pub(crate) by_name: HashMap<String, Vec<Arc<Form>>>,
    pub(super) form_bytes: usize,
    pub(crate) workers: HashMap<String, Arc<Worker>>,
    /// For each name that is offered, how many workers offer each version.
    pub(super) live_names: HashMap<String, HashMap<String, usize>>,
    /// By skill.
    pub(crate) rollouts: HashMap<String, v1::Rollout>,
    /// Each router's address.
    pub(crate) routers: HashMap<String, String>,
}

pub(super) struct CatalogueMirror {
    pub(super) contents: RwLock<Contents>,
    /// Sent to under the write lock, so that a reader of `contents` can subscribe without a gap.
    pub(super) deltas: broadcast::Sender<Arc<Delta>>,
}

impl Default for CatalogueMirror {
    fn default() -> Self {
        Self { contents: RwLock::default(), deltas: broadcast::Sender::new(4096) }
    }
}

impl Mirror for CatalogueMirror {
    fn keys(&self) -> Vec<String> {
        let contents = self.contents.read();
        let workers = contents.workers.keys().map(|id| format!("{WORKERS}{id}"));
        let forms = contents.forms.keys().map(|id| format!("{FORMS}{id}"));
        let rollouts = contents.rollouts.keys().map(|skill| format!("{ROLLOUTS}{skill}"));
        workers.chain(forms).chain(rollouts).chain(contents.routers.keys().map(|id| format!("{ROUTERS}{id}"))).collect()
    }

    fn apply(&self, changes: Vec<Change>) {
        let mut contents = self.contents.write();
        let mut delta = Delta::default();
        for change in changes {
            match change {
                Change::Put(entry) => {
                    contents.put(&entry, &mut delta).unwrap_or_else(|error| tracing::error!("{error}"))
                }
                Change::Delete(key) => contents.delete(&key, &mut delta),
            }
        }
        let _ = self.deltas.send(Arc::new(delta));
    }
}

impl Contents {
    fn put(&mut self, entry: &Entry, delta: &mut Delta) -> Result<(), MeshError> {
        if let Some(id) = entry.key.strip_prefix(FORMS) {
            if self.forms.get(id).is_some_and(|known| known.first_seen == entry.created) {
                return Ok(());
            }
            let form = Arc::new(Form { id: id.to_owned(), stored: record::decode(entry)?, first_seen: entry.created });
            self.remove_form(id);
            self.form_bytes += form.stored.contract_json.len();
            self.by_name.entry(form.stored.name.clone()).or_default().push(form.clone());
            self.forms.insert(id.to_owned(), form.clone());
            delta.removed_forms.retain(|removed| removed != id);
            delta.forms.push(form);
        } else if let Some(id) = entry.key.strip_prefix(WORKERS) {
            let stored: StoredWorker = record::decode(entry)?;
            let (receipt, record) = (stored.receipt(), stored.into_record(id));
            let names: Vec<Arc<Form>> =
                record.offers.iter().filter_map(|offer| self.forms.get(&offer.form_id)).cloned().collect();
            let unchanged =
                self.remove_worker(id).is_some_and(|old| old.receipt == receipt && old.names.len() == names.len());
            for form in &names {
                *self
                    .live_names
                    .entry(form.stored.name.clone())
                    .or_default()
                    .entry(form.stored.version.clone())
                    .or_default() += 1;
            }
            let worker = Arc::new(Worker { record, lease: entry.lease, receipt, names });
            self.workers.insert(id.to_owned(), worker.clone());
            delta.lapsed_workers.retain(|lapsed| lapsed != id);
            delta.workers.extend((!unchanged).then_some(worker));
        } else if let Some(skill) = entry.key.strip_prefix(ROLLOUTS) {
            let rollout: v1::Rollout = record::decode(entry)?;
            if self.rollouts.insert(skill.to_owned(), rollout.clone()).as_ref() != Some(&rollout) {
                delta.rollouts.push(rollout);
            }
        } else if let Some(id) = entry.key.strip_prefix(ROUTERS) {
            self.routers.insert(id.to_owned(), record::decode::<StoredRouter>(entry)?.address);
        }
        Ok(())
    }

    fn delete(&mut self, key: &str, delta: &mut Delta) {
        if let Some(id) = key.strip_prefix(FORMS) {
            self.remove_form(id);
            delta.removed_forms.push(id.to_owned());
        } else if let Some(id) = key.strip_prefix(WORKERS) {
            self.remove_worker(id);
            delta.lapsed_workers.push(id.to_owned());
        } else if let Some(skill) = key.strip_prefix(ROLLOUTS) {
            self.rollouts.remove(skill);
            delta.rollouts.push(v1::Rollout { skill: skill.to_owned(), ..Default::default() });
        } else if let Some(id) = key.strip_prefix(ROUTERS) {
            self.routers.remove(id);
        }
    }

    fn remove_form(&mut self, id: &str) {
        let Some(form) = self.forms.remove(id) else { return };
        self.form_bytes -= form.stored.contract_json.len();
        let named = self.by_name.get_mut(&form.stored.name).expect("every form is listed under its name");
        named.retain(|other| other.id != id);
        if named.is_empty() {
            self.by_name.remove(&form.stored.name);
        }
    }

    fn remove_worker(&mut self, id: &str) -> Option<Arc<Worker>> {
        let worker = self.workers.remove(id)?;
        for form in &worker.names {
            let versions = self.live_names.get_mut(&form.stored.name).expect("counted when the worker was put");
            versions.entry(form.stored.version.clone()).and_modify(|workers| *workers -= 1);
            versions.retain(|_, workers| *workers > 0);
            if versions.is_empty() {
                self.live_names.remove(&form.stored.name);
            }
        }
        Some(worker)
    }

    pub(crate) fn live_versions<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.live_names.get(name).into_iter().flat_map(HashMap::keys).map(String::as_str)
    }

    pub(crate) fn workers_of(&self, name: &str, version: &str) -> usize {
        self.live_names.get(name).and_then(|versions| versions.get(version)).copied().unwrap_or(0)
    }

    /// The stored forms of one version of a skill.
    pub(crate) fn forms_of<'a>(
        &'a self,
        name: &str,
        version: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Form>> + use<'a> {
        self.by_name.get(name).into_iter().flatten().filter(move |form| form.stored.version == version)
    }
}
