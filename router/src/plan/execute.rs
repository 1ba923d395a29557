//! Running a checked plan: each step as soon as those that it needs have succeeded.

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use skillway_proto::{
    MAX_PAYLOAD_BYTES, MAX_STORED_ANSWER_BYTES, MeshError, Reason,
    v1::{
        Handler, InvokeResponse, KeyUse, PlanReport, PlanStatus, PlanStep, StepProgress, StepState,
        run_plan_response::Event,
    },
};
use skillway_transport::mux::ProgressSink;

use super::{
    Listener,
    draft::{OnFailure, tree},
    graph::{Graph, Keeping},
    parts::Parts,
    template::INPUT,
};
use crate::path::{Call, Nesting, Origin, Outcome, keys};

const MAX_PARALLEL_STEPS: usize = 32;

/// All results travel in one report, beside the plan's own text and output.
const MAX_RESULTS_BYTES: usize = MAX_PAYLOAD_BYTES / 2;

pub(super) struct Execution<'a> {
    pub(super) origin: &'a Origin,
    pub(super) graph: Graph,
    pub(super) parts: Parts,
    pub(super) listener: Listener,
}

impl<'a> Execution<'a> {
    pub(super) async fn run(mut self, input: &str) -> PlanReport {
        let mesh = self.origin.mesh();
        self.parts.keep(mesh, INPUT, input).await;
        let (mut running, mut status) = (FuturesUnordered::new(), PlanStatus::Success);
        loop {
            // Once the plan has stopped nothing new begins, but what is running is awaited, so that the report is exact.
            for index in 0..self.graph.needs.len() {
                let state_of = |index: &usize| self.graph.reports[*index].state();
                let needs = || self.graph.needs[index].iter().map(state_of);
                if state_of(&index) != StepState::NotRun || !matches!(status, PlanStatus::Success | PlanStatus::Partial)
                {
                    continue;
                }
                if needs().any(|state| !matches!(state, StepState::NotRun | StepState::Running | StepState::Succeeded))
                {
                    self.announce(index, StepState::Skipped);
                } else if running.len() < MAX_PARALLEL_STEPS && needs().all(|state| state == StepState::Succeeded) {
                    running.push(self.start(index).map(move |outcome| (index, outcome)));
                    self.announce(index, StepState::Running);
                }
            }
            let Some((index, outcome)) = running.next().await else { break };
            status = worse(status, self.finish(index, outcome));
            let report = &self.graph.reports[index];
            if report.state() == StepState::Succeeded {
                self.parts.keep(mesh, &report.id, &report.output_json).await;
            }
        }
        let mut report = PlanReport { steps: self.graph.reports, ..Default::default() };
        let template = &self.graph.draft.output;
        match template.as_ref().map(|_| self.parts.fill(mesh, &tree(template))) {
            Some(Ok(output)) => report.output_json = output,
            // Otherwise a step's own error says why there is no output.
            Some(Err(cause)) if status == PlanStatus::Success => {
                let message = format!("every step has run, but the plan's output cannot be made: {cause}");
                report.error = Some(MeshError::new(Reason::InvalidPlan, message).with_handler(Handler::Ran).into());
                status = PlanStatus::Failed;
            }
            _ => {}
        }
        PlanReport { status: status.into(), ..report }
    }

    fn announce(&mut self, index: usize, state: StepState) {
        let report = &mut self.graph.reports[index];
        report.set_state(state);
        let (output_json, arguments_json) =
            (std::mem::take(&mut report.output_json), std::mem::take(&mut report.arguments_json));
        (self.listener)(Event::Step(report.clone()));
        (report.output_json, report.arguments_json) = (output_json, arguments_json);
    }

