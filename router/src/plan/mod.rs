//! Plans: several calls as one graph, checked whole and then run through the one call path.

mod check;
mod draft;
mod execute;
mod goal;
mod graph;
mod parts;
mod template;

use std::{sync::Arc, time::Duration};

use draft::Written;
use execute::Execution;
use futures_util::{Stream, stream};
use graph::Graph;
use parts::Parts;
use skillway_proto::{
    MeshError, Reason,
    v1::{Blame, Handler, InvokeRequest, PlanReport, PlanStatus, RunPlanRequest, run_plan_response::Event},
};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    caller::Envelope,
    mesh::Mesh,
    path::{Call, CallPath, Origin},
};

const MAX_QUEUED_EVENTS: usize = 1024;

/// Takes the news of a running plan. It must not block.
pub(crate) type Listener = Arc<dyn Fn(Event) + Send + Sync>;

fn invalid(cause: impl std::fmt::Display) -> MeshError {
    MeshError::new(Reason::InvalidPlan, format!("the plan cannot run: {cause}"))
}

/// Adds the size of a value to `bytes`, so that many references to one large value are refused before they are copied.
fn within_payload(mesh: &Mesh, bytes: &mut usize, value_bytes: usize) -> Result<(), String> {
    *bytes += value_bytes;
    if *bytes > mesh.options.max_payload_bytes {
        Err(mesh.too_large("the values that are referred to are").message.clone())
    } else {
        Ok(())
    }
}

/// A plan that has passed its checks.
pub(crate) struct Plan {
    origin: Origin,
    written: Written,
    graph: Graph,
    dry_run: bool,
    started: Instant,
    planning_time: Duration,
}

impl Plan {
    /// Authenticates and checks. After an error, nothing of the plan has run.
    pub(crate) async fn check(
        path: &CallPath,
        envelope: Arc<Envelope>,
        front_timeout: Option<Duration>,
        request: RunPlanRequest,
    ) -> Result<Self, MeshError> {
        let RunPlanRequest { plan_json, dry_run, idempotency_key, user, conversation, timeout_ms, credentials, labels } =
            request;
        // The plan is admitted as a call is, with its text for arguments.
        let call = InvokeRequest {
            arguments_json: plan_json,
            idempotency_key,
            user,
            conversation,
            timeout_ms,
            credentials,
            labels,
            ..Default::default()
        };
        let origin = Origin::authenticate(path, Call::new(call, envelope, front_timeout, None)).await?;
        path.mesh.sized_future(origin.request.arguments_json.len(), Self::check_admitted(origin, dry_run)).await?
    }

    async fn check_admitted(origin: Origin, dry_run: bool) -> Result<Self, MeshError> {
        let started = Instant::now();
        let written = Written::parse(&origin.request.arguments_json)?;
        let prepare = Graph::prepare(&origin, &written, dry_run);
        let late = |_| {
            MeshError::new(Reason::Timeout, "the deadline passed before the plan began")
                .with_handler(Handler::NeverRan)
                .with_blame(Blame::Mesh)
        };
        let graph = match origin.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, prepare).await.map_err(late)??,
            None => prepare.await?,
        };
        Ok(Self { origin, written, graph, dry_run, started, planning_time: started.elapsed() })
    }

    /// Runs the plan for as long as the stream is held. Its last item is the report.
    pub(crate) fn events(self) -> impl Stream<Item = Event> + Send {
        let (news, events) = mpsc::channel(MAX_QUEUED_EVENTS);
        let own = news.clone();
        // A reader who falls behind loses news, which the report repeats, and never holds up a step.
        let run = self.run(Arc::new(move |event| drop(own.try_send(event))));
        let running =
            AbortOnDropHandle::new(tokio::spawn(async move { news.send(Event::Report(run.await)).await.is_ok() }));
        stream::unfold(Some((events, running)), async |open| {
            let (mut events, running) = open?;
            let event = events.recv().await?;
            let rest = (!matches!(event, Event::Report(_))).then_some((events, running));
            Some((event, rest))
        })
    }

    /// Dropping the future starts no more steps, and cancels the running ones that have no key.
    pub(crate) async fn run(self, listener: Listener) -> PlanReport {
        let (path, bytes) = (self.origin.path().clone(), self.origin.request.arguments_json.len());
        let failed = |error: MeshError| PlanReport {
            status: PlanStatus::Failed.into(),
            error: Some(error.into()),
            ..Default::default()
        };
        path.mesh.sized_future(bytes, self.run_here(listener)).await.unwrap_or_else(failed)
    }

    async fn run_here(self, listener: Listener) -> PlanReport {
        let Self { origin, written, graph, dry_run, started, planning_time } = self;
        let estimated_tokens = graph.reports.iter().map(|step| step.estimated_tokens).sum();
        let report = match dry_run {
            true => PlanReport { status: PlanStatus::Planned.into(), steps: graph.reports, ..Default::default() },
            false => {
                let input = written.input.as_ref().map_or("{}", |input| input.get());
                Execution { origin: &origin, parts: Parts::wanted_by(&graph.draft), graph, listener }.run(input).await
            }
        };
        origin.mesh().telemetry.observe_plan(origin.span, started, report.status());
        PlanReport { estimated_tokens, planning_us: planning_time.as_micros() as u64, ..report }
    }
}
