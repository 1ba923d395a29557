//! The one path that every call takes, whichever front it came by.
//!
//! authenticate → authorize → look up the key → resolve (version, rollout, variant) → aliases, defaults, validate
//! → preconditions → approval → dependencies → cache → limits → claim the key and spend the approval → dispatch
//! → validate the result, replay its states → assertions, redact, summarize → fall back → record

mod approve;
mod call;
mod check;
mod claim;
mod dependencies;
mod dispatch;
mod hold;
mod judge;
pub(crate) mod keys;
mod present;
mod recall;
pub(crate) mod resolve;
mod stand_in;
mod trail;

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

use call::Run;
pub(crate) use call::{Call, Nesting, Origin};
use futures_util::{FutureExt, future::BoxFuture};
use skillway_proto::{
    MeshError, Reason,
    v1::{Blame, Handler, InvokeResponse, KeyUse},
};
use skillway_transport::mux::PART_BYTES;
use tower::Service;
use trail::Trail;

use crate::{catalogue::Skill, mesh::Mesh, run_id::RunId};

/// How often a call starts over because its skill changed before any worker took it.
const MAX_RESTARTS: u32 = 3;

/// What the skill answered, or the mesh's refusal or fault.
pub(crate) type Outcome = Result<InvokeResponse, MeshError>;

/// The call path of one core. Clones share it.
#[derive(Clone)]
pub(crate) struct CallPath(Arc<Core>);

pub(crate) struct Core {
    pub(crate) mesh: Arc<Mesh>,
    pub(crate) index: usize,
    load: AtomicUsize,
}

impl CallPath {
    pub(crate) fn new(mesh: Arc<Mesh>, index: usize) -> Self {
        Self(Arc::new(Core { mesh, index, load: AtomicUsize::new(0) }))
    }
}

impl std::ops::Deref for CallPath {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.0
    }
}

impl Core {
    pub(crate) fn load(&self) -> usize {
        self.load.load(Ordering::Relaxed)
    }
}

/// A call's part of its core's capacity, given back when dropped.
struct Load(CallPath, usize);

impl Load {
    fn take(path: &CallPath, payload_bytes: usize) -> Result<Self, MeshError> {
        let (weight, limit) = (1 + payload_bytes / PART_BYTES, path.mesh.options.max_calls);
        let (before, load) = (path.load.fetch_add(weight, Ordering::Relaxed), Self(path.clone(), weight));
        if before >= limit {
            let message = format!("the router is carrying its limit of {limit} calls a core, which --max-calls sets");
            return Err(MeshError::new(Reason::Overloaded, message).with_retry_after(dispatch::OVERLOAD_PAUSE));
        }
        Ok(load)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.load.fetch_sub(self.1, Ordering::Relaxed);
    }
}

/// Always ready: overload is a quick refusal of the call, not a wait. Dropping the future cancels the call.
impl Service<Call> for CallPath {
    type Response = InvokeResponse;
    type Error = MeshError;
    type Future = BoxFuture<'static, Outcome>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), MeshError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Self::Future {
        Box::pin(within_deadline(self.clone(), call))
    }
}

async fn within_deadline(path: CallPath, call: Call) -> Outcome {
    let run_id = RunId::new(&path.mesh.router_id);
    let origin = match Origin::authenticate(&path, call).await {
        Ok(origin) => Arc::new(origin),
        Err(refusal) => return trail::sign(Err(refusal), run_id),
    };
    let mut trail = Trail::new(origin.clone(), run_id);
    let outcome = {
        let stages = std::pin::pin!(AssertUnwindSafe(stages(&origin, &mut trail)).catch_unwind());
        match origin.deadline {
            Some(deadline) => Box::pin(tokio::time::timeout_at(deadline, stages)).await.ok(),
            None => Some(stages.await),
        }
    };
    let outcome = match outcome {
        Some(Ok(outcome)) => outcome,
        Some(Err(_)) => Err(MeshError::new(Reason::Internal, "the router failed; its log has the cause")),
        None if trail.dispatched => Err(MeshError::new(Reason::Timeout, "the call's deadline passed")),
        None => Err(MeshError::new(Reason::Timeout, "the call's deadline passed before a worker took it")
            .with_handler(Handler::NeverRan)
            .with_blame(Blame::Mesh)),
    };
    trail.finish(outcome)
}

async fn stages(origin: &Arc<Origin>, trail: &mut Trail) -> Outcome {
    let mesh = origin.mesh();
    let key = keys::key_use(origin).await?;
    if let Some(key) = &key
        && let Some(earlier) = Box::pin(keys::look_up(origin, key, trail)).await?
    {
        return earlier;
    }
    let (mut restarts, mut hold, mut unreachable) = (0, None, None);
    loop {
        let skill = resolve::version(origin, trail, unreachable.as_ref())?;
        let error = match on_version(origin, &skill, key.as_ref(), trail).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let is_unreachable = error.is(Reason::NoWorker);
        if error.never_ran() && (is_unreachable || error.is(Reason::Overloaded)) {
            trail.dispatched = false;
            let may_spill = is_unreachable && unreachable.is_none() && resolve::has_other(origin, &skill);
            let is_held = is_unreachable && !may_spill && skill.form.contract.cold_start.is_some();
            let held =
                if is_held { Box::pin(hold::until_a_worker_comes(mesh, &skill, &mut hold)).await } else { Ok(()) };
            if let Err(error) = held {
                return Box::pin(stand_in::fall_back(origin, &skill, key, error, trail)).await;
            }
            if is_held || may_spill || (restarts < MAX_RESTARTS && mesh.catalogue.newer(&skill).is_some()) {
                (restarts, unreachable) = (restarts + 1, may_spill.then_some(skill));
                // A claim that was given back under the old id must not be mistaken for the next.
                trail.run_id = RunId::new(&mesh.router_id);
                continue;
            }
        }
        return Box::pin(stand_in::fall_back(origin, &skill, key, error, trail)).await;
    }
}

async fn on_version(origin: &Arc<Origin>, skill: &Arc<Skill>, key: Option<&KeyUse>, trail: &mut Trail) -> Outcome {
    let prepared = skill.form.prepared(origin.mesh()).await?;
    if stand_in::may_have_variant(origin, skill)
        && let Some(outcome) = Box::pin(stand_in::variant(origin, skill, key, trail)).await
    {
        return outcome;
    }
    let rewritten = check::arguments(origin, skill, prepared).await?;
    let mut run = Run {
        origin: origin.clone(),
        skill: skill.clone(),
        prepared: prepared.clone(),
        rewritten,
        dependencies: None,
        deadline: origin.deadline,
    };
    if skill.slots.is_empty() {
        return Err(dispatch::no_worker(skill));
    }
    let approval = approve::approval_to_spend(&run).await?;
    if !run.contract().dependencies.is_empty() {
        run.dependencies = Some(Box::pin(dependencies::results(&run, trail)).await?);
    }
    if key.is_some() || approval.is_some() {
        run.take_token().await?;
        return Box::pin(claim::run_once(run, key.cloned(), approval, trail)).await;
    }
    if let Some(lifetime) = recall::lifetime(&run) {
        return Box::pin(recall::cached_or_shared(run, lifetime, trail)).await;
    }
    run.take_token().await?;
    let answer = dispatch::attempts(&run, None, trail).await?;
    present::answer(&run, answer, trail).await
}
