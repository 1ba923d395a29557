//! Choosing the worker for a call.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{Breaker, Worker};
use crate::catalogue::Form;

/// Added to every latency, so that differences well below it do not count.
const LATENCY_FLOOR_US: f32 = 2000.0;

/// One skill on one worker.
pub(crate) struct Slot {
    pub(crate) worker: Arc<Worker>,
    pub(crate) form: Arc<Form>,
    pub(crate) build: Arc<str>,
    /// Counts timeouts and broken results, which say nothing of the worker's other skills.
    pub(crate) breaker: Breaker,
    running: AtomicU32,
    /// A moving average.
    latency_us: AtomicU32,
}

impl Slot {
    pub(crate) fn new(worker: Arc<Worker>, form: Arc<Form>, build: Arc<str>) -> Self {
        Self {
            worker,
            form,
            build,
            breaker: Breaker::default(),
            running: AtomicU32::new(0),
            latency_us: AtomicU32::new(0),
        }
    }

    pub(crate) fn running(&self) -> u32 {
        self.running.load(Relaxed)
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.breaker.is_open_to_calls() && self.worker.breaker.is_open_to_calls()
    }

    /// The wait to expect. The noise shares calls among workers that are about as good, however light the load.
    fn cost(&self) -> f32 {
        let latency = LATENCY_FLOOR_US + self.latency_us.load(Relaxed) as f32;
        (self.worker.running.load(Relaxed) + 1) as f32 * latency * (1.0 + fastrand::f32())
    }

    pub(crate) fn observe(&self, latency: Duration) {
        let average = (u128::from(self.latency_us.load(Relaxed)) * 3 + latency.as_micros()) / 4;
        self.latency_us.store(average.min(u32::MAX.into()) as u32, Relaxed);
    }

    /// A slow worker that gets no calls is never seen to recover, so its record fades each time it is passed over.
    fn passed_over(&self) {
        let latency = self.latency_us.load(Relaxed);
        self.latency_us.store(latency - latency / 16, Relaxed);
    }
}

/// A place for one call on a slot, given back when dropped.
pub(crate) struct Seat(Arc<Slot>);

impl Seat {
    /// `None` if the slot has `limit` calls already.
    pub(crate) fn take(slot: &Arc<Slot>, limit: u32) -> Option<Self> {
        slot.running.fetch_update(Relaxed, Relaxed, |running| (running < limit).then_some(running + 1)).ok()?;
        slot.worker.running.fetch_add(1, Relaxed);
        slot.breaker.chosen();
        slot.worker.breaker.chosen();
        Some(Self(slot.clone()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
        self.0.worker.running.fetch_sub(1, Relaxed);
    }
}

/// The less loaded of two random slots that fit. If all that fit are ejected, they are tried anyway.
pub(crate) fn pick(slots: &[Arc<Slot>], fits: impl Fn(&Arc<Slot>) -> bool) -> Option<&Arc<Slot>> {
    if let [only] = slots {
        return fits(only).then_some(only);
    }
    pick_of_two(slots, |slot| fits(slot) && slot.is_healthy()).or_else(|| pick_of_two(slots, fits))
}

fn pick_of_two(slots: &[Arc<Slot>], fits: impl Fn(&Arc<Slot>) -> bool) -> Option<&Arc<Slot>> {
    let random = |other: Option<&Arc<Slot>>| {
        let (before, after) = slots.split_at(fastrand::usize(..slots.len().max(1)));
        after.iter().chain(before).find(|slot| fits(slot) && other.is_none_or(|other| !Arc::ptr_eq(other, slot)))
    };
    let first = random(None)?;
    let Some(second) = random(Some(first)) else { return Some(first) };
    let (winner, loser) = if first.cost() <= second.cost() { (first, second) } else { (second, first) };
    loser.passed_over();
    Some(winner)
}
