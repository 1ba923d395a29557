//! Turning the registry's changes into snapshots, at a cost that depends only on the change.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::Ordering},
};

use skillway_proto::v1;

use super::{Form, Skill, Snapshot};
use crate::{
    mesh::Mesh,
    workers::{Slot, Worker},
};

/// Everything that is known under one name.
#[derive(Default)]
struct Named {
    forms: Vec<Arc<Form>>,
    slots: Vec<Arc<Slot>>,
}

pub(super) struct Builder {
    mesh: Arc<Mesh>,
    forms: HashMap<String, Arc<Form>>,
    names: HashMap<String, Named>,
    /// Each worker's slots, by form id.
    slots: HashMap<String, HashMap<String, Arc<Slot>>>,
    touched: HashSet<String>,
    next: Snapshot,
    changed: bool,
}

impl Builder {
    pub(super) fn new(mesh: Arc<Mesh>) -> Self {
        let (forms, names, slots, touched) = Default::default();
        Self { mesh, forms, names, slots, touched, next: Snapshot::default(), changed: true }
    }

    pub(super) fn form_ids(&self) -> impl Iterator<Item = &String> {
        self.forms.keys()
    }

    pub(super) fn workers(&self) -> &imbl::OrdMap<String, Arc<Worker>> {
        &self.next.workers
    }

    fn touch(&mut self, form: &Form) -> &mut Named {
        self.touched.insert(form.contract.name.clone());
        self.names.entry(form.contract.name.clone()).or_default()
    }

    pub(super) fn put_form(&mut self, form: v1::Form) {
        if let Some(known) = self.forms.get(&form.id).cloned() {
            if known.first_seen.swap(form.first_seen, Ordering::Relaxed) != form.first_seen {
                self.touch(&known);
            }
            return;
        }
        match Form::new(&self.mesh, form) {
            Ok(form) => {
                let form = Arc::new(form);
                self.touch(&form).forms.push(form.clone());
                self.forms.insert(form.id.clone(), form);
            }
            Err(problem) => tracing::error!("not serving a contract that this router cannot enforce: {problem}"),
        }
    }

    pub(super) fn remove_form(&mut self, id: &str) {
        if let Some(form) = self.forms.remove(id) {
            self.touch(&form).forms.retain(|other| other.id != id);
        }
    }

    /// Keeps the worker's connections and ejection, and each slot whose form and build are as before.
    pub(super) fn put_worker(&mut self, record: v1::WorkerRecord) {
        if !self.next.workers.get(&record.id).is_some_and(|known| known.is(&record)) {
            self.remove_worker(&record.id);
            let Some(worker) = Worker::new(&record, &self.mesh.options) else { return };
            self.next.workers.insert(record.id.clone(), Arc::new(worker));
            self.changed = true;
        }
        let worker = self.next.workers[&record.id].clone();
        let builds: Vec<Arc<str>> = record.builds.iter().map(|build| build.as_str().into()).collect();
        let (mut before, mut now) = (self.slots.remove(&record.id).unwrap_or_default(), HashMap::new());
        for offer in record.offers {
            let Some(build) = builds.get(offer.build as usize) else { continue };
            if before.get(&offer.form_id).is_some_and(|slot| slot.build == *build) {
                now.extend(before.remove_entry(&offer.form_id));
            } else if let Some(form) = self.forms.get(&offer.form_id).cloned() {
                let slot = Arc::new(Slot::new(worker.clone(), form.clone(), build.clone()));
                self.touch(&form).slots.push(slot.clone());
                now.insert(offer.form_id, slot);
            }
        }
        worker.skills.store(now.len() as u32, Ordering::Relaxed);
        self.remove_slots(before);
        self.slots.insert(record.id, now);
    }

    pub(super) fn remove_worker(&mut self, id: &str) {
        self.changed |= self.next.workers.remove(id).is_some();
        let slots = self.slots.remove(id).unwrap_or_default();
        self.remove_slots(slots);
    }

    fn remove_slots(&mut self, slots: HashMap<String, Arc<Slot>>) {
        for slot in slots.into_values() {
            self.touch(&slot.form).slots.retain(|other| !Arc::ptr_eq(other, &slot));
        }
    }

    /// Makes the changes so far visible, to selection and to calls.
    pub(super) fn publish(&mut self) {
        if !std::mem::take(&mut self.changed) && self.touched.is_empty() {
            return;
        }
        let (mut reworded, mut withdrawn) = (Vec::new(), Vec::new());
        for name in std::mem::take(&mut self.touched) {
            let key: Arc<str> = name.as_str().into();
            let skill = self.names[&name].serving().map(Arc::new);
            match skill.clone().filter(|skill| skill.form.contract.cold_start.is_some()) {
                Some(skill) => self.next.cold_starting.insert(key.clone(), skill),
                None => self.next.cold_starting.remove(&key),
            };
            let before = match &skill {
                Some(skill) => self.next.skills.insert(key, skill.clone()),
                None => self.names.remove(&name).and(self.next.skills.remove(&key)),
            };
            let offered =
                |skill: Option<Arc<Skill>>| skill.filter(|skill| skill.is_offered()).map(|skill| skill.form.clone());
            match (offered(before), offered(skill)) {
                (before, Some(now)) if before.as_ref().is_none_or(|before| before.id != now.id) => {
                    reworded.push(now.contract.clone())
                }
                (Some(_), None) => withdrawn.push(name),
                _ => {}
            }
        }
        if !reworded.is_empty() || !withdrawn.is_empty() {
            self.mesh.selecting.update(reworded, withdrawn);
        }
        self.mesh.catalogue.publish(self.next.clone());
    }
}

impl Named {
    /// The highest live version, in the form first seen latest; with no worker, the highest that is stored.
    fn serving(&self) -> Option<Skill> {
        let rank = |form: &&Arc<Form>| (form.contract.version.clone(), form.first_seen.load(Ordering::Relaxed));
        let live = self.slots.iter().map(|slot| &slot.form).max_by_key(rank);
        let form = live.or_else(|| self.forms.iter().max_by_key(rank))?.clone();
        let fits = |slot: &&Arc<Slot>| slot.form.fingerprint == form.fingerprint && slot.form.version == form.version;
        Some(Skill { slots: self.slots.iter().filter(fits).cloned().collect(), form })
    }
}
