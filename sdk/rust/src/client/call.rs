use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use skillway_proto::{
    MeshError, Reason,
    v1::{Blame, Handler, InvokeRequest, InvokeResponse, Progress},
};
use skillway_transport::mux::ProgressSink;

/// A call, with all that can be set on it.
#[derive(Clone)]
pub struct Call {
    pub(super) request: InvokeRequest,
    pub(super) progress: Option<ProgressSink>,
    pub(super) approval_wait: Option<Duration>,
}

impl Call {
    /// A call with typed arguments.
    pub fn new(skill: impl Into<String>, arguments: &impl Serialize) -> Result<Self, MeshError> {
        let unwritable =
            |error| MeshError::new(Reason::InvalidArguments, format!("the arguments are not JSON: {error}"));
        Ok(Self::json(skill, serde_json::to_string(arguments).map_err(unwritable)?))
    }

    /// A call whose arguments are JSON text, which is sent as it is.
    pub fn json(skill: impl Into<String>, arguments_json: impl Into<String>) -> Self {
        InvokeRequest { skill: skill.into(), arguments_json: arguments_json.into(), ..Default::default() }.into()
    }

    fn set(mut self, change: impl FnOnce(&mut InvokeRequest)) -> Self {
        change(&mut self.request);
        self
    }

    /// Names the end user that the call is for.
    pub fn user(self, user: impl Into<String>) -> Self {
        self.set(|request| request.user = user.into())
    }

    /// Proves who the end user is. Only the scopes that both the caller and the user hold then count.
    pub fn user_token(self, jwt: impl Into<String>) -> Self {
        self.set(|request| request.user_token = jwt.into())
    }

    /// Names the conversation that the call is part of.
    pub fn conversation(self, conversation: impl Into<String>) -> Self {
        self.set(|request| request.conversation = conversation.into())
    }

    /// Makes the call run once however often it is sent, which also lets the client send it again when a router is lost.
    pub fn key(self, key: impl Into<String>) -> Self {
        self.set(|request| request.idempotency_key = key.into())
    }

    /// Spends the approval that an earlier try was told to get.
    pub fn approval(self, id: impl Into<String>) -> Self {
        self.set(|request| request.approval_id = id.into())
    }

    /// Sets the deadline for all attempts together.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|request| request.timeout_ms = timeout.as_millis().clamp(1, 1 << 40) as u64)
    }

    /// Sends a secret, which the handler gets if its contract lists the name.
    pub fn credential(self, name: impl Into<String>, secret: impl Into<String>) -> Self {
        self.set(|request| drop(request.credentials.insert(name.into(), secret.into())))
    }

    /// States a fact about the user that variants can decide on.
    pub fn label(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.set(|request| drop(request.labels.insert(name.into(), value.into())))
    }

    /// Makes the call part of a W3C trace.
    pub fn trace(self, traceparent: impl Into<String>, tracestate: impl Into<String>) -> Self {
        self.set(|request| (request.traceparent, request.tracestate) = (traceparent.into(), tracestate.into()))
    }

    /// Calls `report`, which must not block, with the handler's progress.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Some(ProgressSink::new(report)), ..self }
    }

    /// If the call needs an approval, waits up to `wait` for the decision and then makes it.
    pub fn wait_for_approval(self, wait: Duration) -> Self {
        Self { approval_wait: Some(wait), ..self }
    }
}

impl From<InvokeRequest> for Call {
    fn from(request: InvokeRequest) -> Self {
        Self { request, progress: None, approval_wait: None }
    }
}

/// A skill's result. It derefs to the [`InvokeResponse`], which has the JSON text, the run id and the attempts.
#[derive(Clone, Debug)]
pub struct Answer(pub(super) InvokeResponse);

impl Answer {
    /// Reads the result as a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> Result<T, MeshError> {
        serde_json::from_str(&self.output_json).map_err(|error| {
            let mut error =
                MeshError::new(Reason::SchemaViolation, format!("the result does not fit the type: {error}"));
            error.run_id.clone_from(&self.run_id);
            error.with_blame(Blame::Caller).with_handler(Handler::Ran)
        })
    }
}

impl std::ops::Deref for Answer {
    type Target = InvokeResponse;

    fn deref(&self) -> &InvokeResponse {
        &self.0
    }
}
