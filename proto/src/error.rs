use std::{
    fmt,
    ops::{Deref, DerefMut},
    time::Duration,
};

use crate::{Reason, v1};

/// A refusal or failure: a stable reason, who is to blame, and whether the handler ran.
///
/// It derefs to the [`v1::Error`] that travels on the wire.
#[derive(Clone, Debug, PartialEq)]
pub struct MeshError(Box<v1::Error>);

impl MeshError {
    /// An error with the code, status, blame and handler state that `reason` implies.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let (code, status, blame, handler) = reason.implies();
        Self::from(v1::Error {
            reason: reason.name().to_owned(),
            message: message.into(),
            code: code as i32,
            status: status.into(),
            blame: blame.into(),
            handler: handler.into(),
            ..Default::default()
        })
    }

    /// Whether the error has this reason.
    pub fn is(&self, reason: Reason) -> bool {
        self.reason == reason.name()
    }

    /// Whether it is certain that the handler never began.
    pub fn never_ran(&self) -> bool {
        self.handler() == v1::Handler::NeverRan
    }

    /// Sets what is known of the handler. A call that may have run no longer counts as rejected.
    pub fn with_handler(mut self, handler: v1::Handler) -> Self {
        self.set_handler(handler);
        if handler != v1::Handler::NeverRan && self.status() == v1::RunStatus::Rejected {
            self.set_status(v1::RunStatus::Failed);
        }
        self
    }

    /// Sets who is to blame.
    pub fn with_blame(mut self, blame: v1::Blame) -> Self {
        self.set_blame(blame);
        self
    }

    /// Says when another try may succeed.
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.retry_after_ms = wait.as_micros().div_ceil(1000).max(1) as u64;
        self
    }
}

impl Deref for MeshError {
    type Target = v1::Error;

    fn deref(&self) -> &v1::Error {
        &self.0
    }
}

impl DerefMut for MeshError {
    fn deref_mut(&mut self) -> &mut v1::Error {
        &mut self.0
    }
}

impl From<v1::Error> for MeshError {
    fn from(error: v1::Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<MeshError> for v1::Error {
    fn from(error: MeshError) -> Self {
        *error.0
    }
}

impl fmt::Display for MeshError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.reason, self.message)
    }
}

impl std::error::Error for MeshError {}
