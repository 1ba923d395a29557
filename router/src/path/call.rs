//! A call, as the stages see it.

use std::{sync::Arc, time::Duration};

use skillway_contract::{Contract, Digest, ExpressionContext};
use skillway_proto::{MeshError, Reason, v1::InvokeRequest};
use skillway_transport::{
    mux::ProgressSink,
    trace::{MAX_TRACESTATE_BYTES, TraceParent},
};
use tokio::time::Instant;

use super::{CallPath, Load, Outcome};
use crate::{
    caller::{Caller, Envelope},
    catalogue::{Prepared, Skill},
    mesh::Mesh,
};

const MAX_NAME_BYTES: usize = 256;
const MAX_CREDENTIALS_BYTES: usize = 64 << 10;

/// A call as a front hands it over.
pub(crate) struct Call {
    request: InvokeRequest,
    envelope: Arc<Envelope>,
    pub(super) deadline: Option<Instant>,
    progress: Option<ProgressSink>,
}

impl Call {
    /// `front_timeout` is the deadline of the front's own protocol; the earlier of the two applies.
    pub(crate) fn new(
        request: InvokeRequest,
        envelope: Arc<Envelope>,
        front_timeout: Option<Duration>,
        progress: Option<ProgressSink>,
    ) -> Self {
        let own_timeout = (request.timeout_ms > 0).then(|| Duration::from_millis(request.timeout_ms.min(1 << 40)));
        let deadline = own_timeout.into_iter().chain(front_timeout).min().map(|timeout| Instant::now() + timeout);
        Self { request, envelope, deadline, progress }
    }
}

/// An authenticated call that is within the limits.
pub(super) struct Origin {
    /// Its `user` is the verified one if there is one, and its arguments are not empty.
    pub(super) request: InvokeRequest,
    pub(super) caller: Caller,
    pub(super) trace: TraceParent,
    pub(super) deadline: Option<Instant>,
    pub(super) progress: Option<ProgressSink>,
    load: Load,
}

impl Origin {
    pub(super) async fn authenticate(path: &CallPath, call: Call) -> Result<Self, MeshError> {
        let Call { mut request, envelope, deadline, progress } = call;
        let user_token = if request.user_token.is_empty() { &envelope.user_token } else { &request.user_token };
        let caller = Caller::authenticate(&path.mesh, envelope.token.as_deref(), user_token).await?;
        check_sizes(&path.mesh, &request)?;
        let load = Load::take(path, request.arguments_json.len())?;
        request.user = caller.user_name(request.user)?;
        if request.arguments_json.is_empty() {
            request.arguments_json.push_str("{}");
        }
        if request.traceparent.is_empty() && !envelope.traceparent.is_empty() {
            (request.traceparent, request.tracestate) = (envelope.traceparent.clone(), envelope.tracestate.clone());
        }
        let given = TraceParent::parse(&request.traceparent);
        if given.is_none() || request.tracestate.len() > MAX_TRACESTATE_BYTES {
            request.tracestate.clear();
        }
        Ok(Self { request, caller, trace: given.unwrap_or_else(TraceParent::fresh), deadline, progress, load })
    }

    pub(super) fn path(&self) -> &CallPath {
        &self.load.0
    }

    pub(super) fn mesh(&self) -> &Mesh {
        &self.path().mesh
    }

    pub(super) fn expression_context(&self) -> ExpressionContext<'_> {
        ExpressionContext {
            principal: &self.caller.principal.name,
            user: &self.request.user,
            user_verified: self.caller.user.is_some(),
            conversation: &self.request.conversation,
        }
    }

    /// Starts a digest of something that belongs to this caller and user. A user who is merely claimed is not the
    /// verified user of the same name.
    pub(super) fn identity(&self) -> Digest {
        Digest::default()
            .field(&self.caller.principal.name)
            .field(&self.request.user)
            .field([u8::from(self.caller.user.is_some())])
    }
}

fn check_sizes(mesh: &Mesh, request: &InvokeRequest) -> Result<(), MeshError> {
    if request.arguments_json.len() > mesh.options.max_payload_bytes {
        return Err(mesh.too_large("the arguments are"));
    }
    let credentials_bytes = request.credentials.iter().map(|(name, secret)| name.len() + secret.len()).sum();
    let sizes = [
        ("user", request.user.len(), MAX_NAME_BYTES),
        ("conversation", request.conversation.len(), MAX_NAME_BYTES),
        ("idempotency_key", request.idempotency_key.len(), MAX_NAME_BYTES),
        ("approval_id", request.approval_id.len(), MAX_NAME_BYTES),
        ("credentials", credentials_bytes, MAX_CREDENTIALS_BYTES),
    ];
    match sizes.into_iter().find(|(_, bytes, limit)| bytes > limit) {
        Some((field, _, limit)) => {
            Err(MeshError::new(Reason::TooLarge, format!("`{field}` holds {limit} bytes at most")))
        }
        None => Ok(()),
    }
}

/// A call whose arguments have passed the checks of one form of its skill.
pub(super) struct Run {
    pub(super) origin: Arc<Origin>,
    pub(super) skill: Arc<Skill>,
    pub(super) prepared: Arc<Prepared>,
    /// The arguments, if aliases or defaults have changed them.
    pub(super) rewritten: Option<Arc<str>>,
    /// `None` for a run that outlives its caller, or that other callers share.
    pub(super) deadline: Option<Instant>,
}

impl Run {
    pub(super) fn contract(&self) -> &Contract {
        &self.skill.form.contract
    }

    /// The arguments as the handler gets them.
    pub(super) fn arguments(&self) -> &str {
        self.rewritten.as_deref().unwrap_or(&self.origin.request.arguments_json)
    }

    /// The credentials that the contract lists and the caller sent.
    pub(super) fn credentials(&self) -> impl Iterator<Item = (&String, &String)> {
        self.contract().credentials.iter().filter_map(|name| self.origin.request.credentials.get_key_value(name))
    }

    pub(super) async fn take_token(&self) -> Result<(), MeshError> {
        let Some(buckets) = &self.prepared.limits else { return Ok(()) };
        self.origin.mesh().limits.admit(buckets, self.contract(), &self.origin.caller.principal.name).await
    }

    /// The same run, freed from its caller's deadline.
    pub(super) fn detached(&self) -> Self {
        let (origin, skill, prepared) = (self.origin.clone(), self.skill.clone(), self.prepared.clone());
        Self { origin, skill, prepared, rewritten: self.rewritten.clone(), deadline: None }
    }
}

/// What is known of a run even if its deadline cuts the stages short.
#[derive(Default)]
pub(super) struct Trail {
    pub(super) run_id: String,
    /// Whether a handler may have begun.
    pub(super) dispatched: bool,
    /// The build that answered.
    pub(super) build: Option<Arc<str>>,
}

impl Trail {
    /// For a run that goes on without the caller, whose own trail must then assume that it has begun.
    pub(super) fn hand_over(&mut self) -> Self {
        self.dispatched = true;
        Self { run_id: self.run_id.clone(), ..Self::default() }
    }

    /// Gives the outcome this run's id, unless it comes from an earlier run.
    pub(super) fn sign(self, mut outcome: Outcome) -> Outcome {
        let (run_id, skill_error) = match &mut outcome {
            Ok(response) => (&mut response.run_id, response.error.as_mut()),
            Err(error) => (&mut error.run_id, None),
        };
        if run_id.is_empty() {
            *run_id = self.run_id;
        }
        if let Some(error) = skill_error {
            error.run_id.clone_from(run_id);
        }
        outcome
    }
}
