//! A call, as the stages see it.

use std::{sync::Arc, time::Duration};

use skillway_contract::{Contract, Digest, ExpressionContext, Level, Requirement};
use skillway_proto::{
    MeshError, Reason,
    v1::{Deprecation, InvokeRequest, KeyUse},
};
use skillway_transport::{
    mux::ProgressSink,
    trace::{MAX_TRACESTATE_BYTES, TraceParent},
};
use tokio::time::Instant;
use tower::Service;

use super::{CallPath, Load, Outcome, dependencies::Results, resolve::Audience};
use crate::{
    caller::{Caller, Envelope},
    catalogue::{MAX_NESTING, Prepared, Skill},
    mesh::Mesh,
    runs::Span,
};

const MAX_NAME_BYTES: usize = 256;
const MAX_CREDENTIALS_BYTES: usize = 64 << 10;
const MAX_LABELS_BYTES: usize = 4 << 10;

/// A call as a front hands it over.
pub(crate) struct Call {
    request: InvokeRequest,
    envelope: Arc<Envelope>,
    deadline: Option<Instant>,
    progress: Option<ProgressSink>,
    nesting: Nesting,
}

/// How a call that the router makes for another differs from a caller's own.
#[derive(Clone, Default)]
pub(crate) struct Nesting {
    /// How many calls it is inside.
    pub(crate) depth: usize,
    /// Whether it is a plan's step or a dependency, whose key is derived and whose approval nobody can name.
    pub(crate) is_derived: bool,
    /// Whether it is a plan's step. The plan's key covers its arguments, which a repeated read may change.
    pub(crate) is_step: bool,
    /// For a stand-in: the level of the skill whose place it takes.
    pub(crate) max_level: Option<Level>,
    /// For a stand-in: the key of the call that it serves.
    pub(crate) key: Option<KeyUse>,
    /// For a stand-in: the skill whose place it takes, to whose contract its result is held.
    pub(crate) replaces: Option<Arc<super::stand_in::Replaced>>,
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
        Self { request, envelope, deadline, progress, nesting: Nesting::default() }
    }

    /// Makes it a plan's step or a dependency, with this key unless it is empty.
    pub(crate) fn keyed(mut self, key: String) -> Self {
        (self.request.idempotency_key, self.nesting.is_derived) = (key, true);
        self
    }

    pub(crate) fn reporting_to(self, progress: ProgressSink) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Makes it a stand-in, which has the other call's key, approval and listener.
    pub(super) fn in_place_of(mut self, origin: &Origin) -> Self {
        self.request.idempotency_key.clone_from(&origin.request.idempotency_key);
        self.request.approval_id.clone_from(&origin.request.approval_id);
        Self { progress: origin.progress.clone(), ..self }
    }
}

/// An authenticated call that is within the limits.
pub(crate) struct Origin {
    /// Its `user` is the verified one if there is one, and its arguments are not empty.
    pub(crate) request: InvokeRequest,
    /// The request's `skill`, taken apart.
    pub(super) wanted: Requirement,
    pub(crate) caller: Caller,
    pub(crate) span: Span,
    pub(super) started: Instant,
    pub(crate) deadline: Option<Instant>,
    pub(super) progress: Option<ProgressSink>,
    pub(super) nesting: Nesting,
    envelope: Arc<Envelope>,
    load: Load,
}

impl Origin {
    pub(crate) async fn authenticate(path: &CallPath, call: Call) -> Result<Self, MeshError> {
        let Call { mut request, envelope, deadline, progress, nesting } = call;
        let user_token = if request.user_token.is_empty() { &envelope.user_token } else { &request.user_token };
        let caller = Caller::authenticate(&path.mesh, envelope.token.as_deref(), user_token).await?;
        check_sizes(&path.mesh, &request, &nesting)?;
        let load = Load::take(path, request.arguments_json.len())?;
        let wanted =
            request.skill.parse().map_err(|message: String| MeshError::new(Reason::InvalidRequest, message))?;
        request.user = caller.user_name(request.user)?;
        if request.arguments_json.is_empty() {
            request.arguments_json.push_str("{}");
        }
        if request.traceparent.is_empty() && !envelope.traceparent.is_empty() {
            (request.traceparent, request.tracestate) = (envelope.traceparent.clone(), envelope.tracestate.clone());
        }
        let parent = TraceParent::parse(&request.traceparent);
        if parent.is_none() || request.tracestate.len() > MAX_TRACESTATE_BYTES {
            request.tracestate.clear();
        }
        let (fresh, sampled) = (TraceParent::fresh(), path.mesh.telemetry.samples(parent));
        let span = Span {
            own: TraceParent { trace_id: parent.unwrap_or(fresh).trace_id, span_id: fresh.span_id, sampled },
            parent,
        };
        Ok(Self { request, wanted, caller, span, started: Instant::now(), deadline, progress, nesting, envelope, load })
    }

    pub(crate) fn path(&self) -> &CallPath {
        &self.load.0
    }

    pub(crate) fn mesh(&self) -> &Mesh {
        &self.path().mesh
    }

