//! This router's side of one token bucket.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use skillway_contract::Rate;
use skillway_proto::v1::{LimitGrant, LimitReport};
use tokio::{sync::oneshot, time::Instant};

use super::{Limits, share::Share};
use crate::sync::SYNC_INTERVAL;

/// How long a call waits for the leader before it is decided as if the router were cut off.
const LEADER_PATIENCE: Duration = Duration::from_secs(1);

/// After the leader has refused, a router with a share does not ask again for at least this long.
const ASKING_PAUSE: Duration = Duration::from_millis(5);

/// A token, or how long until there is one.
type Verdict = Result<(), Duration>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Spec {
    per_second: f64,
    burst: u32,
}

impl Spec {
    pub(super) fn new(rate: Rate, burst: Option<u32>) -> Self {
        Self { per_second: rate.per_second(), burst: burst.unwrap_or(rate.count) }
    }

    fn share(self, slots: u32, tokens: u32) -> Option<Share> {
        Share::new(slots, tokens, self.per_second * f64::from(slots) / f64::from(self.burst))
    }
}

pub(crate) struct Bucket {
    pub(crate) key: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spec: Spec,
    share: Option<Share>,
    /// The slots that the leader counts as this router's: also those given up that it has yet to be told of.
    owed: u32,
    /// An equal part of the limit, for when no leader answers, and when it will be full again if left alone.
    equal_part: Option<(Share, Instant)>,
    returned_tokens: u32,
    /// The calls since the last regular report, and the demand that it gave.
    calls: u64,
    demand: f64,
    waiting: Vec<oneshot::Sender<Verdict>>,
    refused_until: Option<Instant>,
    /// Whether the task that talks to the leader has this bucket on its list.
    reported: bool,
}

/// A report on its way to the leader, with the calls that wait for the answer. Dropping it cuts them off.
pub(crate) struct Exchange {
    pub(crate) report: LimitReport,
    bucket: Arc<Bucket>,
    waiting: Vec<oneshot::Sender<Verdict>>,
}

impl Bucket {
    pub(super) fn new(key: String) -> Arc<Self> {
        Arc::new(Self { key, state: Mutex::default() })
    }

    pub(super) async fn take(self: &Arc<Self>, limits: &Limits, spec: Spec) -> Verdict {
        let answer = match self.decide_or_queue(limits, spec) {
            Ok(verdict) => return verdict,
            Err(answer) => Box::pin(tokio::time::timeout(LEADER_PATIENCE, answer)).await,
        };
        answer.ok().and_then(Result::ok).unwrap_or_else(|| self.state.lock().take_alone(limits))
    }

    fn decide_or_queue(self: &Arc<Self>, limits: &Limits, spec: Spec) -> Result<Verdict, oneshot::Receiver<Verdict>> {
        let mut state = self.state.lock();
        state.follow(spec);
        state.calls += 1;
        if !std::mem::replace(&mut state.reported, true) {
            let _ = limits.attention.send(self.clone());
        }
        if limits.is_cut_off() {
            return Ok(state.take_alone(limits));
        }
        let own_wait = match state.share.as_ref().map(Share::take) {
            Some(Ok(())) => return Ok(Ok(())),
            refused => refused.and_then(Result::err).unwrap_or(Duration::MAX),
        };
        if let Some(wait) = state.leader_wait() {
            return Ok(Err(wait.min(own_wait)));
        }
        if state.waiting.is_empty() {
            let _ = limits.attention.send(self.clone());
        }
        let (verdict, answer) = oneshot::channel();
        state.waiting.push(verdict);
        Err(answer)
    }

    /// How long it is certain that there will be no token.
    pub(super) fn known_wait(&self) -> Option<Duration> {
        let state = self.state.lock();
        state.leader_wait().filter(|_| state.share.is_none())
    }

    pub(super) fn is_idle(&self) -> bool {
        let state = self.state.lock();
        !state.reported && state.equal_part.as_ref().is_none_or(|(_, full_at)| *full_at <= Instant::now())
    }

