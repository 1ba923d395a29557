//! Advice on wording that makes skills hard to select. It needs no model.

use rustc_hash::FxHashMap;
use skillway_contract::Contract;

use crate::{
    catalogue::introduction,
    terms::{self, Term, Terms},
};

const MAX_DESCRIPTION_CHARS: usize = 1024;
const MIN_SPECIFIC_WORDS: usize = 2;
/// The cosine of two introductions, with words weighted by rarity, from which they are too alike.
const TOO_ALIKE: f32 = 0.7;
/// A word that more skills have says little, and following it up would take time that grows with the square.
const MAX_HOLDERS: usize = 300;

const VAGUE_WORDS: &str = "tool skill function helper utility plugin thing stuff data information task various general \
    useful help handle process manage perform use work operation anything everything something many other misc \
    miscellaneous user request todo tbd description etc all";
const TRIGGERS: [&str; 12] = [
    "when",
    "whenever",
    "use for",
    "use to",
    "use this",
    "use it",
    "used for",
    "if the user",
    "trigger",
    "用于",
    "时",
    "とき",
];

/// Something about a skill's wording that its author should look at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The skill's name.
    pub skill: String,
    /// What is wrong, and what to do about it.
    pub message: String,
}

/// Warns of descriptions that are vague, overlong or lack a trigger, and of skills that are too alike.
pub fn review<'a>(contracts: impl IntoIterator<Item = &'a Contract>) -> Vec<Warning> {
    let contracts: Vec<&Contract> = contracts.into_iter().collect();
    let vague: Terms = terms::telling(&terms::words(VAGUE_WORDS)).collect();
    let mut warnings = Vec::new();
    for (contract, twin) in contracts.iter().zip(twins(&contracts)) {
        let alike = twin.map(|twin| {
            format!("it reads much like {twin}: say how they differ, or add `when_not_to_use` or `prefer_over`")
        });
        let messages = wording_faults(contract, &vague).into_iter().chain(alike);
        warnings.extend(messages.map(|message| Warning { skill: contract.name.clone(), message }));
    }
    warnings
}

fn wording_faults(contract: &Contract, vague: &Terms) -> Vec<String> {
    let description = contract.description.trim().to_lowercase();
    let specific: Terms = terms::telling(&terms::words(&description)).filter(|term| !vague.contains(*term)).collect();
    let length = description.chars().count();
    let mut faults = Vec::new();
    if description.is_empty() {
        faults.push("it has no description: say what it does".into());
    } else if specific.as_slice().len() < MIN_SPECIFIC_WORDS {
        faults.push("its description is vague: say what it does, and to what".into());
    } else if length > MAX_DESCRIPTION_CHARS {
        faults
            .push(format!("its description is overlong, {length} characters: keep it within {MAX_DESCRIPTION_CHARS}"));
    }
    let has_trigger = !contract.when_to_use.trim().is_empty()
        || !contract.examples.is_empty()
        || !contract.keywords.is_empty()
        || TRIGGERS.iter().any(|trigger| terms::mentions(&description, trigger));
    if !has_trigger {
        faults.push("it lacks a trigger: add `when_to_use`, or a few `examples` of requests".into());
    }
    faults
}

/// For each contract, the name of the earlier one that it is most like, if that is too alike.
fn twins<'a>(contracts: &[&'a Contract]) -> Vec<Option<&'a str>> {
    let texts: Vec<Terms> =
        contracts.iter().map(|contract| terms::telling(&terms::words(&introduction(contract))).collect()).collect();
    let mut holders: FxHashMap<Term, Vec<usize>> = FxHashMap::default();
    for (place, text) in texts.iter().enumerate() {
        text.as_slice().iter().for_each(|term| holders.entry(*term).or_default().push(place));
    }
    // The constant keeps the shared words of a catalogue of two from counting for nothing.
    let weight = |term: &Term| (1.0 + (contracts.len() + 20) as f32 / holders[term].len() as f32).ln().powi(2);
    let lengths: Vec<f32> = texts.iter().map(|text| text.as_slice().iter().map(weight).sum::<f32>().sqrt()).collect();
    let is_told_from = |a: &Contract, b: &Contract| {
        a.name == b.name || a.prefer_over.contains(&b.name) || !a.when_not_to_use.trim().is_empty()
    };
    let twin = |(own, text): (usize, &Terms)| {
        let mut likeness: FxHashMap<usize, f32> = FxHashMap::default();
        for term in text.as_slice().iter().filter(|term| holders[term].len() <= MAX_HOLDERS) {
            let weight = weight(term);
            for other in holders[term].iter().take_while(|other| **other < own) {
                *likeness.entry(*other).or_default() += weight / (lengths[own] * lengths[*other]);
            }
        }
        let alike = likeness.into_iter().filter(|(other, likeness)| {
            let (a, b) = (contracts[own], contracts[*other]);
            *likeness >= TOO_ALIKE && !is_told_from(a, b) && !is_told_from(b, a)
        });
        alike.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0))).map(|(other, _)| &*contracts[other].name)
    };
    texts.iter().enumerate().map(twin).collect()
}
