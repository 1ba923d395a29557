//! The one path that every call takes, whichever front it came by.
//!
//! authenticate → authorize → look up the key → resolve → aliases, defaults, validate → preconditions → approval → cache
//! → limits → claim the key and spend the approval → dispatch → validate the result

mod approve;
mod call;
mod check;
mod claim;
mod dispatch;
mod hold;
mod judge;
mod keys;
mod recall;

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

pub(crate) use call::Call;
use call::{Origin, Run, Trail};
use futures_util::{FutureExt, future::BoxFuture};
use skillway_proto::{
    MeshError, Reason,
    v1::{Blame, Handler, InvokeResponse},
};
use skillway_transport::mux::PART_BYTES;
use tower::Service;

use crate::{catalogue::Skill, mesh::Mesh, run_id};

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
    let mut trail = Trail { run_id: run_id::new(&path.mesh.router_id), ..Trail::default() };
    let deadline = call.deadline;
    let outcome = {
        let stages = std::pin::pin!(AssertUnwindSafe(stages(&path, call, &mut trail)).catch_unwind());
        match deadline {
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
    trail.sign(outcome)
}

async fn stages(path: &CallPath, call: Call, trail: &mut Trail) -> Outcome {
    let mesh = &*path.mesh;
    let origin = Arc::new(Origin::authenticate(path, call).await?);
    let key = keys::key_use(&origin).await?;
    if let Some(key) = &key
        && let Some(earlier) = Box::pin(keys::look_up(&origin, key, trail)).await?
    {
        return earlier;
    }
    let (mut restarts, mut hold) = (0, None);
    loop {
        let skill = mesh.catalogue.find(&origin.request.skill, &origin.caller)?;
        let error = match on_skill(&origin, &skill, key.as_ref(), trail).await {
            Err(error) if error.is(Reason::NoWorker) || error.is(Reason::Overloaded) => error,
            outcome => return outcome,
        };
        trail.dispatched = false;
        if error.is(Reason::NoWorker) && skill.form.contract.cold_start.is_some() {
            Box::pin(hold::until_a_worker_comes(mesh, &skill, &mut hold)).await?;
        } else if restarts == MAX_RESTARTS || mesh.catalogue.newer(&skill).is_none() {
            return Err(error);
        }
        restarts = MAX_RESTARTS.min(restarts + 1);
        // A claim that was given back under the old id must not be mistaken for the next.
        trail.run_id = run_id::new(&mesh.router_id);
    }
}

async fn on_skill(
    origin: &Arc<Origin>,
    skill: &Arc<Skill>,
    key: Option<&skillway_proto::v1::KeyUse>,
    trail: &mut Trail,
) -> Outcome {
    let prepared = skill.form.prepared(origin.mesh()).await?;
    let rewritten = check::arguments(origin, prepared).await?;
    let run = Run {
        origin: origin.clone(),
        skill: skill.clone(),
        prepared: prepared.clone(),
        rewritten,
        deadline: origin.deadline,
    };
    if skill.slots.is_empty() {
        return Err(dispatch::no_worker(skill));
    }
    let approval = approve::approval_to_spend(&run).await?;
    if key.is_some() || approval.is_some() {
        run.take_token().await?;
        return Box::pin(claim::run_once(run, key.cloned(), approval, trail)).await;
    }
    if let Some(lifetime) = recall::lifetime(&run) {
        return Box::pin(recall::cached_or_shared(run, lifetime, trail)).await;
    }
    run.take_token().await?;
    dispatch::attempts(&run, None, trail).await
}
