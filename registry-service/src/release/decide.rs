//! The rules by which a version is flagged, stepped up, promoted or rolled back.

use std::time::Duration;

use skillway_proto::v1::{HealthCounts, Rollout};
use skillway_transport::unix_ms;
use tokio::time::Instant;

use super::steer::{promote, roll_back};

/// The shares that a canary goes through after the canary group alone, and before it is promoted.
const STEPS: [u32; 3] = [5, 25, 50];

/// A step needs this many calls to the canary. A quiet skill goes on without them after this many step times.
const CALLS_PER_STEP: u64 = 20;
const QUIET_STEP_TIMES: u32 = 6;

const MAX_VIOLATION_RATE: f64 = 0.001;
const MAX_ASSERTION_FAILURE_RATE: f64 = 0.0005;

/// Nothing is concluded from fewer bad calls than this.
const FEWEST_EVENTS: u64 = 5;

/// The 99% confidence interval.
const Z: f64 = 2.58;

/// How much worse than the stable version a canary's rate must be, beyond chance.
const CLEARLY_WORSE: f64 = 0.01;

/// A decision. It names the version that it is about, and does nothing if an operator has moved on from that.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    StepUp { canary: String, percent: u32 },
    Promote { canary: String },
    RollBack { canary: String, cause: String },
    Flag { version: String, cause: String },
    Clear { version: String },
    Retire,
}

impl Verdict {
    /// Returns a note on the change, if it made one.
    pub(super) fn apply(&self, rollout: &mut Rollout) -> Option<String> {
        Some(match self {
            Self::StepUp { canary, percent }
                if rollout.canary == *canary && !rollout.held && rollout.percent < *percent =>
            {
                rollout.percent = *percent;
                format!("{canary} is healthy, and now gets {percent}%")
            }
            Self::Promote { canary } if rollout.canary == *canary && !rollout.held => {
                promote(rollout, canary);
                format!("{canary} is healthy, and is now the stable version")
            }
            Self::RollBack { canary, cause } if rollout.canary == *canary => {
                roll_back(rollout, canary);
                format!("{canary} was rolled back: {cause}")
            }
            Self::Flag { version, cause } if !rollout.degraded.contains(version) => {
                rollout.degraded.push(version.clone());
                // The cause of a rollback is worth more than the flag that follows it.
                if rollout.rolled_back.contains(version) {
                    rollout.note.clone()
                } else {
                    format!("{} is degraded: {cause}", named(version))
                }
            }
            Self::Clear { version } if rollout.degraded.contains(version) => {
                rollout.degraded.retain(|flagged| flagged != version);
                if rollout.rolled_back.contains(version) {
                    rollout.note.clone()
                } else {
                    format!("{} has recovered", named(version))
                }
            }
            Self::Retire => {
                let due = rollout
                    .deprecations
                    .iter_mut()
                    .find(|notice| !notice.retired && notice.retires_at_ms <= unix_ms())?;
                due.retired = true;
                format!("{} has retired", named(&due.version))
            }
            _ => return None,
        })
    }
}

fn named(version: &str) -> &str {
    if version.is_empty() { "the skill" } else { version }
}

/// The Wilson score interval of a rate.
fn interval(events: u64, trials: u64) -> (f64, f64) {
    if trials == 0 {
        return (0.0, 1.0);
    }
    let (trials, rate) = (trials as f64, (events as f64 / trials as f64).min(1.0));
    let spread = Z * (rate * (1.0 - rate) / trials + Z * Z / (4.0 * trials * trials)).sqrt();
    let bound = |side: f64| (rate + Z * Z / (2.0 * trials) + side * spread) / (1.0 + Z * Z / trials);
    (bound(-1.0), bound(1.0))
}

