use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

const FAILURES_TO_EJECT: u32 = 5;
const FIRST_EJECTION: Duration = Duration::from_secs(1);
const LONGEST_EJECTION: Duration = Duration::from_secs(60);

/// Ejects after five failures in a row. Then it lets one call through as a probe after 1, 2, 4 ... 60 seconds.
#[derive(Default)]
pub(crate) struct Breaker {
    /// Spares a healthy worker's calls the lock.
    troubled: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures: u32,
    /// When the next probe is due, and the pause before it.
    ejection: Option<(Instant, Duration)>,
}

impl Breaker {
    pub(crate) fn is_ejected(&self) -> bool {
        self.troubled.load(Ordering::Relaxed) && self.state.lock().ejection.is_some()
    }

    /// Whether a call may go here: it is not ejected, or a probe is due.
    pub(super) fn is_open_to_calls(&self) -> bool {
        !self.troubled.load(Ordering::Relaxed)
            || self.state.lock().ejection.is_none_or(|(due, _)| due <= Instant::now())
    }

    /// A call goes here. If it is the probe, the next one is put off.
    pub(super) fn chosen(&self) {
        if self.troubled.load(Ordering::Relaxed)
            && let Some((due, pause)) = self.state.lock().ejection.as_mut().filter(|(due, _)| *due <= Instant::now())
        {
            *pause = (*pause * 2).min(LONGEST_EJECTION);
            *due = Instant::now() + *pause;
        }
    }

    pub(crate) fn succeeded(&self) {
        if self.troubled.load(Ordering::Relaxed) {
            let mut state = self.state.lock();
            *state = State::default();
            self.troubled.store(false, Ordering::Relaxed);
        }
    }

    /// Returns whether it is now ejected.
    pub(crate) fn failed(&self) -> bool {
        let mut state = self.state.lock();
        self.troubled.store(true, Ordering::Relaxed);
        state.failures = state.failures.saturating_add(1);
        if state.failures >= FAILURES_TO_EJECT {
            state.ejection.get_or_insert((Instant::now() + FIRST_EJECTION, FIRST_EJECTION));
        }
        state.ejection.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn five_failures_in_a_row_eject_until_a_probe_succeeds() {
        let breaker = Breaker::default();
        assert!((0..4).all(|_| !breaker.failed()));
        breaker.succeeded();
        assert!((0..4).all(|_| !breaker.failed()));
        assert!(breaker.failed());
        for seconds in [1, 2, 4, 8, 16, 32, 60, 60] {
            tokio::time::advance(Duration::from_secs(seconds) - Duration::from_millis(1)).await;
            assert!(!breaker.is_open_to_calls());
            tokio::time::advance(Duration::from_millis(1)).await;
            assert!(breaker.is_open_to_calls());
            breaker.chosen();
            breaker.failed();
        }
        breaker.succeeded();
        assert!(breaker.is_open_to_calls() && !breaker.is_ejected());
    }
}
