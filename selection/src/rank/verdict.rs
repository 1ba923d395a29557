//! From evidence and the contracts' own rules to a pick, or none. Scores are natural logarithms of odds.

use std::{cmp::Reverse, sync::Arc};

use skillway_contract::Contract;

use super::{
    Evidence, Query, Scope,
    evidence::passages,
    scan::scan,
    weights::{FitSignals, SkillSignals, weights},
};
use crate::{
    Candidate, Selection,
    catalogue::{Index, Passage, Slot},
};

const SHORTLIST: usize = 10;

const EXAMPLE_BONUS: f32 = 6.0;
const KEYWORD_BONUS: f32 = 2.0;
const TAG_BONUS: f32 = 0.75;
const KNOWN_FIELDS_BONUS: f32 = 0.75;
/// For each unit of cosine by which `when_not_to_use` is nearer to the request than any text in favour.
const EXCLUSION_PENALTY: f32 = 30.0;
/// This near to a request that feedback marked "no skill", a request gets none either.
const DECLINED_LIKENESS: f32 = 0.85;
/// Nearer to small talk than to the best skill by this much, a request gets no skill.
const SMALL_TALK_LEAD: f32 = 0.2;
/// How near to small talk a bare "ok" counts, whatever its vector says.
const CLOSING_LIKENESS: f32 = 0.7;

/// Within this of the best, a skill that fits wins if it lists the best in `prefer_over`.
const BOTH_MATCH: f32 = 4.0;
/// Within this of the best, priority and then side effects decide.
const NEAR_TIE: f32 = 0.5;
/// Scores this near differ only by rounding, and the name decides.
const TIE: f32 = 0.01;
/// Within this of the runner-up, or of abstaining, a call is close.
const CLOSE: f32 = 1.0;

/// The contenders, scored.
pub struct Ranking {
    pub by_meaning: bool,
    /// Whether some skills had no vectors yet.
    pub incomplete: bool,
    /// Best first.
    scored: Vec<Scored>,
    /// The odds that the best fits; it is picked above 0.
    fit: f32,
}

struct Scored {
    contract: Arc<Contract>,
    score: f32,
    reasons: Vec<String>,
}

impl Ranking {
    pub fn evidence(index: &Index, scope: &Scope, query: &Query) -> Evidence {
        Evidence::gather(index, scope, query, &scan(index, scope, query))
    }

    /// `known` are the names of the argument values that the caller has.
    pub fn new(index: &Index, scope: &Scope, query: &Query, known: &[&str]) -> Self {
        let scan = scan(index, scope, query);
        if scan.needs_keywords {
            return Self { incomplete: true, ..Self::new(index, scope, &query.clone().without_vector(), known) };
        }
        let evidence = Evidence::gather(index, scope, query, &scan);
        let weights = weights(evidence.by_meaning);
        let mut ranked = Vec::new();
        for (contender, (slot, _)) in evidence.contenders.iter().zip(&scan.contenders) {
            let signals = &contender.signals;
            let contract = index.entry(*slot).skill.contract.clone();
            let mut scored = Scored { contract, score: signals.weigh(&weights.skill), reasons: Vec::new() };
            if evidence.by_meaning {
                scored.reasons.push(format!("similarity {:.2}", signals.centre));
            }
            scored.apply_contract(index, *slot, scope, query, known);
            if scored.reasons.is_empty() && signals.fragments_at_scale > 0.0 {
                scored.reasons.push("shares parts of words".into());
            }
            if !scored.reasons.is_empty() {
                ranked.push((scored, contender, *slot));
            }
        }
        ranked.sort_by(|a, b| a.0.order(&b.0));

        let fit = ranked.first().map_or(f32::NEG_INFINITY, |(best, contender, slot)| {
            if is_ruled_out(index, *slot, scope, query) {
                return -2.0 * CLOSE;
            }
            let lead = ranked.iter().map(|(other, ..)| (other.score - best.score).exp()).sum::<f32>().recip();
            let (undescribed, name_words) = (contender.undescribed, contender.name_words);
            let SkillSignals { centre, cohesion, typicality, pairs, .. } = contender.signals;
            let scores = evidence.contenders.iter().map(|contender| contender.signals.weigh(&weights.skill));
            let (score, field) = (best.score, scores.sum::<f32>() / evidence.contenders.len() as f32);
            FitSignals {
                score,
                lead,
                undescribed,
                name_words,
                field,
                centre,
                cohesion,
                typicality,
                pairs,
                ..evidence.fit
            }
            .weigh(&weights.fit)
        });
        let scored = ranked.into_iter().map(|(scored, ..)| scored).collect();
        Self { by_meaning: evidence.by_meaning, incomplete: scan.incomplete, scored, fit }
    }

