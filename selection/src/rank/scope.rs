//! The first layer: which skills a request may pick, and which its tags bring in.

use rustc_hash::{FxHashMap, FxHashSet};
use skillway_contract::Contract;

use crate::{
    Request, TagRule,
    catalogue::{Index, Slot, Summary},
    terms::{Term, Word, mentions},
};

/// The skills that are in play. Every statistic is taken over these alone, so no other skill can show in a score.
pub struct Scope {
    /// A bit for each slot.
    bits: Vec<u8>,
    pub count: usize,
    pub mean_length: f32,
    /// Skills one of whose keywords is in the request, and which.
    pub by_keyword: FxHashMap<Slot, usize>,
    /// Skills with a tag that a rule or a keyword gave the request.
    pub by_tag: FxHashSet<Slot>,
    /// The request's tags, in lower case.
    pub tags: FxHashSet<String>,
}

impl Scope {
    /// `text` is what the user said, with earlier turns if they count, and `words` are its words.
    pub fn new(index: &Index, request: &Request, text: &str, words: &[Word], rules: &[TagRule]) -> Self {
        let asked: FxHashSet<String> = request.tags.iter().map(|tag| tag.to_lowercase()).collect();
        let with_asked_tag: FxHashSet<Slot> = asked.iter().flat_map(|tag| index.with_tag(tag)).collect();
        let is_allowed = |slot: Slot, summary: &Summary| {
            (asked.is_empty() || with_asked_tag.contains(&slot))
                && (request.sees_unguarded && !summary.guarded
                    || request.visible.as_ref().is_none_or(|visible| visible(&summary.contract)))
        };

        let mut by_keyword = keyword_matches(index, words);
        by_keyword
            .retain(|slot, _| index.summaries()[*slot].as_ref().is_some_and(|summary| is_allowed(*slot, summary)));
        let from_keywords = by_keyword.keys().flat_map(|slot| &index.entry(*slot).skill.contract.tags);
        let from_rules = rules.iter().filter(|rule| rule.pattern.is_match(text)).map(|rule| &rule.tag);
        let mut tags: FxHashSet<String> = from_keywords.chain(from_rules).map(|tag| tag.to_lowercase()).collect();
        let by_tag = tags.iter().flat_map(|tag| index.with_tag(tag)).collect();
        tags.extend(asked.iter().cloned());

        let text = text.to_lowercase();
        let is_tagged = |tag: &String| tags.contains(&tag.to_lowercase());
        let is_called_for = |slot: Slot, contract: &Contract| {
            let is_found = || by_keyword.contains_key(&slot) || contract.tags.iter().any(is_tagged);
            contract.requires_tags.iter().all(is_tagged)
                && (!contract.optional || is_found() || names(&text, &contract.name.to_lowercase()))
        };
        let (mut bits, mut count, mut length) = (vec![0; index.summaries().len().div_ceil(8)], 0, 0.0);
        for (slot, summary) in index.summaries().iter().enumerate() {
            if let Some(summary) = summary
                && is_allowed(slot, summary)
                && (!summary.restricted || is_called_for(slot, &summary.contract))
            {
                bits[slot / 8] |= 1 << (slot % 8);
                count += 1;
                length += f64::from(summary.length);
            }
        }
        Self { bits, count, mean_length: (length / count.max(1) as f64).max(1.0) as f32, by_keyword, by_tag, tags }
    }

    pub fn contains(&self, slot: Slot) -> bool {
        self.bits[slot / 8] & (1 << (slot % 8)) != 0
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..self.bits.len() * 8).filter(|slot| self.contains(*slot))
    }

    /// What tells this scope from another of the same request and catalogue.
    pub fn identity(&self) -> Vec<u8> {
        let mut matched: Vec<Slot> = self.by_keyword.keys().copied().collect();
        matched.sort_unstable();
        self.bits.iter().copied().chain(matched.into_iter().flat_map(Slot::to_le_bytes)).collect()
    }
}

fn keyword_matches(index: &Index, words: &[Word]) -> FxHashMap<Slot, usize> {
    let terms: Vec<Term> = words.iter().map(|word| word.term).collect();
    let distinct: FxHashSet<Term> = terms.iter().copied().collect();
    let slots: FxHashSet<Slot> = distinct.iter().flat_map(|term| index.with_keyword_starting(*term)).collect();
    let occurs = |keyword: &Vec<Term>| {
        !keyword.is_empty()
            && keyword.iter().all(|term| distinct.contains(term))
            && terms.windows(keyword.len()).any(|window| window == keyword)
    };
    let found = |slot: Slot| Some((slot, index.entry(slot).skill.keywords.iter().position(occurs)?));
    slots.into_iter().filter_map(found).collect()
}

/// Whether `name` stands in `text`, as it is or with spaces for its underscores.
fn names(text: &str, name: &str) -> bool {
    mentions(text, name) || mentions(text, &name.replace(['_', '-'], " "))
}
