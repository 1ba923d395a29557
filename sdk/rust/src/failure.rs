use std::fmt;

use skillway_proto::v1::{Failure, FailureKind};

/// Why a handler gives no result.
///
/// Any other error becomes one through `?`, and counts as unexpected: its text goes to the log, and the caller gets
/// only the run id.
#[derive(Clone, Debug, PartialEq)]
pub struct SkillError(pub(crate) Failure);

impl SkillError {
    /// The skill's considered answer, such as "order not found". The caller reads it, and it is never retried.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of_kind(FailureKind::SkillError, message)
    }

    /// A passing fault. The router tries again if the skill is idempotent.
    pub fn retryable(message: impl Into<String>) -> Self {
        Self::of_kind(FailureKind::Retryable, message)
    }

    /// A failure of any kind, for a worker that runs other people's code.
    pub fn of_kind(kind: FailureKind, message: impl Into<String>) -> Self {
        Self(Failure { kind: kind.into(), message: message.into(), ..Default::default() })
    }

    /// Adds a code that programs can decide on.
    pub fn with_code(mut self, code: impl Into<String>) -> Self {
        self.0.code = code.into();
        self
    }

    /// Adds a message that is fit to show to the end user.
    pub fn with_fallback(mut self, message: impl Into<String>) -> Self {
        self.0.fallback_message = message.into();
        self
    }

    /// The failure as it travels.
    pub fn failure(&self) -> &Failure {
        &self.0
    }
}

impl<E: std::error::Error> From<E> for SkillError {
    fn from(error: E) -> Self {
        Self::of_kind(FailureKind::Crash, error.to_string())
    }
}

impl fmt::Display for SkillError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}