    /// Joins a follow-up's own ranking with that of the conversation that it ends.
    ///
    /// Where its own words say what to do ("cancel it"), they lead, and the conversation says to what. Where they say
    /// nothing ("A-1042"), the conversation decides.
    pub fn in_context(self, mut context: Self) -> Self {
        let own_share = 0.8 * sigmoid(self.fit + 2.0);
        let floor = self.scored.last().map_or(0.0, |last| last.score - if self.by_meaning { 0.0 } else { BOTH_MATCH });
        for scored in &mut context.scored {
            let own = self.scored.iter().find(|own| own.contract.name == scored.contract.name);
            scored.score += own_share * (own.map_or(floor, |own| own.score) - scored.score);
            scored.reasons.push("read with the earlier turns".into());
        }
        context.scored.sort_by(Scored::order);
        Self { fit: context.fit.max(self.fit), ..context }
    }

    /// Whether it needs no help from earlier turns.
    pub fn is_sure(&self) -> bool {
        self.fit > 3.0 * CLOSE && self.margin() > 2.0 * CLOSE
    }

    pub fn into_selection(mut self, model: &str) -> Selection {
        let fits = self.fit > 0.0;
        let best = self.scored.first().map_or(0.0, |best| best.score);
        let is_near_tie = self.margin() < CLOSE;
        let settled_by_contract = fits && self.break_tie();
        let total: f32 = self.scored.iter().map(|scored| (scored.score - best).exp()).sum();
        let share = sigmoid(self.fit) / total;
        let candidates = self.scored.into_iter().take(SHORTLIST).map(|Scored { contract, score, reasons }| Candidate {
            contract,
            score: (score - best).exp() * share,
            reasons,
        });
        let candidates: Vec<Candidate> = candidates.collect();
        Selection {
            pick: candidates.first().filter(|_| fits).map(|best| best.contract.name.clone()),
            model: model.into(),
            close: self.fit.abs() < CLOSE || fits && is_near_tie && !settled_by_contract,
            candidates,
            ..Selection::default()
        }
    }

    fn margin(&self) -> f32 {
        if let [best, second, ..] = &self.scored[..] { best.score - second.score } else { f32::INFINITY }
    }

    /// Moves the winner of a near tie to the front. True if `prefer_over` or priority said who that is.
    fn break_tie(&mut self) -> bool {
        let behind = |place: usize| self.scored[0].score - self.scored[place].score;
        let contract = |place: usize| &self.scored[place].contract;
        let prefers = |a: usize, b: usize| contract(a).prefer_over.contains(&contract(b).name);
        let beats = |a: usize, b: usize| prefers(a, b) && !prefers(b, a);
        let within = |margin: f32| (0..self.scored.len()).take_while(move |place| behind(*place) <= margin);
        let matches = || within(BOTH_MATCH.min(self.fit).max(NEAR_TIE));

        let rank = |place: &usize| (Reverse(contract(*place).priority), contract(*place).level());
        let first = within(NEAR_TIE).min_by_key(rank).unwrap_or(0);
        let equals = within(behind(first) + TIE).filter(|place| rank(place) == rank(&first));
        let mut winner = equals.min_by_key(|place| &contract(*place).name).unwrap_or(first);
        let mut reason = match () {
            () if within(NEAR_TIE).any(|other| contract(other).priority < contract(winner).priority) => {
                Some(("wins a near tie by priority".to_owned(), true))
            }
            () if first != 0 => Some(("wins a near tie by lighter side effects".to_owned(), false)),
            () => None,
        };
        // The bound ends a cycle of preferences.
        for _ in matches() {
            let Some(preferred) = matches().find(|other| beats(*other, winner)) else { break };
            winner = preferred;
        }
        if let Some(loser) = matches().find(|other| beats(winner, *other)) {
            reason = Some((format!("preferred over {}", contract(loser).name), true));
        }
        self.scored[..=winner].rotate_right(1);
        reason.is_some_and(|(reason, declared)| {
            self.scored[0].reasons.push(reason);
            declared
        })
    }
}

