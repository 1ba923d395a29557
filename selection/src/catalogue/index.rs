//! The searchable catalogue. A change costs what the changed skill's texts cost, however many others there are.

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};
use skillway_contract::Contract;

use super::{NAME_SHARE, Skill, skill::Meaning};
use crate::{
    terms::Term,
    vector::{self, Vector},
};

/// A skill's place in the index.
pub type Slot = usize;

pub struct Entry {
    pub skill: Arc<Skill>,
    /// After a change, that of the earlier wording serves until the new one is embedded.
    pub meaning: Option<Meaning>,
    serial: u64,
}

/// What a scan of the whole catalogue needs of a skill, kept side by side.
pub struct Summary {
    pub contract: Arc<Contract>,
    pub length: f32,
    /// Whether it is `optional` or has `requires_tags`.
    pub restricted: bool,
    /// Whether it has `permissions`.
    pub guarded: bool,
    /// The scale of its row of vectors, once it has one.
    pub scale: Option<f32>,
}

#[derive(Default)]
pub struct Index {
    /// Rises with every change.
    pub generation: u64,
    slots: FxHashMap<String, Slot>,
    free: Vec<Slot>,
    entries: Vec<Option<Entry>>,
    summaries: Vec<Option<Summary>>,
    /// A row for each slot: the skill's centre plus a share of its name.
    rows: Vec<i8>,
    postings: FxHashMap<Term, FxHashMap<u32, u8>>,
    /// By the first term of each keyword.
    keywords: FxHashMap<Term, FxHashSet<Slot>>,
    tags: FxHashMap<String, FxHashSet<Slot>>,
    /// What is yet to be embedded, oldest first.
    backlog: BTreeMap<u64, Slot>,
    embedded: usize,
}

impl Index {
    /// The entry that holds the requests for which feedback said "no skill". No contract has this name.
    pub const NO_SKILL: &str = "";

    pub fn insert(&mut self, skill: Skill) {
        let meaning = self.remove(&skill.contract.name).and_then(|earlier| earlier.meaning);
        let slot = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.summaries.push(None);
            self.entries.len() - 1
        });
        let contract = skill.contract.clone();
        self.slots.insert(contract.name.clone(), slot);
        for (term, count) in skill.words.iter() {
            self.postings.entry(term).or_default().insert(slot as u32, count);
        }
        for first in skill.keywords.iter().filter_map(|keyword| keyword.first()) {
            self.keywords.entry(*first).or_default().insert(slot);
        }
        for tag in &contract.tags {
            self.tags.entry(tag.to_lowercase()).or_default().insert(slot);
        }
        if contract.name != Self::NO_SKILL {
            let restricted = contract.optional || !contract.requires_tags.is_empty();
            let guarded = !contract.permissions.is_empty();
            self.summaries[slot] = Some(Summary { contract, length: skill.length, restricted, guarded, scale: None });
        }
        self.generation += 1;
        self.backlog.insert(self.generation, slot);
        self.entries[slot] = Some(Entry { skill: Arc::new(skill), meaning: None, serial: self.generation });
        if let Some(meaning) = meaning {
            self.place(slot, meaning);
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Entry> {
        let slot = self.slots.remove(name)?;
        let entry = self.entries[slot].take()?;
        for (term, _) in entry.skill.words.iter() {
            if self.postings.get_mut(&term).is_some_and(|list| list.remove(&(slot as u32)).is_some() && list.is_empty())
            {
                self.postings.remove(&term);
            }
        }
        for first in entry.skill.keywords.iter().filter_map(|keyword| keyword.first()) {
            unlist(&mut self.keywords, first, slot);
        }
        for tag in &entry.skill.contract.tags {
            unlist(&mut self.tags, &tag.to_lowercase(), slot);
        }
        self.summaries[slot] = None;
        self.backlog.remove(&entry.serial);
        self.embedded -= usize::from(entry.meaning.is_some());
        self.free.push(slot);
        self.generation += 1;
        Some(entry)
    }

    /// The skills that have waited longest for their vectors.
    pub fn backlog(&self, count: usize) -> Vec<Arc<Skill>> {
        self.backlog.values().take(count).map(|slot| self.entry(*slot).skill.clone()).collect()
    }

    /// Gives `skill` its vectors, unless it has changed since they were asked for.
    pub fn set_meaning(&mut self, skill: &Arc<Skill>, meaning: Meaning) {
        let slot = self.slots.get(&skill.contract.name).copied();
        if let Some(slot) = slot.filter(|slot| Arc::ptr_eq(&self.entry(*slot).skill, skill)) {
            self.backlog.remove(&self.entry(slot).serial.clone());
            self.place(slot, meaning);
            self.generation += 1;
        }
    }

    fn place(&mut self, slot: Slot, meaning: Meaning) {
        let width = meaning.centre.values.len();
        let mut row = vec![0.0; width];
        meaning.centre.add_to(&mut row, 1.0);
        meaning.name.add_to(&mut row, NAME_SHARE);
        let row = Vector::new(&row);
        self.rows.resize(self.rows.len().max((slot + 1) * width), 0);
        self.rows[slot * width..][..width].copy_from_slice(&row.values);
        if let Some(summary) = &mut self.summaries[slot] {
            summary.scale = Some(row.scale);
        }
        let entry = self.entries[slot].as_mut().expect("the slot is in use");
        self.embedded += usize::from(entry.meaning.replace(meaning).is_none());
    }

    /// How near a request is to the skill in `slot`, if that is embedded.
    pub fn nearness(&self, slot: Slot, request: &Vector) -> Option<f32> {
        let (scale, width) = (self.summaries[slot].as_ref()?.scale?, request.values.len());
        Some(vector::dot(&self.rows[slot * width..][..width], &request.values) as f32 * scale * request.scale)
    }

    /// Whether, with `more` new skills, half the catalogue or more has no vectors.
    pub fn is_cold(&self, more: usize) -> bool {
        2 * self.embedded <= self.slots.len() + more
    }

    pub fn named(&self, name: &str) -> Option<&Entry> {
        self.slots.get(name).map(|slot| self.entry(*slot))
    }

    pub fn entry(&self, slot: Slot) -> &Entry {
        self.entries[slot].as_ref().expect("the slot is in use")
    }

    /// By slot.
    pub fn summaries(&self) -> &[Option<Summary>] {
        &self.summaries
    }

    /// The skills that have a word, and how often.
    pub fn with_word(&self, term: Term) -> impl Iterator<Item = (Slot, u8)> {
        self.postings.get(&term).into_iter().flatten().map(|(slot, count)| (*slot as Slot, *count))
    }

    pub fn with_keyword_starting(&self, term: Term) -> impl Iterator<Item = Slot> {
        self.keywords.get(&term).into_iter().flatten().copied()
    }

    /// `tag` is in lower case.
    pub fn with_tag(&self, tag: &str) -> impl Iterator<Item = Slot> {
        self.tags.get(tag).into_iter().flatten().copied()
    }
}

fn unlist<K: Eq + std::hash::Hash>(lists: &mut FxHashMap<K, FxHashSet<Slot>>, key: &K, slot: Slot) {
    if lists.get_mut(key).is_some_and(|list| list.remove(&slot) && list.is_empty()) {
        lists.remove(key);
    }
}