fn wrong_results(counts: &HealthCounts) -> [(&'static str, u64, f64); 2] {
    [
        ("broke the output schema", counts.schema_violations, MAX_VIOLATION_RATE),
        ("failed an assertion", counts.assertion_failures, MAX_ASSERTION_FAILURE_RATE),
    ]
}

/// Why these counts make a version degraded, if they do.
pub(super) fn degradation(counts: &HealthCounts) -> Option<String> {
    let too_many = |(_, events, most): &(&str, u64, f64)| {
        *events >= FEWEST_EVENTS && interval(*events, counts.results()).0 > *most
    };
    wrong_results(counts)
        .into_iter()
        .find(too_many)
        .map(|(what, events, _)| format!("{events} of {} results {what}", counts.results()))
}

/// A flag that the health window no longer bears out, or a retirement that is due.
pub(super) fn upkeep(rollout: &Rollout, totals: impl Fn(&str) -> HealthCounts) -> Option<Verdict> {
    let has_recovered = |version: &&String| {
        let counts = totals(version);
        wrong_results(&counts).iter().all(|(_, events, most)| *events as f64 <= most * counts.results() as f64)
    };
    let is_due = rollout.deprecations.iter().any(|notice| !notice.retired && notice.retires_at_ms <= unix_ms());
    rollout
        .degraded
        .iter()
        .find(has_recovered)
        .map(|version| Verdict::Clear { version: version.clone() })
        .or(is_due.then_some(Verdict::Retire))
}

type Measure = fn(&HealthCounts) -> u64;

/// A canary's calls and the stable version's, since this leader first saw the trial.
pub(super) struct Trial {
    versions: [String; 2],
    counts: [HealthCounts; 2],
    /// The present share, when it began, and the canary's calls by then.
    step: (u32, Instant, u64),
}

impl Trial {
    pub(super) fn new(rollout: &Rollout) -> Self {
        Self {
            versions: [rollout.stable.clone(), rollout.canary.clone()],
            counts: Default::default(),
            step: (rollout.percent, Instant::now(), 0),
        }
    }

    pub(super) fn is_of(&self, rollout: &Rollout) -> bool {
        self.versions[0] == rollout.stable && self.versions[1] == rollout.canary
    }

    pub(super) fn count(&mut self, version: &str, counts: &HealthCounts) {
        if let Some(index) = self.versions.iter().position(|own| own == version) {
            self.counts[index].add(counts);
        }
    }

    fn fault(&self) -> Option<String> {
        let [stable, canary] = &self.counts;
        let measures: [(&str, Measure); 3] = [
            ("failed", |counts| counts.faults + counts.skill_errors),
            ("timed out", |counts| counts.timeouts),
            ("were picked wrongly", |counts| counts.corrected_picks),
        ];
        let worse = measures.into_iter().find(|(_, events)| {
            events(canary) >= FEWEST_EVENTS
                && interval(events(canary), canary.calls()).0
                    > interval(events(stable), stable.calls()).1 + CLEARLY_WORSE
        });
        degradation(canary).or(worse.map(|(what, events)| {
            format!(
                "{} of its {} calls {what}, against {} of {} for the stable version",
                events(canary),
                canary.calls(),
                events(stable),
                stable.calls()
            )
        }))
    }

    /// `workers` counts those of the stable version and of the canary.
    pub(super) fn judge(
        &mut self,
        rollout: &Rollout,
        workers: [usize; 2],
        in_order: bool,
        step_time: Duration,
    ) -> Option<Verdict> {
        let (canary, calls) = (rollout.canary.clone(), self.counts[1].calls());
        if !in_order || workers[1] == 0 || self.step.0 != rollout.percent {
            self.step = (rollout.percent, Instant::now(), calls);
            return None;
        }
        if let Some(cause) = self.fault() {
            // With nothing to go back to, the canary is the only version and keeps serving.
            return (workers[0] > 0).then_some(Verdict::RollBack { canary, cause });
        }
        // Wrong results that are too few to condemn it are still no ground to give it more.
        let in_doubt = wrong_results(&self.counts[1])
            .iter()
            .any(|(_, events, most)| *events as f64 > most * self.counts[1].results() as f64);
        let is_tried = rollout.percent == 0 || calls - self.step.2 >= CALLS_PER_STEP;
        if rollout.held
            || in_doubt
            || self.step.1.elapsed() < if is_tried { step_time } else { step_time * QUIET_STEP_TIMES }
        {
            return None;
        }
        Some(match STEPS.into_iter().find(|step| *step > rollout.percent).filter(|_| workers[0] > 0) {
            Some(percent) => Verdict::StepUp { canary, percent },
            None => Verdict::Promote { canary },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_secs(60);

    fn calls(successes: u64) -> HealthCounts {
        HealthCounts { successes, ..Default::default() }
    }

    fn trial(stable: &HealthCounts, canary: &HealthCounts) -> (Trial, Rollout) {
        let rollout = Rollout { stable: "1.0.0".into(), canary: "2.0.0".into(), percent: 5, ..Default::default() };
        let mut trial = Trial::new(&rollout);
        trial.count("1.0.0", stable);
        trial.count("2.0.0", canary);
        (trial, rollout)
    }

    #[test]
    fn a_version_is_degraded_only_on_enough_calls_to_mean_it() {
        let violations = |schema_violations, successes| {
            degradation(&HealthCounts { schema_violations, ..calls(successes) }).is_some()
        };
        assert_eq!(
            [
                violations(4, 0),
                violations(5, 0),
                violations(12, 10_000),
                violations(30, 10_000),
                violations(90, 100_000)
            ],
            [false, true, false, true, false]
        );
        assert!(degradation(&HealthCounts { assertion_failures: 90, ..calls(100_000) }).is_some());
    }

    #[test]
    fn a_canary_is_rolled_back_only_when_clearly_worse_and_with_a_version_to_go_back_to() {
        let failing = |skill_errors, successes| HealthCounts { skill_errors, ..calls(successes) };
        for (canary, workers, in_order, rolled_back) in [
            (failing(25, 75), [1, 1], true, false),
            (failing(60, 40), [1, 1], true, true),
            (HealthCounts { timeouts: 10, ..calls(90) }, [1, 1], true, true),
            (HealthCounts { corrected_picks: 10, ..calls(100) }, [1, 1], true, true),
            (failing(60, 40), [0, 1], true, false),
            (failing(60, 40), [1, 1], false, false),
        ] {
            let (mut trial, rollout) = trial(&failing(200, 800), &canary);
            assert_eq!(
                matches!(trial.judge(&rollout, workers, in_order, STEP), Some(Verdict::RollBack { .. })),
                rolled_back,
                "{canary:?}"
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_needs_its_time_outside_an_outage_and_longer_without_calls() {
        let (mut trial, rollout) = trial(&calls(500), &calls(50));
        tokio::time::advance(STEP).await;
        assert_eq!(trial.judge(&rollout, [1, 1], false, STEP), None);
        tokio::time::advance(STEP).await;
        assert_eq!(trial.judge(&rollout, [1, 1], true, STEP), None);
        tokio::time::advance(STEP * 5).await;
        assert_eq!(
            trial.judge(&rollout, [1, 1], true, STEP),
            Some(Verdict::StepUp { canary: "2.0.0".into(), percent: 25 })
        );
        assert_eq!(trial.judge(&Rollout { held: true, ..rollout }, [1, 1], true, STEP), None);
    }
}
