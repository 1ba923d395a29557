//! The guarantees, as checks of a history.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{
    fault::Cost,
    history::{DEADLINE, History, Kind, Record, Span},
    worker::{LIMIT_BURST, LIMIT_RATE},
};

pub const TWICE: &str = "never twice, one key one run, an approval works once";
pub const LOST: &str = "no answered call is lost";
const NEVER_RAN: &str = "a call that is said not to have run did not";
const APPROVED: &str = "approved means this call";
const RESULT: &str = "checked both ways, exact JSON, no crossing";
const LIMIT: &str = "one limit";
const IN_TIME: &str = "one deadline";
const OUTLIVES: &str = "calls outlive the control plane, and restarts fail none";
const TRAFFIC: &str = "enough traffic";

/// For a busy machine to get round to a call whose time is up.
const LATENESS: Duration = Duration::from_secs(2);

/// Routers that are back in touch take a few exchanges to even out their shares.
const RESHARING: Duration = Duration::from_secs(1);
const LONGEST_LIMIT_SPAN: Duration = Duration::from_secs(20);

/// A guarantee, and what broke it.
pub type Violation = (&'static str, String);

pub fn violations(history: &History) -> Vec<Violation> {
    let mut by_id: BTreeMap<u64, Vec<&Record>> = BTreeMap::new();
    for call in history.calls.iter().filter(|call| call.kind.has_effects()) {
        by_id.entry(call.id).or_default().push(call);
    }
    let of_calls = history.calls.iter().filter_map(|call| Some((of_call(history, call)?, format!("{call:?}"))));
    let of_effects = by_id.iter().filter_map(|(id, calls)| {
        let runs = history.runs.get(id).copied().unwrap_or(0);
        Some((of_effect(calls, runs)?, format!("{runs} runs for {calls:?}")))
    });
    of_effects.chain(of_calls).chain(of_limit(history)).chain(of_traffic(history)).collect()
}

fn of_call(history: &History, call: &Record) -> Option<&'static str> {
    let is_its_own = |text: &String| {
        serde_json::from_str::<Value>(text).is_ok_and(|result| result["id"] == call.id && result["user"] == call.user)
    };
    let least_cost = if call.kind.needs_the_store() { Cost::KeysAndApprovals } else { Cost::Any };
    let is_excused =
        || history.windows.iter().any(|window| window.span.overlaps(call.span) && window.fault.cost() >= least_cost);
    match &call.outcome {
        Ok(_) if call.kind == Kind::Unapproved => Some(APPROVED),
        Ok(text) if !is_its_own(text) => Some(RESULT),
        _ if call.span.end - call.span.start > DEADLINE + LATENESS => Some(IN_TIME),
        _ => (call.failed() && !is_excused()).then_some(OUTLIVES),
    }
}

/// Judges all the calls for one effect.
fn of_effect(calls: &[&Record], runs: usize) -> Option<&'static str> {
    let answers: Vec<&String> = calls.iter().filter_map(|call| call.outcome.as_ref().ok()).collect();
    let never_ran = |call: &&Record| call.outcome.as_ref().is_err_and(|error| error.never_ran());
    // The last call with an answered key is the one that was made after all faults.
    let is_forgotten = calls.last().is_some_and(|last| last.kind == Kind::Keyed && last.outcome.is_err());
    if runs > 1 || answers.iter().any(|answer| *answer != answers[0]) {
        Some(TWICE)
    } else if !answers.is_empty() && (runs == 0 || is_forgotten) {
        Some(LOST)
    } else if runs == 1 && calls.iter().all(|call| call.kind == Kind::Unapproved) {
        Some(APPROVED)
    } else {
        (runs == 1 && calls.iter().all(never_ran)).then_some(NEVER_RAN)
    }
}

/// In any span, at most burst + rate x t. If a router may have been cut off: twice that, and a burst for each fault.
fn of_limit(history: &History) -> Option<Violation> {
    let admitted = history.calls.iter().filter(|call| call.kind == Kind::Limited && call.outcome.is_ok());
    let mut admitted: Vec<Span> = admitted.map(|call| call.span).collect();
    admitted.sort_by_key(|span| span.start);
    let loose = history.windows.iter().filter(|window| window.fault.loosens_limits());
    let loose: Vec<Span> = loose.map(|window| Span { end: window.span.end + RESHARING, ..window.span }).collect();
    for (index, first) in admitted.iter().enumerate() {
        let mut span = *first;
        let later = admitted[index..].iter().take_while(|call| call.start < first.start + LONGEST_LIMIT_SPAN);
        for (count, call) in (1..).zip(later) {
            span.end = span.end.max(call.end);
            let strict = LIMIT_BURST + LIMIT_RATE * (span.end - span.start).as_secs_f64();
            let bound = || match loose.iter().filter(|fault| fault.overlaps(span)).count() {
                0 => strict,
                faults => 2.0 * strict + LIMIT_BURST * faults as f64,
            };
            if f64::from(count) > strict && f64::from(count) > bound() {
                return Some((LIMIT, format!("{count} calls ran in {span:?}, where {:.0} may", bound())));
            }
        }
    }
    None
}

