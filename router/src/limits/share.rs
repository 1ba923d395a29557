use std::{num::NonZeroU32, time::Duration};

use governor::{
    Quota, RateLimiter,
    clock::{Clock, DefaultClock},
    middleware::StateInformationMiddleware,
    state::{InMemoryState, NotKeyed},
};

/// governor counts nanoseconds in 64 bits, so a bucket must fill in less than a few centuries.
const LONGEST_FILL_NS: f64 = 1e18;

/// A part of a bucket that this router spends by itself.
pub(super) struct Share {
    pub(super) slots: u32,
    limiter: RateLimiter<NotKeyed, InMemoryState, DefaultClock, StateInformationMiddleware>,
}

impl Share {
    /// `None` for no slots.
    pub(super) fn new(slots: u32, tokens: u32, per_second: f64) -> Option<Self> {
        let period_ns = (1e9 / per_second).ceil().clamp(1.0, LONGEST_FILL_NS);
        let capacity = NonZeroU32::new(slots.min((LONGEST_FILL_NS / period_ns) as u32))?;
        let quota = Quota::with_period(Duration::from_nanos(period_ns as u64))?.allow_burst(capacity);
        let limiter = RateLimiter::direct(quota).with_middleware();
        // A new limiter is full.
        if let Some(missing) = NonZeroU32::new(capacity.get().saturating_sub(tokens)) {
            let _ = limiter.check_n(missing);
        }
        Some(Self { slots, limiter })
    }

    /// Takes a token, or tells how long until there is one.
    pub(super) fn take(&self) -> Result<(), Duration> {
        self.limiter.check().map(drop).map_err(|refusal| refusal.wait_time_from(self.limiter.clock().now()))
    }

    /// The whole tokens that were left.
    pub(super) fn into_tokens(self) -> u32 {
        self.limiter.check().map_or(0, |state| state.remaining_burst_capacity() + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_holds_exactly_the_tokens_that_it_was_given() {
        for tokens in [0, 1, 7, 10] {
            let share = || Share::new(10, tokens, 1e-3).unwrap();
            assert_eq!(share().into_tokens(), tokens);
            let share = share();
            assert_eq!((0..20).filter(|_| share.take().is_ok()).count() as u32, tokens);
        }
    }

    #[test]
    fn the_slowest_and_largest_limit_does_not_overflow() {
        assert!(Share::new(u32::MAX, u32::MAX, 1e-8).unwrap().take().is_ok());
    }
}
