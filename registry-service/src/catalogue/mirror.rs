//! The catalogue as it stands in the store, and its changes as routers are told them.

use std::{collections::HashMap, sync::Arc};

use parking_lot::RwLock;
use skillway_proto::{MeshError, v1};
use tokio::sync::broadcast;

use super::records::{FORMS, ROUTERS, StoredForm, StoredRouter, StoredWorker, WORKERS};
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
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) forms: HashMap<String, Arc<Form>>,
    /// Each name's forms, of every version.
    pub(crate) by_name: HashMap<String, Vec<Arc<Form>>>,
    pub(super) form_bytes: usize,
    pub(crate) workers: HashMap<String, Arc<Worker>>,
    /// How many offers each name has.
    pub(super) live_names: HashMap<String, usize>,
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
        workers.chain(forms).chain(contents.routers.keys().map(|id| format!("{ROUTERS}{id}"))).collect()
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
                *self.live_names.entry(form.stored.name.clone()).or_default() += 1;
            }
            let worker = Arc::new(Worker { record, lease: entry.lease, receipt, names });
            self.workers.insert(id.to_owned(), worker.clone());
            delta.lapsed_workers.retain(|lapsed| lapsed != id);
            delta.workers.extend((!unchanged).then_some(worker));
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
            let offers = self.live_names.get_mut(&form.stored.name).expect("counted when the worker was put");
            *offers -= 1;
            if *offers == 0 {
                self.live_names.remove(&form.stored.name);
            }
        }
        Some(worker)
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
