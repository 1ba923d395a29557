//! What to make of an attempt that a worker took.

use std::sync::atomic::Ordering;

use skillway_contract::{Level, Position, SideEffect};
use skillway_proto::{
    MeshError, Reason,
    v1::{
        Blame, ExecuteResponse, Failure, FailureKind, Handler, InvokeResponse, RunStatus,
        execute_response::Outcome as Answer,
    },
};
use skillway_transport::without_secrets;
use tokio::time::Instant;

use super::{call::Run, check, trail::Trail};
use crate::workers::Slot;

const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_EFFECTS_COMPARED: usize = 64;

/// How an attempt that may have run came to its end.
pub(super) enum Ending {
    Answered(ExecuteResponse),
    Lost(String),
    TimedOut,
    TooLarge,
}

pub(super) struct Fault {
    pub(super) error: MeshError,
    /// Whether another attempt might go better.
    pub(super) passing: bool,
}

fn lasting(error: MeshError) -> Fault {
    Fault { error, passing: false }
}

fn passing(error: MeshError) -> Fault {
    Fault { error, passing: true }
}

/// The skill's answer, which may be its own error, or the fault. It also keeps the worker's health.
pub(super) async fn ending(
    run: &Run,
    slot: &Slot,
    mut ending: Ending,
    trail: &mut Trail,
) -> Result<InvokeResponse, Fault> {
    let position = match run.contract().state_machine {
        Some(_) => Box::pin(replay(run, &mut ending)).await.map_err(lasting)?,
        None => None,
    };
    let mut judged = match ending {
        Ending::Answered(response) => response_of(run, slot, response, trail).await,
        Ending::TimedOut => Err(timed_out(run, slot)),
        Ending::TooLarge => Err(too_large(run)),
        Ending::Lost(cause) => Err(lost(slot, &cause, trail)),
    };
    if let Some(position) = position {
        judged = judged.and_then(|answer| follow_states(answer, &position));
        locate(&mut judged, position, trail);
    }
    judged
}

async fn replay(run: &Run, ending: &mut Ending) -> Result<Option<Position>, MeshError> {
    let events =
        if let Ending::Answered(response) = ending { std::mem::take(&mut response.state_events) } else { Vec::new() };
    let (own, bytes) = (run.detached(), run.arguments().len() + events.iter().map(String::len).sum::<usize>());
    let work =
        move || Ok(own.prepared.compiled.replay(&events, own.arguments(), &own.origin.expression_context(&own.skill)));
    check::sized(run.origin.mesh(), bytes, work).await
}

async fn response_of(
    run: &Run,
    slot: &Slot,
    mut response: ExecuteResponse,
    trail: &mut Trail,
) -> Result<InvokeResponse, Fault> {
    slot.worker.breaker.succeeded();
    note_reports(run, &mut response, trail);
    let answer = InvokeResponse { token_use: response.token_use, ..Default::default() };
    match response.outcome {
        Some(Answer::OutputJson(text)) if text.len() > run.origin.mesh().options.max_payload_bytes => {
            Err(too_large(run))
        }
        Some(Answer::OutputJson(text)) => {
            let output_json = check::output(run, text).await.map_err(|error| {
                slot.breaker.failed();
                trail.findings.notes.push(error.message.clone());
                lasting(error)
            })?;
            slot.breaker.succeeded();
            if run.contract().cache.is_some() {
                trail.findings.build = Some(slot.build.clone());
            }
            Ok(InvokeResponse { status: RunStatus::Success.into(), output_json, ..answer })
        }
        Some(Answer::Failure(failure)) => {
            let error = own_error(run, slot, failure, trail)?;
            slot.breaker.succeeded();
            Ok(InvokeResponse { status: RunStatus::Failed.into(), error: Some(error.into()), ..answer })
        }
        Some(Answer::NotStarted(_)) | None => Err(lost(slot, "its reply has no outcome", trail)),
    }
}

