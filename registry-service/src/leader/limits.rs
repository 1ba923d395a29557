//! One token bucket for the mesh, lent out in parts.
//!
//! A bucket is `burst` slots, each holding at most one token and refilled at `rate / burst`. A busy router borrows
//! slots, with the tokens in them, and spends those without asking. The other slots stay here, and serve single calls.
//! No slot is in two places, so all the parts together admit no more than the whole would.

use std::{collections::HashMap, time::Duration};

use skillway_proto::{
    MeshError, Reason,
    v1::{LimitGrant, LimitReport},
};
use tokio::time::Instant;

/// Below this many calls a second, a round trip for each is cheap, and leaves no token idle in the wrong router.
const BUSY_RATE: f64 = 20.0;

/// The part of the slots that can be lent. The rest serves routers that have just begun to need the limit.
const LENDABLE: f64 = 0.95;

/// A share covers this many times its router's demand, so that a rise in load seldom has to wait for the leader.
const HEADROOM: f64 = 4.0;

/// A router that has been silent this long is taken for dead, and its slots are taken back.
const SILENCE: Duration = Duration::from_secs(3);
const SOON: Duration = Duration::from_millis(250);
const MAX_BUCKETS: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Limits {
    buckets: HashMap<String, Bucket>,
    /// Each router's last sequence number, and when it came.
    routers: HashMap<String, (u64, Instant)>,
    last_sweep: Option<Instant>,
}

struct Bucket {
    rate: f64,
    burst: u32,
    /// The tokens in the slots that are not lent.
    tokens: f64,
    refilled: Instant,
    borrowers: HashMap<String, Borrower>,
}

struct Borrower {
    slots: u32,
    demand: f64,
    heard: Instant,
}

impl Limits {
    pub(super) fn exchange(
        &mut self,
        router: &str,
        sequence: u64,
        reports: &[LimitReport],
        now: Instant,
    ) -> Result<Vec<LimitGrant>, MeshError> {
        if reports.iter().any(|report| {
            !report.rate.is_normal() || report.rate < 0.0 || report.burst == 0 || !report.demand.is_finite()
        }) {
            return Err(MeshError::new(Reason::InvalidRequest, "a limit needs a positive rate and burst"));
        }
        // A request that timed out and arrives late would report slots as given back that its router holds again.
        if self.routers.get(router).is_some_and(|(last, _)| *last >= sequence) {
            return Err(MeshError::new(Reason::InvalidRequest, "a later request has come first"));
        }
        self.routers.insert(router.to_owned(), (sequence, now));
        self.sweep(now);
        let grants = reports.iter().map(|report| {
            if self.buckets.len() >= MAX_BUCKETS && !self.buckets.contains_key(&report.key) {
                return LimitGrant { retry_after_us: SILENCE.as_micros() as u64, ..Default::default() };
            }
            let new = || Bucket {
                rate: report.rate,
                burst: report.burst,
                tokens: report.burst.into(),
                refilled: now,
                borrowers: HashMap::new(),
            };
            self.buckets.entry(report.key.clone()).or_insert_with(new).exchange(router, report, now)
        });
        Ok(grants.collect())
    }

    /// Forgets the buckets that are no different from new ones.
    fn sweep(&mut self, now: Instant) {
        if self.last_sweep.is_some_and(|last| now - last < SILENCE) {
            return;
        }
        self.last_sweep = Some(now);
        self.routers.retain(|_, (_, heard)| now - *heard < 20 * SILENCE);
        self.buckets.retain(|_, bucket| {
            bucket.refill(now);
            !bucket.borrowers.is_empty() || bucket.tokens < bucket.burst.into()
        });
    }
}

impl Bucket {
    /// Negative for a moment under a new leader, or after the burst was lowered.
    fn free_slots(&self) -> f64 {
        f64::from(self.burst) - self.borrowers.values().map(|borrower| f64::from(borrower.slots)).sum::<f64>()
    }

    fn free_rate(&self) -> f64 {
        self.rate * self.free_slots().max(0.0) / f64::from(self.burst)
    }

    fn add_tokens(&mut self, tokens: f64) {
        self.tokens = (self.tokens + tokens).min(self.free_slots()).max(0.0);
    }

    fn refill(&mut self, now: Instant) {
        self.add_tokens((now - self.refilled).as_secs_f64() * self.free_rate());
        self.refilled = now;
        self.borrowers.retain(|_, borrower| now - borrower.heard < SILENCE);
    }