impl Scored {
    /// Best first, and equals by name.
    fn order(&self, other: &Self) -> std::cmp::Ordering {
        other.score.total_cmp(&self.score).then_with(|| self.contract.name.cmp(&other.contract.name))
    }

    /// Adds what the skill's author, or feedback, said outright.
    fn apply_contract(&mut self, index: &Index, slot: Slot, scope: &Scope, query: &Query, known: &[&str]) {
        let entry = index.entry(slot);
        let (skill, (passages, exclusions)) = (&entry.skill, passages(entry, query));
        let mut add = |points: f32, reason: String| {
            self.score += points;
            self.reasons.push(reason);
        };
        // Naming a word that only an example has would let one caller read another's text.
        let shared = query.telling.iter().filter(|word| skill.introduction.contains(word.term));
        let shared: Vec<&str> = shared.take(6).map(|word| &*word.text).collect();
        if !shared.is_empty() {
            add(0.0, format!("shares the words {}", shared.join(", ")));
        } else if query.telling.iter().any(|word| skill.words.get(word.term) > 0) {
            add(0.0, "shares words with its arguments or examples".into());
        }
        if !query.words.is_empty() && skill.passages[1..].iter().any(|example| example.wording == query.passage.wording)
        {
            add(EXAMPLE_BONUS, "matches an example".into());
        }
        if let Some(keyword) = scope.by_keyword.get(&slot) {
            add(KEYWORD_BONUS, format!("has the keyword {:?}", skill.contract.keywords[*keyword]));
        }
        if scope.by_tag.contains(&slot) {
            let tag = skill.contract.tags.iter().find(|tag| scope.tags.contains(&tag.to_lowercase()));
            add(TAG_BONUS, format!("has the request's tag {:?}", tag.map_or("", String::as_str)));
        }
        if !skill.required.is_empty() && skill.required.iter().all(|field| known.contains(&&**field)) {
            add(KNOWN_FIELDS_BONUS, "its required fields are known".into());
        }
        if !exclusions.is_empty() {
            let excess = nearest(query, exclusions) - nearest(query, passages);
            if excess > 0.0 {
                add(-EXCLUSION_PENALTY * excess, "resembles its when_not_to_use".into());
            }
        }
    }
}

/// Whether the request is more like one that needs no skill than like anything that the skill in `slot` says.
fn is_ruled_out(index: &Index, slot: Slot, scope: &Scope, query: &Query) -> bool {
    let own = nearest(query, passages(index.entry(slot), query).0);
    let declined = index.named(Index::NO_SKILL).map_or(0.0, |entry| nearest(query, &passages(entry, query).0[1..]));
    let small_talk = if query.only_closes() { CLOSING_LIKENESS } else { query.nearest_small_talk };
    let is_small_talk = query.vector().is_some() && small_talk > own.max(SMALL_TALK_LEAD) + SMALL_TALK_LEAD;
    declined >= own.max(DECLINED_LIKENESS)
        || is_small_talk && !scope.by_keyword.contains_key(&slot) && !scope.by_tag.contains(&slot)
}

fn nearest(query: &Query, passages: &[Passage]) -> f32 {
    passages.iter().map(|passage| query.passage.likeness(passage)).fold(0.0, f32::max)
}

fn sigmoid(odds: f32) -> f32 {
    1.0 / (1.0 + (-odds).exp())
}
