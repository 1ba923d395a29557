//! Turning the registry's changes into snapshots, at a cost that depends only on the change.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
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
    /// For each name, the names with a form that depends on it.
    dependents: HashMap<String, HashSet<String>>,
    touched: HashSet<String>,
    next: Snapshot,
    changed: bool,
}

impl Builder {
    pub(super) fn new(mesh: Arc<Mesh>) -> Self {
        let (forms, names, slots, dependents, touched) = Default::default();
        Self { mesh, forms, names, slots, dependents, touched, next: Snapshot::default(), changed: true }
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
                for dependency in &form.contract.dependencies {
                    self.dependents.entry(dependency.name.clone()).or_default().insert(form.contract.name.clone());
                }
                self.touch(&form).forms.push(form.clone());
                self.forms.insert(form.id.clone(), form);
            }
            Err(problem) => tracing::error!("not serving a contract that this router cannot enforce: {problem}"),
        }
    }

    pub(super) fn rollouts(&self) -> impl Iterator<Item = &String> {
        self.next.rollouts.keys()
    }

    /// One that has only its skill's name is deleted.
    pub(super) fn put_rollout(&mut self, rollout: v1::Rollout) {
        let name = rollout.skill.clone();
        if self.next.rollouts.get(&name).is_some_and(|known| **known == rollout) {
            return;
        }
        match rollout.canary_group_only {
            true => self.next.unreleased.insert(name.as_str().into()),
            false => self.next.unreleased.remove(name.as_str()),
        };
        match rollout.changed_at_ms {
            0 => self.next.rollouts.remove(&name),
            _ => self.next.rollouts.insert(name.clone(), Arc::new(rollout)),
        };
        self.touched.insert(name);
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
        // For each name that is rebuilt, the form that was offered before.
        let mut offered_before = HashMap::new();
        let mut open: Vec<String> = self.touched.drain().collect();
        while let Some(name) = open.pop() {
            let before = self.rebuild(&name);
            if availability(before.as_ref()) != availability(self.next.skills.get(name.as_str())) {
                open.extend(self.dependents.get(&name).into_iter().flatten().cloned());
            }
            offered_before.entry(name).or_insert_with(|| offered(before.as_ref()));
        }
        let (mut reworded, mut withdrawn) = (Vec::new(), Vec::new());
        for (name, before) in offered_before {
            let now = offered(self.next.skills.get(name.as_str()));
            if before.as_ref().map(|form| &form.id) != now.as_ref().map(|form| &form.id) {
                self.next.providers.replace(before.as_deref(), now.as_deref());
                match now {
                    Some(form) => reworded.push(form.contract.clone()),
                    None => withdrawn.push(name),
                }
            }
        }
        if !reworded.is_empty() || !withdrawn.is_empty() {
            self.mesh.selecting.update(reworded, withdrawn);
        }
        self.mesh.catalogue.publish(self.next.clone());
    }

    /// Puts the skill as it now stands in the next snapshot, and returns what was there.
    fn rebuild(&mut self, name: &str) -> Option<Arc<Skill>> {
        let skill = self
            .names
            .get(name)
            .and_then(|named| Skill::of(&named.forms, &named.slots, self.next.rollouts.get(name), &self.next));
        let (key, skill) = (Arc::<str>::from(name), skill.map(Arc::new));
        match skill.clone().filter(|skill| skill.form.contract.cold_start.is_some()) {
            Some(skill) => self.next.cold_starting.insert(key.clone(), skill),
            None => self.next.cold_starting.remove(name),
        };
        match skill {
            Some(skill) => self.next.skills.insert(key, skill),
            None => self.names.remove(name).and(self.next.skills.remove(name)),
        }
    }
}

fn offered(skill: Option<&Arc<Skill>>) -> Option<Arc<Form>> {
    skill.filter(|skill| skill.is_offered()).map(|skill| skill.form.clone())
}

/// The versions that a dependent could use.
fn availability(skill: Option<&Arc<Skill>>) -> BTreeSet<&str> {
    skill
        .into_iter()
        .flat_map(Skill::versions)
        .filter(|version| version.is_offered())
        .map(|version| version.form.version.as_str())
        .collect()
}
