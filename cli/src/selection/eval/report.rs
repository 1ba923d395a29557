//! The figures of a run, which are also the format of a baseline.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::trial::Trial;
use crate::output::{one_line, table, unless_empty};

pub const FORMAT: u32 = 1;
const SHOWN: usize = 10;
const NO_SKILL: &str = "(no skill)";

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    #[serde(flatten)]
    overall: Rates,
    kinds: BTreeMap<String, Rates>,
    tokens: Tokens,
    latency_ms: Latency,
    confused: Vec<Confusion>,
    misses: Vec<Miss>,
    notices: BTreeSet<String>,
    /// What is worse than in the baseline.
    pub drops: Vec<String>,
}

/// Each from 0 to 1, or `None` if no case counts towards it.
#[derive(Serialize, Deserialize)]
struct Rates {
    cases: usize,
    /// Of the cases that a skill serves: it was picked; it led the shortlist, picked or not; it was on the shortlist.
    hit_rate: Option<f64>,
    top1: Option<f64>,
    shortlist_recall: Option<f64>,
    /// Of the cases that no skill serves: one was picked.
    false_picks: Option<f64>,
    /// Of the cases that go on to a call: it ended as expected.
    completion_rate: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Tokens {
    input: u64,
    output: u64,
}

#[derive(Serialize, Deserialize)]
struct Latency {
    p50: f64,
    p95: f64,
}

#[derive(Serialize, Deserialize)]
struct Confusion {
    expected: String,
    picked: String,
    count: usize,
}

#[derive(Serialize, Deserialize)]
struct Miss {
    line: usize,
    query: String,
    problem: String,
}

fn share(outcomes: impl Iterator<Item = bool>) -> Option<f64> {
    let (yes, all) = outcomes.fold((0, 0), |(yes, all), outcome| (yes + u32::from(outcome), all + 1));
    (all > 0).then(|| f64::from(yes) / f64::from(all))
}

impl Rates {
    fn of(trials: &[&Trial<'_>]) -> Self {
        let served = || trials.iter().filter(|trial| !trial.case.expect.is_empty());
        let within = |places: usize| {
            share(served().map(|trial| {
                trial.selection.candidates.iter().take(places).any(|one| trial.case.expect.contains(&one.name))
            }))
        };
        let unserved = trials.iter().filter(|trial| trial.case.expect.is_empty());
        Self {
            cases: trials.len(),
            hit_rate: share(served().map(|trial| trial.is_hit())),
            top1: within(1),
            shortlist_recall: within(usize::MAX),
            false_picks: share(unserved.map(|trial| !trial.selection.pick.is_empty())),
            completion_rate: share(trials.iter().filter_map(|trial| trial.completion.as_ref()).map(Result::is_ok)),
        }
    }

    /// Each rate with its name, and 1 if more is better or -1 if less is.
    fn named(&self) -> [(&'static str, Option<f64>, f64); 5] {
        [
            ("hit rate", self.hit_rate, 1.0),
            ("top-1", self.top1, 1.0),
            ("shortlist recall", self.shortlist_recall, 1.0),
            ("false picks", self.false_picks, -1.0),
            ("completion rate", self.completion_rate, 1.0),
        ]
    }
}

impl Report {
    /// `trials` is not empty.
    pub fn of(trials: &[Trial<'_>]) -> Self {
        let mut kinds: BTreeMap<&str, Vec<&Trial<'_>>> = BTreeMap::new();
        let mut pairs: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        let mut misses = Vec::new();
        for trial in trials {
            let (case, picked) = (trial.case, unless_empty(&trial.selection.pick).unwrap_or(NO_SKILL));
            let expected = case.expect.first().map_or(NO_SKILL, String::as_str);
            let kind = case.kind.as_deref().unwrap_or(if case.expect.is_empty() { "no skill" } else { "positive" });
            kinds.entry(kind).or_default().push(trial);
            let problem = if trial.is_hit() || picked == expected {
                trial.completion.clone().and_then(Result::err)
            } else {
                *pairs.entry((expected, picked)).or_default() += 1;
                Some(format!("picked {picked}, not {expected}"))
            };
            misses.extend(problem.map(|problem| Miss { line: case.line, query: case.query.clone(), problem }));
        }
        let confusion = |((expected, picked), count): ((&str, &str), usize)| Confusion {
            expected: expected.into(),
            picked: picked.into(),
            count,
        };
        let mut confused: Vec<Confusion> = pairs.into_iter().map(confusion).collect();
        confused.sort_by_key(|pair| std::cmp::Reverse(pair.count));
        confused.truncate(SHOWN);

        let mut latencies: Vec<f64> = trials.iter().map(|trial| trial.latency.as_micros() as f64 / 1e3).collect();
        latencies.sort_by(f64::total_cmp);
        let spent = || trials.iter().flat_map(|trial| [trial.selection.token_use, trial.call_tokens]).flatten();
        Self {
            format: FORMAT,
            overall: Rates::of(&trials.iter().collect::<Vec<_>>()),
            kinds: kinds.into_iter().map(|(kind, trials)| (kind.to_owned(), Rates::of(&trials))).collect(),
            tokens: Tokens {
                input: spent().map(|tokens| tokens.input).sum(),
                output: spent().map(|tokens| tokens.output).sum(),
            },
            latency_ms: Latency { p50: latencies[latencies.len() / 2], p95: latencies[latencies.len() * 95 / 100] },
            confused,
            misses,
            notices: trials
                .iter()
                .filter_map(|trial| unless_empty(&trial.selection.notice))
                .map(String::from)
                .collect(),
            drops: Vec::new(),
        }
    }

    /// Notes each rate, overall or of a kind, that is worse by more than `tolerance` percentage points.
    pub fn compare(&mut self, baseline: &Self, tolerance: f64) {
        let kinds = self
            .kinds
            .iter()
            .filter_map(|(kind, now)| Some((format!(" of the {kind} cases"), now, baseline.kinds.get(kind)?)));
        for (group, now, before) in [(String::new(), &self.overall, &baseline.overall)].into_iter().chain(kinds) {
            for ((name, now, direction), (_, before, _)) in now.named().into_iter().zip(before.named()) {
                if now.zip(before).is_some_and(|(now, before)| 100.0 * direction * (before - now) > tolerance + 1e-9) {
                    self.drops.push(format!("{name}{group} went from {} to {}", percent(before), percent(now)));
                }
            }
        }
    }
}

fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{:.1}%", 100.0 * rate))
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.kinds.iter().map(|(kind, rates)| (&**kind, rates)).chain([("all", &self.overall)]);
        let rows = groups.map(|(kind, rates)| {
            let [hits, top1, recall, false_picks, completed] = rates.named().map(|(_, rate, _)| percent(rate));
            [one_line(kind, 40), rates.cases.to_string(), hits, top1, recall, false_picks, completed]
        });
        writeln!(
            out,
            "{}\n",
            table(["KIND", "CASES", "HIT RATE", "TOP-1", "ON SHORTLIST", "FALSE PICKS", "COMPLETED"], rows)
        )?;
        let (Latency { p50, p95 }, Tokens { input, output }) = (&self.latency_ms, &self.tokens);
        write!(
            out,
            "Selection took {p50:.1} ms at the median, {p95:.1} ms at p95. LLM tokens: {input} in, {output} out."
        )?;
        if !self.confused.is_empty() {
            let rows = self
                .confused
                .iter()
                .map(|pair| [pair.count.to_string(), one_line(&pair.expected, 128), pair.picked.clone()]);
            write!(out, "\n\nMost confused:\n{}", table(["TIMES", "EXPECTED", "PICKED"], rows))?;
        }
        if !self.misses.is_empty() {
            let rows = self
                .misses
                .iter()
                .take(SHOWN)
                .map(|miss| [miss.line.to_string(), one_line(&miss.query, 60), one_line(&miss.problem, 80)]);
            let heading = format!("Misses ({} of {}; --json has all)", self.misses.len().min(SHOWN), self.misses.len());
            write!(out, "\n\n{heading}:\n{}", table(["LINE", "REQUEST", "PROBLEM"], rows))?;
        }
        self.notices.iter().try_for_each(|notice| write!(out, "\nNotice: {notice}"))?;
        self.drops.iter().try_for_each(|drop| write!(out, "\nDropped: {drop}"))
    }
}