/// Takes in the tokens, metrics and side effects that the handler has reported.
fn note_reports(run: &Run, response: &mut ExecuteResponse, trail: &mut Trail) {
    let (contract, findings) = (run.contract(), &mut trail.findings);
    let reported = response.token_use.map(|tokens| tokens.input.saturating_add(tokens.output));
    findings.tokens = findings.tokens.saturating_add(reported.unwrap_or(contract.estimated_tokens()));
    if reported.is_some_and(|tokens| tokens > 0) {
        run.skill.form.reports_tokens.store(true, Ordering::Relaxed);
    }
    let metrics = contract.observability.iter().flat_map(|observability| &observability.metrics);
    findings.metrics.extend(
        metrics.filter_map(|metric| response.metrics.remove_entry(&metric.name)).filter(|(_, value)| value.is_finite()),
    );

    // A contract that declares nothing has promised nothing.
    let Some(declared) = contract.side_effects.as_ref().filter(|_| !response.side_effects.is_empty()) else { return };
    findings.reported_effects = true;
    for text in response.side_effects.iter().take(MAX_EFFECTS_COMPARED) {
        let effect = text.parse::<SideEffect>().ok();
        if effect.as_ref().is_some_and(|effect| declared.contains(effect)) {
            continue;
        }
        if let Some(effect) = effect.filter(|effect| effect.level() > Level::Read) {
            let resources = &run.origin.mesh().resources;
            resources.written(&resources.named(&effect.resource));
        }
        if !std::mem::replace(&mut findings.undeclared_effects, true) {
            findings.notes.push(format!("the handler reported the side effect {text:.64}, which is not declared"));
        }
    }
}

fn follow_states(answer: InvokeResponse, position: &Position) -> Result<InvokeResponse, Fault> {
    let message = match position {
        Position { illegal: true, state, event, .. } => {
            format!("the handler reported `{event}`, which is no legal move from `{state}`")
        }
        Position { is_final: false, state, .. } if answer.error.is_none() => {
            format!("the handler gave a result in `{state}`, which is not a final state")
        }
        _ => return Ok(answer),
    };
    Err(lasting(MeshError::new(Reason::StateViolation, message)))
}

/// Names the last state and event in whatever error there is.
fn locate(judged: &mut Result<InvokeResponse, Fault>, position: Position, trail: &mut Trail) {
    let place = match &*position.event {
        "" => format!("last state `{}`, no event", position.state),
        event => format!("last state `{}`, last event `{event}`", position.state),
    };
    let error = match judged {
        Ok(InvokeResponse { error: Some(own), .. }) => own,
        Ok(_) => return,
        Err(Fault { error, .. }) => {
            error.message = format!("{} ({place})", error.message);
            &mut **error
        }
    };
    (error.last_state, error.last_event) = (position.state, position.event);
    trail.findings.notes.push(place);
}

fn own_error(run: &Run, slot: &Slot, mut failure: Failure, trail: &Trail) -> Result<MeshError, Fault> {
    for text in [&mut failure.message, &mut failure.code, &mut failure.fallback_message] {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
    }
    let worded = |reason| {
        let mut error = MeshError::new(reason, &failure.message);
        error.skill_code.clone_from(&failure.code);
        error.fallback_message.clone_from(&failure.fallback_message);
        error
    };
    match failure.kind() {
        FailureKind::SkillError | FailureKind::Unspecified => Ok(worded(Reason::SkillError)),
        FailureKind::Retryable => Err(passing(worded(Reason::SkillUnavailable))),
        FailureKind::Assertion => Err(lasting(worded(Reason::AssertionFailed))),
        FailureKind::Timeout => Err(timed_out(run, slot)),
        FailureKind::TooLarge => Err(too_large(run)),
        FailureKind::Crash => {
            let (skill, cause) =
                (&run.contract().name, without_secrets(&failure.message, run.origin.request.credentials.values()));
            tracing::error!(skill, run_id = %trail.run_id, worker = slot.worker.id, cause, "a handler crashed");
            Err(lasting(MeshError::new(
                Reason::SkillCrashed,
                format!("{skill} failed unexpectedly; the log has the cause under the run id"),
            )))
        }
    }
}

fn timed_out(run: &Run, slot: &Slot) -> Fault {
    // The caller's short deadline is no fault of the worker's.
    if run.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
        return lasting(MeshError::new(Reason::Timeout, "the call's deadline passed"));
    }
    if slot.breaker.failed() {
        slot.worker.reconnect();
    }
    let (name, timeout) = (&run.contract().name, run.contract().attempt_timeout());
    passing(MeshError::new(Reason::Timeout, format!("{name} did not answer within its `timeout` of {timeout:?}")))
}

fn too_large(run: &Run) -> Fault {
    lasting(run.origin.mesh().too_large("the result is").with_handler(Handler::Ran).with_blame(Blame::Skill))
}

fn lost(slot: &Slot, cause: &str, trail: &Trail) -> Fault {
    if !slot.worker.breaker.is_ejected() {
        tracing::warn!(
            worker = slot.worker.id,
            run_id = %trail.run_id,
            cause = format!("{cause:.200}"),
            "a worker was lost during a call"
        );
    }
    slot.worker.breaker.failed();
    let error = MeshError::new(
        Reason::OutcomeUnknown,
        "the worker was lost during the call, which may or may not have taken effect",
    );
    passing(error.with_blame(Blame::Skill))
}