    fn exchange(&mut self, router: &str, report: &LimitReport, now: Instant) -> LimitGrant {
        self.refill(now);
        (self.rate, self.burst) = (report.rate, report.burst);
        let borrower = Borrower { slots: report.held, demand: report.demand, heard: now };
        let lent = self.borrowers.insert(router.to_owned(), borrower).map_or(0, |before| before.slots);
        self.add_tokens(report.returned_tokens.min(lent.saturating_sub(report.held)).into());

        let admitted = report.waiting.min(self.tokens as u32);
        self.tokens -= f64::from(admitted);

        // Slots that the router is told to give up stay its own until it reports that it has.
        let share = self.share_for(report);
        let added = share.saturating_sub(report.held);
        let share_tokens = if added == 0 { 0 } else { (self.tokens * f64::from(added) / self.free_slots()) as u32 };
        self.borrowers.get_mut(router).expect("inserted above").slots += added;
        self.add_tokens(-f64::from(share_tokens));

        let wait = Duration::try_from_secs_f64((1.0 - self.tokens).max(0.0) / self.free_rate()).ok();
        // Lent slots may come back at any time, so the router is not put off for long on their account.
        let wait = wait.unwrap_or(SOON).min(if self.free_slots() < self.burst.into() { SOON } else { Duration::MAX });
        let retry_after_us = if admitted < report.waiting { wait.as_micros() as u64 } else { 0 };
        LimitGrant { share, share_tokens, admitted, retry_after_us }
    }

    fn share_for(&self, report: &LimitReport) -> u32 {
        if report.rate.min(report.demand) < BUSY_RATE {
            return 0;
        }
        let all_demand: f64 = self.borrowers.values().map(|borrower| borrower.demand).sum();
        let lendable = (f64::from(self.burst) * LENDABLE).floor();
        let wanted = (lendable * (report.demand / all_demand).min(HEADROOM * report.demand / self.rate)).floor();
        let (held, spare) = (f64::from(report.held), self.free_slots() - (f64::from(self.burst) - lendable));
        // Every change of share loses a fraction of a token, so a small one is not worth making.
        if (wanted - held).abs() <= held / 20.0 && spare >= 0.0 {
            report.held
        } else {
            wanted.min(held + spare.max(0.0)) as u32
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(rate: f64, burst: u32) -> LimitReport {
        LimitReport { key: "skill".into(), rate, burst, ..Default::default() }
    }

    #[test]
    fn a_slow_limit_admits_exactly_its_burst_whoever_asks() {
        let (mut limits, now) = (Limits::default(), Instant::now());
        let ask = LimitReport { waiting: 4, demand: 1000.0, ..report(0.5, 10) };
        let grants =
            ["a", "b", "c", "d"].map(|router| limits.exchange(router, 1, std::slice::from_ref(&ask), now).unwrap()[0]);
        assert_eq!(grants.map(|grant| (grant.admitted, grant.share)), [(4, 0), (4, 0), (2, 0), (0, 0)]);
        assert_eq!(grants[3].retry_after_us, 2_000_000);
    }

    #[test]
    fn slots_move_to_the_busy_router_only_once_the_other_has_given_them_up() {
        let (mut limits, now) = (Limits::default(), Instant::now());
        let mut sequence = 0;
        let mut sync = |router, held, returned_tokens, demand| {
            sequence += 1;
            let report = LimitReport { held, returned_tokens, demand, ..report(1000.0, 100) };
            let grant = limits.exchange(router, sequence, &[report], now).unwrap()[0];
            (grant.share, grant.share_tokens)
        };
        assert_eq!(sync("a", 0, 0, 5000.0), (95, 95));
        assert_eq!(sync("a", 95, 0, 0.0), (0, 0));
        assert_eq!(sync("b", 0, 0, 5000.0), (0, 0));
        assert_eq!(sync("a", 0, 15, 0.0), (0, 0));
        assert_eq!(sync("b", 0, 0, 5000.0), (95, 19));
    }

    #[test]
    fn a_silent_router_loses_its_slots_and_a_late_request_is_ignored() {
        let (mut limits, now) = (Limits::default(), Instant::now());
        let busy = [LimitReport { demand: 5000.0, ..report(1000.0, 100) }];
        assert_eq!(limits.exchange("a", 2, &busy, now).unwrap()[0].share, 95);
        assert!(limits.exchange("a", 1, &busy, now).is_err());
        assert_eq!(limits.exchange("b", 1, &busy, now + SILENCE).unwrap()[0].share, 95);
    }
}