    /// A report for the calls that are waiting, if any are.
    pub(crate) fn urgent_exchange(self: &Arc<Self>) -> Option<Exchange> {
        let mut state = self.state.lock();
        let demand = state.demand.max(state.calls as f64 / SYNC_INTERVAL.as_secs_f64());
        (!state.waiting.is_empty()).then(|| state.exchange(self, demand))
    }

    /// The regular report, `elapsed` after the last. `None` takes the bucket off the list until its next call.
    pub(crate) fn regular_exchange(self: &Arc<Self>, elapsed: Duration) -> Option<Exchange> {
        let mut state = self.state.lock();
        let was_in_demand = state.demand > 0.0;
        state.demand = std::mem::take(&mut state.calls) as f64 / elapsed.as_secs_f64();
        state.reported = was_in_demand || state.demand > 0.0 || state.owed > 0 || !state.waiting.is_empty();
        let demand = state.demand;
        state.reported.then(|| state.exchange(self, demand))
    }
}

impl State {
    /// Takes on a changed limit. A share keeps its tokens, so a change is no way to get more.
    fn follow(&mut self, spec: Spec) {
        if self.spec != spec {
            (self.spec, self.refused_until, self.equal_part) = (spec, None, None);
            self.resize(self.held().min(spec.burst), 0);
        }
    }

    fn held(&self) -> u32 {
        self.share.as_ref().map_or(0, |share| share.slots)
    }

    fn resize(&mut self, slots: u32, added_tokens: u32) {
        let tokens = self.share.take().map_or(0, Share::into_tokens).saturating_add(added_tokens);
        self.returned_tokens = self.returned_tokens.saturating_add(tokens.saturating_sub(slots));
        self.share = self.spec.share(slots, tokens);
    }

    fn leader_wait(&self) -> Option<Duration> {
        self.refused_until?.checked_duration_since(Instant::now())
    }

    /// With no leader: the last share, or an equal part of the limit if that is more.
    fn take_alone(&mut self, limits: &Limits) -> Verdict {
        let (spec, routers) = (self.spec, limits.routers.load(Ordering::Relaxed));
        if let Some(share) =
            self.share.as_ref().filter(|share| u64::from(share.slots) * u64::from(routers) >= spec.burst.into())
        {
            return share.take();
        }
        // The leader has said that the bucket is empty until then, and losing the leader does not fill it.
        let known_empty = self.leader_wait().is_some();
        let (part, full_at) = self.equal_part.get_or_insert_with(|| {
            let slots = (spec.burst / routers).max(1);
            let part = Share::new(slots, if known_empty { 0 } else { slots }, spec.per_second / f64::from(routers));
            (part.expect("at least one slot"), Instant::now())
        });
        let fill_seconds = f64::from(part.slots) * f64::from(routers) / spec.per_second;
        *full_at = Instant::now() + Duration::from_secs_f64(fill_seconds.min(1e9));
        part.take()
    }

    fn exchange(&mut self, bucket: &Arc<Bucket>, demand: f64) -> Exchange {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|call| !call.is_closed());
        let report = LimitReport {
            key: bucket.key.clone(),
            rate: self.spec.per_second,
            burst: self.spec.burst,
            held: self.held(),
            returned_tokens: std::mem::take(&mut self.returned_tokens),
            demand,
            waiting: waiting.len() as u32,
        };
        Exchange { report, bucket: bucket.clone(), waiting }
    }
}

impl Exchange {
    pub(crate) fn settle(self, grant: LimitGrant) {
        let mut state = self.bucket.state.lock();
        state.owed = grant.share.max(self.report.held);
        if grant.share != state.held() {
            state.resize(grant.share, grant.share_tokens);
        }
        let wait = Duration::from_micros(grant.retry_after_us);
        if grant.admitted < self.report.waiting {
            let pause = if state.share.is_some() { wait.max(ASKING_PAUSE) } else { wait };
            state.refused_until = Some(Instant::now() + pause);
        }
        for (index, call) in self.waiting.into_iter().enumerate() {
            let own_token =
                || state.share.as_ref().map_or(Err(wait), |share| share.take().map_err(|own| own.min(wait)));
            let _ = call.send(if index < grant.admitted as usize { Ok(()) } else { own_token() });
        }
    }
}
