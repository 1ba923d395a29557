//! One pass over the whole catalogue, by BM25 and by vectors, for the few skills worth a closer look.

use super::{Query, Scope};
use crate::catalogue::{Index, NAME_SHARE, Slot};

pub const CONTENDERS: usize = 20;

const KEYWORD_SHARE: f32 = 0.3;
const TAG_LIFT: f32 = 0.15;

pub struct Scan {
    /// The contenders with their BM25, in units of a word that only one skill has.
    pub contenders: Vec<(Slot, f32)>,
    /// How rare each of the query's telling words is, from 0 to 1.
    pub rarity: Vec<f32>,
    /// The request's mean cosine to all skills.
    pub mean_nearness: f32,
    /// Whether a skill was passed over for want of vectors.
    pub incomplete: bool,
    /// Whether keywords put such a skill near the top, so that it must not be passed over.
    pub needs_keywords: bool,
}

pub fn scan(index: &Index, scope: &Scope, query: &Query) -> Scan {
    let summaries = index.summaries();
    let mut bm25 = vec![0.0; summaries.len()];
    let mut rarities = Vec::new();
    for word in &query.telling {
        let holders = || index.with_word(word.term).filter(|(slot, _)| scope.contains(*slot));
        let rarity = rarity(holders().count(), scope.count);
        for (slot, count) in holders() {
            let length = summaries[slot].as_ref().map_or(0.0, |summary| summary.length);
            bm25[slot] += rarity * saturated(count, length / scope.mean_length);
        }
        rarities.push(rarity);
    }

    let share = KEYWORD_SHARE / (query.telling.len().max(1) as f32).sqrt();
    let mut by_words: Vec<f32> = bm25.iter().map(|score| score * share).collect();
    scope.by_tag.iter().chain(scope.by_keyword.keys()).for_each(|slot| by_words[*slot] += TAG_LIFT);
    let (mut best_by_words, mut best) = (Best::new(index), Best::new(index));
    let (mut total, mut embedded) = (0.0, 0);
    for slot in scope.slots() {
        // In a small catalogue a skill with no word in common may still share fragments.
        if by_words[slot] > 0.0 || scope.count <= CONTENDERS {
            best_by_words.offer(slot, by_words[slot]);
        }
        if let Some(nearness) = query.vector().and_then(|vector| index.nearness(slot, vector)) {
            best.offer(slot, nearness + by_words[slot]);
            total += f64::from(nearness);
            embedded += 1;
        }
    }
    let incomplete = query.vector().is_some() && embedded < scope.count;
    let mut leaders = best_by_words.slots.iter().take(3);
    let needs_keywords = incomplete && (embedded == 0 || leaders.any(|(slot, _)| index.entry(*slot).meaning.is_none()));
    let best = if query.vector().is_some() { best } else { best_by_words };
    Scan {
        contenders: best.slots.into_iter().map(|(slot, _)| (slot, bm25[slot])).collect(),
        rarity: rarities,
        mean_nearness: (total / embedded.max(1) as f64) as f32 / (1.0 + NAME_SHARE),
        incomplete,
        needs_keywords,
    }
}

/// BM25's inverse document frequency, scaled so that its range is the same in any catalogue.
pub fn rarity(holders: usize, among: usize) -> f32 {
    let (holders, among) = (holders as f32, among as f32);
    ((among + 1.0) / (holders + 0.5)).ln() / (2.0 * among + 2.0).ln()
}

/// BM25's term frequency, with the usual k1 = 1.2 and b = 0.75.
pub fn saturated(count: u8, relative_length: f32) -> f32 {
    f32::from(count) * 2.2 / (f32::from(count) + 1.2 * (0.25 + 0.75 * relative_length))
}

/// The best so far, in order. Equal scores go by name, so that the order of registration never shows.
struct Best<'a> {
    index: &'a Index,
    slots: Vec<(Slot, f32)>,
}

impl<'a> Best<'a> {
    fn new(index: &'a Index) -> Self {
        Self { index, slots: Vec::with_capacity(CONTENDERS + 1) }
    }

    fn offer(&mut self, slot: Slot, score: f32) {
        if self.slots.get(CONTENDERS - 1).is_some_and(|(_, worst)| score < *worst) {
            return;
        }
        let name = |slot: Slot| &self.index.entry(slot).skill.contract.name;
        let place =
            self.slots.partition_point(|(other, held)| *held > score || *held == score && name(*other) < name(slot));
        self.slots.insert(place, (slot, score));
        self.slots.truncate(CONTENDERS);
    }
}
