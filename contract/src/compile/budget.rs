//! The processor time and the stack that the checks of one text may take.
//!
//! The validator and the regex engine cannot be told to stop, but they read the text through our code. That counts
//! their steps here, and unwinds out of them once the time is up. An ordinary call ends before any clock is read.

use std::{
    cell::Cell,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};

const BASE_TIME: Duration = Duration::from_millis(100);
const TIME_PER_MIB: Duration = Duration::from_secs(1);

/// A step is a visit to one value, or a pass over this many bytes.
const BYTES_PER_STEP: usize = 64;
const STEPS_BETWEEN_LOOKS: usize = 512;
/// The thread's clock, which a busy machine does not run down, takes a system call to read.
const TIME_BETWEEN_READINGS: Duration = Duration::from_millis(5);

/// What the checks may need besides their recursion.
const BASE_STACK_BYTES: usize = 256 << 10;
/// What the passes that a recursive schema has begun may take together.
const PASSES_STACK_BYTES: usize = 1 << 20;

/// Why the checks were stopped.
#[derive(Clone, Copy, Debug)]
pub(super) enum Overrun {
    Time,
    Stack,
}

impl fmt::Display for Overrun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => write!(
                formatter,
                "more processor time than the limit of {BASE_TIME:?} and {TIME_PER_MIB:?} for each MiB"
            ),
            Self::Stack => write!(
                formatter,
                "more stack than the limit of {} MiB for a recursive schema",
                PASSES_STACK_BYTES >> 20
            ),
        }
    }
}

#[derive(Clone, Copy)]
struct Clock {
    text_bytes: usize,
    next_reading: Option<Instant>,
    first_reading: Option<Duration>,
}

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static CLOCK: Cell<Option<Clock>> = const { Cell::new(None) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
    static ERRORS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Runs the checks of a text of this size.
pub(super) fn within<T>(text_bytes: usize, checks: impl FnOnce() -> T) -> Result<T, Overrun> {
    STEPS_LEFT.set(STEPS_BETWEEN_LOOKS);
    CLOCK.set(Some(Clock { text_bytes, next_reading: None, first_reading: None }));
    catching(checks, || CLOCK.set(None))
}

/// Runs a part of the checks that is also stopped when it has built `errors` errors.
pub(super) fn with_errors<T>(errors: usize, part: impl FnOnce() -> T) -> Result<T, Overrun> {
    ERRORS_LEFT.set(errors);
    catching(part, || ERRORS_LEFT.set(usize::MAX))
}

fn catching<T>(work: impl FnOnce() -> T, reset: impl FnOnce()) -> Result<T, Overrun> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    reset();
    outcome.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Runs work whose recursion takes up to `bytes`: on this stack if it has the room, or else on a new one.
pub(super) fn with_stack<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(BASE_STACK_BYTES + bytes, BASE_STACK_BYTES + bytes, work)
}

/// Runs a validation, in which one pass through the schema takes up to `bytes` of stack.
pub(super) fn with_passes<T>(bytes: usize, validation: impl FnOnce() -> T) -> T {
    with_stack(PASSES_STACK_BYTES + bytes, || {
        STACK_START.set(stack_position());
        validation()
    })
}

/// Stops a validation that has no room for another pass.
#[inline]
pub(super) fn begin_pass() {
    if STACK_START.get().abs_diff(stack_position()) > PASSES_STACK_BYTES {
        resume_unwind(Box::new(Overrun::Stack));
    }
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(&marker).addr()
}

/// Stops the checks. Unlike a panic, this prints nothing.
pub(super) fn stop() -> ! {
    resume_unwind(Box::new(Overrun::Time))
}

#[inline]
pub(super) fn spend(steps: usize) {
    match STEPS_LEFT.get().checked_sub(steps) {
        Some(left) => STEPS_LEFT.set(left),
        None => look(),
    }
}

#[inline]
pub(super) fn spend_on(text: &str) {
    spend(1 + text.len() / BYTES_PER_STEP);
}

pub(super) fn count_error() {
    ERRORS_LEFT.set(ERRORS_LEFT.get().checked_sub(1).unwrap_or_else(|| stop()));
}

/// Stops the checks if their time is up.
#[cold]
pub(super) fn look() {
    STEPS_LEFT.set(STEPS_BETWEEN_LOOKS);
    let (Some(mut clock), now) = (CLOCK.get(), Instant::now()) else { return };
    if now >= *clock.next_reading.get_or_insert(now + TIME_BETWEEN_READINGS) {
        let reading = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let allowed = BASE_TIME + TIME_PER_MIB.mul_f64(clock.text_bytes as f64 / f64::from(1 << 20));
        if reading > *clock.first_reading.get_or_insert(reading) + allowed {
            stop();
        }
        clock.next_reading = Some(now + TIME_BETWEEN_READINGS);
    }
    CLOCK.set(Some(clock));
}
