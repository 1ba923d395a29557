//! What is kept of one run. It is made for every call, so it holds handles and numbers, and text only where it must.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use skillway_contract::LogLevel;
use skillway_proto::{
    Reason,
    v1::{HealthCounts, RunRecord, RunStatus},
};
use skillway_transport::{auth::Principal, trace::TraceParent};

use crate::{catalogue::Form, run_id::RunId};

/// The reason in the record of a call whose caller went away.
pub(crate) const CANCELLED: &str = "CANCELLED";

/// What the attempts of a run have shown.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    /// The worker of the last attempt, when that began, and how long it took.
    pub(crate) worker: Option<(String, tokio::time::Instant, Duration)>,
    pub(crate) attempts: u32,
    /// The build that answered.
    pub(crate) build: Option<Arc<str>>,
    pub(crate) reported_effects: bool,
    pub(crate) undeclared_effects: bool,
    pub(crate) failed_warning: bool,
    /// Reported by the handler, or else declared by the contract.
    pub(crate) tokens: u64,
    /// The handler's values for the metrics that its contract declares.
    pub(crate) metrics: Vec<(String, f64)>,
    pub(crate) notes: Vec<String>,
}

/// A run's place in a trace.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    /// The trace, the router's own span, and whether it is exported.
    pub(crate) own: TraceParent,
    /// The caller's, if it sent one.
    pub(crate) parent: Option<TraceParent>,
}

impl Span {
    /// The span around an attempt, which is the parent of the handler's own.
    pub(crate) fn of_attempt(&self) -> TraceParent {
        TraceParent { span_id: self.own.span_id.wrapping_add(1).max(1), ..self.own }
    }

    /// What the next hop is told: `child` if it is exported, or else what the caller sent, so that no parent is missing.
    pub(crate) fn handed_on(&self, child: TraceParent) -> TraceParent {
        self.parent.filter(|_| !self.own.sampled).unwrap_or(child)
    }
}

#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) run_id: RunId,
    /// The form that the call was for; failing that, the name that it asked for.
    pub(crate) subject: Result<Arc<Form>, String>,
    pub(crate) principal: Arc<Principal>,
    pub(crate) user: String,
    pub(crate) conversation: String,
    pub(crate) span: Span,
    pub(crate) started: tokio::time::Instant,
    pub(crate) duration: Duration,
    pub(crate) status: RunStatus,
    pub(crate) reason: String,
    pub(crate) input_hash: u128,
    pub(crate) output_hash: Option<u128>,
    pub(crate) cached: bool,
    pub(crate) fallback: bool,
    pub(crate) findings: Findings,
    /// The redacted arguments and result, where the operator asks for them.
    pub(crate) captured: Option<Box<(String, String)>>,
}

impl Record {
    pub(crate) fn form(&self) -> Option<&Arc<Form>> {
        self.subject.as_ref().ok()
    }

    pub(crate) fn skill(&self) -> &str {
        self.subject.as_ref().map_or_else(String::as_str, |form| &form.contract.name)
    }

    pub(crate) fn version(&self) -> &str {
        self.form().map_or("", |form| &form.version)
    }

    /// The wall-clock time of an instant in the past.
    pub(crate) fn wall_time(instant: tokio::time::Instant) -> SystemTime {
        SystemTime::now() - instant.elapsed()
    }

    fn is(&self, reason: Reason) -> bool {
        self.reason == reason.name()
    }

    /// Whether it ended on the caller's or an operator's account, which says nothing of the skill's health.
    pub(crate) fn is_refusal(&self) -> bool {
        let lacks_worker = self.is(Reason::NoWorker) || self.is(Reason::Overloaded);
        (self.status == RunStatus::Rejected && !lacks_worker) || self.reason == CANCELLED
    }

    pub(crate) fn level(&self) -> LogLevel {
        match self.status {
            RunStatus::Success if self.findings.notes.is_empty() => LogLevel::Info,
            RunStatus::Success => LogLevel::Warn,
            _ if self.is_refusal() || self.is(Reason::SkillError) => LogLevel::Warn,
            _ => LogLevel::Error,
        }
    }

    /// Whether it is serious enough for the logs: by its contract's `log_level`, or else by `default`.
    pub(crate) fn is_logged(&self, default: LogLevel) -> bool {
        self.level() >= self.form().and_then(|form| form.contract.observability.as_ref()?.log_level).unwrap_or(default)
    }

    pub(super) fn count_in(&self, counts: &mut HealthCounts) {
        *match self.status {
            RunStatus::Success => &mut counts.successes,
            _ if self.is_refusal() => return counts.refusals += 1,
            RunStatus::Timeout => &mut counts.timeouts,
            RunStatus::SchemaViolation => &mut counts.schema_violations,
            _ if self.is(Reason::SkillError) => &mut counts.skill_errors,
            _ if self.is(Reason::AssertionFailed) || self.is(Reason::StateViolation) => &mut counts.assertion_failures,
            _ => &mut counts.faults,
        } += 1;
        counts.cache_hits += u64::from(self.cached);
        counts.assertion_warnings += u64::from(self.findings.failed_warning && !self.cached);
        counts.effects_reported += u64::from(self.findings.reported_effects);
        counts.effects_undeclared += u64::from(self.findings.undeclared_effects);
        counts.observe(self.duration);
    }

    pub(crate) fn to_wire(&self) -> RunRecord {
        let (worker, worker_time) =
            self.findings.worker.as_ref().map(|(id, _, time)| (id.clone(), *time)).unwrap_or_default();
        let (arguments_json, output_json) = self.captured.as_deref().cloned().unwrap_or_default();
        RunRecord {
            run_id: self.run_id.to_string(),
            skill: self.skill().to_owned(),
            version: self.version().to_owned(),
            fingerprint: self.form().map(|form| form.fingerprint.clone()).unwrap_or_default(),
            group: self.run_id.group().to_owned(),
            caller: self.principal.name.clone(),
            user: self.user.clone(),
            conversation: self.conversation.clone(),
            worker,
            started_at_us: Self::wall_time(self.started).duration_since(UNIX_EPOCH).unwrap_or_default().as_micros()
                as u64,
            duration_us: self.duration.as_micros() as u64,
            worker_us: worker_time.as_micros() as u64,
            attempts: self.findings.attempts,
            status: self.status.label(),
            reason: self.reason.clone(),
            input_hash: format!("{:032x}", self.input_hash),
            output_hash: self.output_hash.map(|hash| format!("{hash:032x}")).unwrap_or_default(),
            cached: self.cached,
            fallback: self.fallback,
            notes: self.findings.notes.clone(),
            trace_id: format!("{:032x}", self.span.own.trace_id),
            arguments_json,
            output_json,
            tokens: self.findings.tokens,
        }
    }
}