    /// A call that this caller makes of another skill on this one's behalf, inside its deadline and its `span`.
    pub(crate) fn nested(&self, skill: String, arguments_json: String, span: Span, nesting: Nesting) -> Call {
        let own = &self.request;
        let request = InvokeRequest {
            skill,
            arguments_json,
            user: own.user.clone(),
            user_token: own.user_token.clone(),
            conversation: own.conversation.clone(),
            credentials: own.credentials.clone(),
            labels: own.labels.clone(),
            traceparent: span.handed_on(span.own).header(),
            tracestate: own.tracestate.clone(),
            ..Default::default()
        };
        let nesting = Nesting { depth: self.nesting.depth + 1, ..nesting };
        Call { request, envelope: self.envelope.clone(), deadline: self.deadline, progress: None, nesting }
    }

    pub(crate) fn send(&self, call: Call) -> impl Future<Output = Outcome> + Send + use<> {
        self.path().clone().call(call)
    }

    pub(crate) fn audience(&self) -> Audience<'_> {
        Audience { caller: &self.caller, user: &self.request.user, conversation: &self.request.conversation }
    }

    pub(crate) fn expression_context(&self, skill: &Skill) -> ExpressionContext<'_> {
        let contract = &skill.form.contract;
        let mut context = ExpressionContext {
            principal: &self.caller.principal.name,
            user: &self.request.user,
            user_verified: self.caller.user.is_some(),
            conversation: &self.request.conversation,
            labels: Some(&self.request.labels),
            ..Default::default()
        };
        if contract.shapes_results()
            || contract.state_machine.is_some()
            || !contract.preconditions.is_empty()
            || !contract.variants.is_empty()
        {
            let running = || skill.slots.iter().map(|slot| u64::from(slot.running())).sum::<u64>();
            let workers_are_busy = contract
                .max_concurrency
                .is_some_and(|each| running() * 4 >= u64::from(each) * skill.slots.len() as u64 * 3);
            context.high_load =
                workers_are_busy || self.path().load() * 4 >= self.mesh().options.max_calls.saturating_mul(3);
            context.conversation_tokens = self.conversation_tokens();
        }
        context
    }

    /// Starts a digest of something that belongs to this caller and user. A user who is merely claimed is not the
    /// verified user of the same name.
    pub(crate) fn identity(&self) -> Digest {
        Digest::default()
            .field(&self.caller.principal.name)
            .field(&self.request.user)
            .field([u8::from(self.caller.user.is_some())])
    }

    /// Names the conversation's budget.
    pub(super) fn conversation_key(&self) -> Option<String> {
        let conversation = Some(&self.request.conversation).filter(|conversation| !conversation.is_empty())?;
        Some(self.identity().field(conversation).short_hex())
    }

    pub(super) fn conversation_tokens(&self) -> u64 {
        self.conversation_key().map_or(0, |key| self.mesh().budgets.spent(&key))
    }

    pub(super) fn deprecation_of(&self, skill: &Skill) -> Option<Deprecation> {
        self.mesh().catalogue.deprecation_for(&self.caller, skill)
    }
}

fn check_sizes(mesh: &Mesh, request: &InvokeRequest, nesting: &Nesting) -> Result<(), MeshError> {
    if request.arguments_json.len() > mesh.options.max_payload_bytes {
        return Err(mesh.too_large("the arguments are"));
    }
    if nesting.depth > MAX_NESTING {
        return Err(MeshError::new(Reason::TooLarge, format!("dependencies nest {MAX_NESTING} deep at most")));
    }
    let total = |pairs: &std::collections::HashMap<String, String>| {
        pairs.iter().map(|(name, value)| name.len() + value.len()).sum()
    };
    let sizes = [
        ("skill", request.skill.len(), 4 * MAX_NAME_BYTES),
        ("user", request.user.len(), MAX_NAME_BYTES),
        ("conversation", request.conversation.len(), MAX_NAME_BYTES),
        ("idempotency_key", if nesting.depth == 0 { request.idempotency_key.len() } else { 0 }, MAX_NAME_BYTES),
        ("approval_id", request.approval_id.len(), MAX_NAME_BYTES),
        ("credentials", total(&request.credentials), MAX_CREDENTIALS_BYTES),
        ("labels", total(&request.labels), MAX_LABELS_BYTES),
    ];
    match sizes.into_iter().find(|(_, bytes, limit)| bytes > limit) {
        Some((field, _, limit)) => {
            Err(MeshError::new(Reason::TooLarge, format!("`{field}` holds {limit} bytes at most")))
        }
        None => Ok(()),
    }
}

/// A call whose arguments have passed the checks of one form of its skill.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) origin: Arc<Origin>,
    pub(super) skill: Arc<Skill>,
    pub(super) prepared: Arc<Prepared>,
    /// The arguments, if aliases or defaults have changed them.
    pub(super) rewritten: Option<Arc<str>>,
    pub(super) dependencies: Option<Arc<Results>>,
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
        Self { deadline: None, ..self.clone() }
    }
}