    fn start(&self, index: usize) -> BoxFuture<'a, Outcome> {
        let (origin, step) = (self.origin, &self.graph.draft.steps[index]);
        let arguments = match self.parts.fill(origin.mesh(), &tree(&step.arguments)) {
            Ok(arguments) => arguments,
            Err(cause) => return std::future::ready(Err(MeshError::new(Reason::InvalidArguments, cause))).boxed(),
        };
        let (listener, id) = (self.listener.clone(), step.id.clone());
        let progress = ProgressSink::new(move |progress| {
            listener(Event::Progress(StepProgress { step: id.clone(), progress: Some(progress) }))
        });
        let call = origin
            .nested(step.skill.to_string(), arguments, origin.span, Nesting { is_step: true, ..Nesting::default() })
            .reporting_to(progress);
        // Its length first, so that no two plans and steps give the same text.
        let key =
            format!("plan/{}/{}/{}", origin.request.idempotency_key.len(), origin.request.idempotency_key, step.id);
        match self.graph.keeping[index] {
            Keeping::Nothing => origin.send(call.keyed(String::new())).boxed(),
            Keeping::Run => origin.send(call.keyed(key)).boxed(),
            Keeping::Result => {
                if let Err(forbidden) = origin.mesh().catalogue.find(&step.skill.name, &origin.caller) {
                    return std::future::ready(Err(forbidden)).boxed();
                }
                read_once(origin, call.keyed(String::new()), keys::derived(origin, &step.skill.name, &key)).boxed()
            }
        }
    }

    /// Records how a step ended, and returns what that means for the plan.
    fn finish(&mut self, index: usize, outcome: Outcome) -> PlanStatus {
        let held: usize = self.graph.reports.iter().map(|step| step.output_json.len()).sum();
        let report: &mut PlanStep = &mut self.graph.reports[index];
        let result = outcome.and_then(|mut answer| {
            (report.replayed, report.fallback, report.run_id) =
                (answer.replayed, answer.fallback.is_some(), std::mem::take(&mut answer.run_id));
            if held + answer.output_json.len() > MAX_RESULTS_BYTES {
                return Err(MeshError::new(Reason::TooLarge, "the results of one plan take 32 MiB at most")
                    .with_handler(Handler::Ran));
            }
            answer.error.map_or(Ok(answer.output_json), |error| Err(error.into()))
        });
        let error = match result {
            Ok(output) => {
                report.output_json = output;
                self.announce(index, StepState::Succeeded);
                return PlanStatus::Success;
            }
            Err(error) => error,
        };
        let state = match error.handler() {
            Handler::NeverRan => StepState::Rejected,
            Handler::Ran => StepState::Failed,
            Handler::MayHaveRun | Handler::Unspecified => StepState::Unknown,
        };
        let status = match self.graph.draft.steps[index].on_failure {
            _ if error.is(Reason::NeedsApproval) => PlanStatus::NeedsApproval,
            OnFailure::Skip => PlanStatus::Partial,
            OnFailure::Abort => PlanStatus::Failed,
        };
        if report.run_id.is_empty() {
            report.run_id.clone_from(&error.run_id);
        }
        report.error = Some(error.into());
        self.announce(index, state);
        status
    }
}

fn worse(left: PlanStatus, right: PlanStatus) -> PlanStatus {
    let order = [PlanStatus::Failed, PlanStatus::NeedsApproval, PlanStatus::Partial];
    order.into_iter().find(|status| [left, right].contains(status)).unwrap_or(PlanStatus::Success)
}

/// Gives every try the same result for a read. It is stored after the run and not claimed before, so a router that dies
/// during the read leaves nothing unknown. One over 64 KiB is read again.
async fn read_once(origin: &Origin, call: Call, key: KeyUse) -> Outcome {
    if let Some(stored) = keys::stored(origin, &key).await? {
        return Ok(InvokeResponse { replayed: true, ..stored });
    }
    match origin.send(call).await? {
        answer if answer.error.is_some() || answer.output_json.len() > MAX_STORED_ANSWER_BYTES => Ok(answer),
        answer => keys::store(origin, key, answer).await.map_err(|error| error.with_handler(Handler::Ran)),
    }
}
