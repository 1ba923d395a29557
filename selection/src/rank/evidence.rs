//! Measures each contender against the request.

use serde::Serialize;

use super::{
    Query, Scope, ridge,
    scan::{CONTENDERS, Scan, rarity, saturated},
    weights::{FitSignals, SkillSignals},
};
use crate::{
    catalogue::{Entry, Index, Passage, Skill},
    terms::{Counts, Terms},
};

/// The sizes of catalogue that the weights were fitted on; others count as the nearest of these.
const FITTED_SKILLS: std::ops::RangeInclusive<usize> = 3..=5000;
const LONGEST_FITTED_REQUEST: usize = 40;

/// All that the local model measured for one request, before any weight is applied. It serves to fit the weights.
#[derive(Debug, Serialize)]
pub struct Evidence {
    pub(crate) by_meaning: bool,
    pub(crate) contenders: Vec<Contender>,
    pub(crate) fit: FitSignals,
}

#[derive(Debug, Serialize)]
pub struct Contender {
    pub name: String,
    pub signals: SkillSignals,
    pub undescribed: f32,
    pub name_words: f32,
}

impl Evidence {
    pub(crate) fn gather(index: &Index, scope: &Scope, query: &Query, scan: &Scan) -> Self {
        let entries: Vec<&Entry> = scan.contenders.iter().map(|(slot, _)| index.entry(*slot)).collect();
        let passages: Vec<&[Passage]> = entries.iter().map(|entry| passages(entry, query).0).collect();
        let votes = ridge::votes(query, &passages);
        let fragments = overlap(&entries, scope, &query.fragments, |skill| &skill.fragments);
        let pairs = overlap(&entries, scope, &query.pairs, |skill| &skill.pairs);
        let skills = (scope.count.clamp(*FITTED_SKILLS.start(), *FITTED_SKILLS.end()) as f32).ln();
        let (scale, per_word) = (skills / 5.0, (query.telling.len().max(1) as f32).sqrt().recip());

        let contender = |(place, entry): (usize, &&Entry)| {
            let (skill, count) = (&entry.skill, passages[place].len() as f32);
            let in_name = query.telling.iter().filter(|word| skill.name.contains(word.term)).count();
            let name_words = in_name as f32 / skill.name.as_slice().len().max(1) as f32;
            let shared =
                query.telling.iter().zip(&scan.rarity).filter(|(word, _)| skill.introduction.contains(word.term));
            let mut signals = SkillSignals {
                passages: count.ln(),
                vote: votes[place],
                vote_with_examples: votes[place] * (1.0 - count.recip()),
                words_alone: scan.contenders[place].1 / count,
                introduction: shared.map(|(_, rarity)| rarity).sum::<f32>() * per_word,
                fragments_at_scale: fragments[place] / 4.0 * per_word * scale,
                name_words_at_scale: name_words * scale,
                pairs: pairs[place] * per_word,
                ..SkillSignals::default()
            };
            if let (Some(vector), Some(meaning)) = (query.vector(), &entry.meaning) {
                let all = entries.iter().filter_map(|other| other.meaning.as_ref());
                let to_others = all.map(|other| other.centre.dot(&meaning.centre)).sum::<f32>() - 1.0;
                signals.centre = vector.dot(&meaning.centre);
                signals.name = vector.dot(&meaning.name);
                signals.name_alone = signals.name / count;
                signals.cohesion = meaning.cohesion;
                signals.typicality = to_others / (CONTENDERS - 1) as f32;
                signals.vagueness = meaning.vagueness;
            }
            Contender { name: skill.contract.name.clone(), signals, undescribed: count.recip(), name_words }
        };
        Self {
            by_meaning: query.vector().is_some(),
            contenders: entries.iter().enumerate().map(contender).collect(),
            fit: FitSignals {
                base: 1.0,
                skills,
                length: (query.telling.len().clamp(1, LONGEST_FITTED_REQUEST) as f32).ln(),
                on_topic: scan.mean_nearness,
                small_talk_meaning: query.small_talk_meaning,
                small_talk_wording: query.small_talk_wording,
                explained: votes.iter().sum(),
                ..FitSignals::default()
            },
        }
    }
}

/// A skill's passages and its exclusions, with vectors if the query has one.
pub fn passages<'a>(entry: &'a Entry, query: &Query) -> (&'a [Passage], &'a [Passage]) {
    match entry.meaning.as_ref().filter(|_| query.vector().is_some()) {
        Some(meaning) => (&meaning.passages, &meaning.exclusions),
        None => (&entry.skill.passages, &entry.skill.exclusions),
    }
}

/// BM25 of `terms` for each entry, with rarity taken among the entries.
fn overlap(entries: &[&Entry], scope: &Scope, terms: &Terms, counts_of: fn(&Skill) -> &Counts) -> Vec<f32> {
    let (mut scores, mut counts) = (vec![0.0; entries.len()], Vec::new());
    for term in terms.as_slice() {
        counts.clear();
        counts.extend(entries.iter().map(|entry| counts_of(&entry.skill).get(*term)));
        let holders = counts.iter().filter(|count| **count > 0).count();
        if holders > 0 {
            let rarity = rarity(holders, scope.count.min(CONTENDERS));
            for ((score, count), entry) in scores.iter_mut().zip(&counts).zip(entries) {
                *score += rarity * saturated(*count, entry.skill.length / scope.mean_length);
            }
        }
    }
    scores
}
