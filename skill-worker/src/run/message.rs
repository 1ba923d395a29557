//! The JSON that scripts and the Python host are given about a call, and that they send back.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{json, value::RawValue};
use skillway_sdk::{Context, SkillError, v1::FailureKind};

use super::crash;

pub(super) fn context_json(context: &Context) -> String {
    let left = context.deadline().saturating_duration_since(tokio::time::Instant::now());
    let facts = json!({
        "run_id": context.run_id,
        "attempt": context.attempt,
        "timeout_ms": left.as_millis() as u64,
        "principal": context.principal,
        "user": context.user,
        "user_verified": context.user_verified,
        "conversation": context.conversation,
        "idempotency_key": context.idempotency_key,
        "traceparent": context.traceparent,
        "tracestate": context.tracestate,
        "credentials": context.credentials,
    });
    facts.to_string()
}

/// The results of the skill's dependencies by name, with their digits.
pub(super) fn dependencies_json(context: &Context) -> String {
    let results = context.dependency_results.iter().map(|(name, text)| (name, serde_json::from_str(text).ok()));
    serde_json::to_string(&results.collect::<BTreeMap<_, Option<&RawValue>>>()).expect("the keys are strings")
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Progress {
        done: f64,
        #[serde(default)]
        total: f64,
        #[serde(default)]
        message: String,
    },
    Event(String),
    SideEffect(String),
    Tokens {
        input: u64,
        output: u64,
    },
    Metric {
        name: String,
        value: f64,
    },
    Output(Box<RawValue>),
    Failed(OwnError),
    /// By a validator.
    Rejected(OwnError),
    Crashed(String),
}

/// A skill's considered answer that there is no result.
#[derive(Deserialize)]
pub(super) struct OwnError {
    error: String,
    code: Option<serde_json::Value>,
    fallback: Option<String>,
    #[serde(default)]
    retryable: bool,
}

impl OwnError {
    pub(super) fn into_error(self) -> SkillError {
        let kind = if self.retryable { FailureKind::Retryable } else { FailureKind::SkillError };
        self.of_kind(kind)
    }

    fn of_kind(self, kind: FailureKind) -> SkillError {
        let code = self.code.map(|code| code.as_str().map_or_else(|| code.to_string(), str::to_owned));
        SkillError::of_kind(kind, self.error)
            .with_code(code.unwrap_or_default())
            .with_fallback(self.fallback.unwrap_or_default())
    }
}

impl Message {
    /// Passes a report on, or returns the answer that ends the call.
    pub(super) fn deliver(self, context: &Context) -> Option<Result<String, SkillError>> {
        match self {
            Self::Progress { done, total, message } => context.progress(done, total, message),
            Self::Event(event) => context.emit(event),
            Self::SideEffect(effect) => context.side_effect(effect),
            Self::Tokens { input, output } => context.used_tokens(input, output),
            Self::Metric { name, value } => context.metric(name, value),
            Self::Output(output) => return Some(Ok(Box::<str>::from(output).into())),
            Self::Failed(error) => return Some(Err(error.into_error())),
            Self::Rejected(error) => return Some(Err(error.of_kind(FailureKind::Assertion))),
            Self::Crashed(cause) => return Some(Err(crash(cause))),
        }
        None
    }
}