/// A mesh that serves nothing breaks no other guarantee, and a fault that meets no call proves nothing.
fn of_traffic(history: &History) -> Option<Violation> {
    let planned = f64::from(history.rate) * history.length.as_secs_f64();
    let sound = history.calls.iter().filter(|call| !call.failed()).count();
    let successes = |kind| history.calls.iter().filter(|call| call.kind == kind && call.outcome.is_ok()).count();
    let kinds = [Kind::Write, Kind::Read, Kind::Cached, Kind::Limited, Kind::Keyed, Kind::Approved];
    let met = |span: Span| history.calls.iter().any(|call| call.span.overlaps(span));
    let shortfall = if (sound as f64) < planned / 2.0 {
        format!("{sound} of {planned:.0} planned calls were served")
    } else if let Some(kind) = kinds.into_iter().find(|kind| successes(*kind) < 20) {
        format!("only {} calls of the kind {kind:?} succeeded", successes(kind))
    } else {
        format!("no call met this fault: {}", history.windows.iter().find(|window| !met(window.span))?.fault)
    };
    Some((TRAFFIC, shortfall))
}

#[cfg(test)]
mod tests {
    use skillway_sdk::{MeshError, Reason};

    use super::*;
    use crate::{
        fault::{Fault, Part},
        history::Window,
    };

    fn seconds(start: u64, end: u64) -> Span {
        Span { start: Duration::from_secs(start), end: Duration::from_secs(end) }
    }

    fn success(kind: Kind, id: u64, second: u64) -> Record {
        let outcome = Ok(format!(r#"{{"id": {id}, "user": "u"}}"#));
        Record { kind, id, user: "u".into(), span: seconds(second, second), outcome }
    }

    /// Each kind once a second for 30 s, with the quorum lost from 10 to 12. `calls[id]` has that id.
    fn sound() -> History {
        let kinds = [Kind::Write, Kind::Read, Kind::Cached, Kind::Limited, Kind::Keyed, Kind::Approved];
        History {
            calls: (0..180).map(|id| success(kinds[id as usize % 6], id, id / 6)).collect(),
            windows: vec![Window { fault: Fault::LoseQuorum, span: seconds(10, 12), mended: Duration::ZERO }],
            runs: (0..180).map(|id| (id, 1)).collect(),
            length: Duration::from_secs(30),
            rate: 6,
        }
    }

    fn broken(change: impl FnOnce(&mut History)) -> Vec<&'static str> {
        let mut history = sound();
        change(&mut history);
        violations(&history).into_iter().map(|(guarantee, _)| guarantee).collect()
    }

    #[test]
    fn each_kind_of_violation_is_found() {
        let error = |reason| Err(MeshError::new(reason, ""));
        assert!(broken(|_| {}).is_empty());
        assert_eq!(broken(|history| _ = history.runs.insert(0, 2)), [TWICE]);
        assert_eq!(broken(|history| _ = history.runs.remove(&0)), [LOST]);
        let forgotten = Record { outcome: error(Reason::OutcomeUnknown), ..success(Kind::Keyed, 4, 11) };
        assert_eq!(broken(|history| history.calls.push(forgotten)), [LOST]);
        assert_eq!(broken(|history| history.calls[64].outcome = error(Reason::Unavailable)), [NEVER_RAN]);
        assert_eq!(broken(|history| history.calls[5].kind = Kind::Unapproved), [APPROVED, APPROVED]);
        assert_eq!(broken(|history| history.calls[2].user = "another".into()), [RESULT]);
        assert_eq!(broken(|history| history.calls[1].span = seconds(0, 11)), [IN_TIME]);
        assert_eq!(broken(|history| history.calls[61].outcome = error(Reason::NoWorker)), [OUTLIVES]);
    }

    #[test]
    fn the_limit_is_looser_only_near_a_fault_of_the_control_plane() {
        let crowd = |count, second| {
            move |history: &mut History| history.calls.extend(vec![success(Kind::Limited, 3, second); count])
        };
        assert_eq!(broken(crowd(20, 5)), [LIMIT]);
        assert!(broken(crowd(59, 11)).is_empty());
        assert_eq!(broken(crowd(60, 11)), [LIMIT]);
    }

    #[test]
    fn a_run_with_too_little_traffic_fails() {
        assert_eq!(broken(|history| history.rate = 13), [TRAFFIC]);
        assert_eq!(broken(|history| history.calls.retain(|call| call.kind != Kind::Keyed)), [TRAFFIC]);
        let unmet = Window { fault: Fault::Kill(Part::Worker), span: seconds(40, 41), mended: Duration::ZERO };
        assert_eq!(broken(|history| history.windows.push(unmet)), [TRAFFIC]);
    }
}
