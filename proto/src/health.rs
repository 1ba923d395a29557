//! What follows from a version's counts, worked out the same way by the registry and by those who show them.

use std::time::Duration;

use crate::v1::HealthCounts;

/// The last bucket holds everything over about an hour.
const LATENCY_BUCKETS: usize = 64;

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl HealthCounts {
    /// Adds `other` to these counts.
    pub fn add(&mut self, other: &Self) {
        macro_rules! sum {
            ($($field:ident),*) => { $(self.$field = self.$field.saturating_add(other.$field);)* };
        }
        sum!(successes, skill_errors, faults, timeouts, schema_violations, assertion_failures, refusals);
        sum!(assertion_warnings, cache_hits, effects_reported, effects_undeclared, corrected_picks);
        self.latency.resize(self.latency.len().max(other.latency.len()).min(LATENCY_BUCKETS), 0);
        self.latency.iter_mut().zip(&other.latency).for_each(|(own, other)| *own = own.saturating_add(*other));
    }

    /// Counts a call's time.
    pub fn observe(&mut self, latency: Duration) {
        let bucket = (latency.as_micros().clamp(1, u32::MAX.into()) as u64).pow(2).ilog2() as usize;
        if self.latency.len() <= bucket {
            self.latency.resize(bucket + 1, 0);
        }
        self.latency[bucket] += 1;
    }

    /// The calls that were not refused on the caller's account.
    pub fn calls(&self) -> u64 {
        self.successes
            + self.skill_errors
            + self.faults
            + self.timeouts
            + self.schema_violations
            + self.assertion_failures
    }

    /// The fresh results that were checked against the contract.
    pub fn results(&self) -> u64 {
        self.successes.saturating_sub(self.cache_hits) + self.schema_violations + self.assertion_failures
    }

    /// The share of calls that the skill answered, rightly or not.
    pub fn availability(&self) -> Option<f64> {
        share(self.calls() - self.faults - self.timeouts, self.calls())
    }

    /// The share of results that fit the output schema.
    pub fn compliance(&self) -> Option<f64> {
        share(self.results() - self.schema_violations, self.results())
    }

    /// The share of those that also passed every assertion, warnings included.
    pub fn assertion_pass_rate(&self) -> Option<f64> {
        let judged = self.results() - self.schema_violations;
        share(judged.saturating_sub(self.assertion_failures + self.assertion_warnings), judged)
    }

    /// The share of reports of side effects that held only declared ones.
    pub fn side_effect_accuracy(&self) -> Option<f64> {
        share(self.effects_reported.saturating_sub(self.effects_undeclared), self.effects_reported)
    }

    /// The share of calls that the cache answered.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        share(self.cache_hits, self.calls())
    }

    /// The latency that `quantile` of the calls stayed under, to within a fifth.
    pub fn latency_at(&self, quantile: f64) -> Option<Duration> {
        let (wanted, mut seen) = ((self.latency.iter().sum::<u64>() as f64 * quantile).max(1.0), 0);
        let bucket = self.latency.iter().position(|count| {
            seen += count;
            seen as f64 >= wanted
        })?;
        Some(Duration::from_micros(((bucket as f64 + 0.5) / 2.0).exp2() as u64))
    }
}

#[test]
fn latencies_are_found_again_to_within_a_fifth() {
    let mut counts = HealthCounts::default();
    (1..=1000).for_each(|milliseconds| counts.observe(Duration::from_millis(milliseconds)));
    for quantile in [0.1, 0.5, 0.99] {
        assert!((counts.latency_at(quantile).unwrap().as_secs_f64() / quantile - 1.0).abs() < 0.2);
    }
}
