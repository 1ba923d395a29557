use std::{
    collections::HashMap,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use skillway_proto::v1::{CallContext, Progress, TokenUse};
use skillway_transport::mux::ProgressSink;
use tokio::{sync::Notify, time::Instant};

/// The most state events, and the most side effects, that one call reports. Later ones are dropped.
const MAX_REPORTS: usize = 1024;
const MAX_REPORT_BYTES: usize = 64;

/// What a handler knows about its call, and its way to report on it. Clones share it.
///
/// It derefs to the [`CallContext`], which has the run id, principal, user, conversation, key, trace and credentials.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    call: CallContext,
    deadline: Instant,
    progress: Option<ProgressSink>,
    reports: Mutex<Reports>,
    ended: AtomicBool,
    ending: Notify,
}

/// What a handler has reported.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reports {
    /// State-machine events, in order.
    pub state_events: Vec<String>,
    /// Side effects.
    pub side_effects: Vec<String>,
    /// LLM tokens.
    pub token_use: Option<TokenUse>,
    /// Values of the skill's own metrics.
    pub metrics: HashMap<String, f64>,
}

impl Context {
    /// A context for calling a handler directly, as a test does. With no `timeout_ms` the deadline is in 30 seconds.
    pub fn new(call: CallContext) -> Self {
        Self::with_progress(call, None)
    }

    pub(crate) fn with_progress(call: CallContext, progress: Option<ProgressSink>) -> Self {
        let timeout = Duration::from_millis(if call.timeout_ms == 0 { 30_000 } else { call.timeout_ms.min(1 << 40) });
        let deadline = Instant::now() + timeout;
        Self(Arc::new(Shared {
            call,
            deadline,
            progress,
            reports: Mutex::default(),
            ended: false.into(),
            ending: Notify::new(),
        }))
    }

    /// When the handler's future will be dropped.
    pub fn deadline(&self) -> Instant {
        self.0.deadline
    }

    /// Whether the call has ended: by its result, its deadline or a cancel. Work on other threads should check this.
    pub fn has_ended(&self) -> bool {
        self.0.ended.load(Ordering::Acquire)
    }

    /// Waits until the call has ended. The handler's own future is simply dropped then; this is for tasks that it spawns.
    pub async fn ended(&self) {
        let ending = self.0.ending.notified();
        if !self.has_ended() {
            ending.await;
        }
    }

    pub(crate) fn end(&self) {
        self.0.ended.store(true, Ordering::Release);
        self.0.ending.notify_waiters();
    }

    /// Tells the caller how far the call has come. A `total` of 0 means that it is unknown.
    pub fn progress(&self, done: f64, total: f64, message: impl Into<String>) {
        if let Some(sink) = &self.0.progress {
            sink.report(Progress { done, total, message: message.into() });
        }
    }

    /// Reports an event of the skill's state machine.
    pub fn emit(&self, event: impl Into<String>) {
        record(&mut self.0.reports.lock().state_events, event.into());
    }

    /// Reports a side effect that the call has had, such as `write:orders`.
    pub fn side_effect(&self, effect: impl Into<String>) {
        let (effect, effects) = (effect.into(), &mut self.0.reports.lock().side_effects);
        if !effects.contains(&effect) {
            record(effects, effect);
        }
    }

    /// Adds to the LLM tokens that the call has spent.
    pub fn used_tokens(&self, input: u64, output: u64) {
        let mut reports = self.0.reports.lock();
        let total = reports.token_use.get_or_insert_default();
        *total = TokenUse { input: total.input.saturating_add(input), output: total.output.saturating_add(output) };
    }

    /// Sets this call's value for a metric that the contract's `observability` declares.
    pub fn metric(&self, name: impl Into<String>, value: f64) {
        let (name, metrics) = (name.into(), &mut self.0.reports.lock().metrics);
        if name.len() <= MAX_REPORT_BYTES && (metrics.len() < MAX_REPORTS || metrics.contains_key(&name)) {
            metrics.insert(name, value);
        }
    }

    /// What has been reported so far.
    pub fn reports(&self) -> Reports {
        self.0.reports.lock().clone()
    }
}

fn record(reports: &mut Vec<String>, mut report: String) {
    if reports.len() < MAX_REPORTS {
        report.truncate(report.floor_char_boundary(MAX_REPORT_BYTES));
        reports.push(report);
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new(CallContext::default())
    }
}

impl Deref for Context {
    type Target = CallContext;

    fn deref(&self) -> &CallContext {
        &self.0.call
    }
}
