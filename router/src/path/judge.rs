//! What to make of an attempt that a worker took.

use skillway_proto::{
    MeshError, Reason,
    v1::{
        Blame, ExecuteResponse, Failure, FailureKind, Handler, InvokeResponse, RunStatus,
        execute_response::Outcome as Answer,
    },
};
use skillway_transport::without_secrets;
use tokio::time::Instant;

use super::{
    call::{Run, Trail},
    check,
};
use crate::workers::Slot;

const MAX_MESSAGE_BYTES: usize = 16 << 10;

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
pub(super) async fn ending(run: &Run, slot: &Slot, ending: Ending, trail: &mut Trail) -> Result<InvokeResponse, Fault> {
    let response = match ending {
        Ending::Answered(response) => response,
        Ending::TimedOut => return Err(timed_out(run, slot)),
        Ending::TooLarge => return Err(too_large(run)),
        Ending::Lost(cause) => return Err(lost(slot, &cause, trail)),
    };
    slot.worker.breaker.succeeded();
    let answer = InvokeResponse { token_use: response.token_use, ..Default::default() };
    match response.outcome {
        Some(Answer::OutputJson(text)) if text.len() > run.origin.mesh().options.max_payload_bytes => {
            Err(too_large(run))
        }
        Some(Answer::OutputJson(text)) => {
            let output_json =
                check::output(run, text).await.inspect_err(|_| _ = slot.breaker.failed()).map_err(lasting)?;
            slot.breaker.succeeded();
            if run.contract().cache.is_some() {
                trail.build = Some(slot.build.clone());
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
            tracing::error!(skill, run_id = trail.run_id, worker = slot.worker.id, cause, "a handler crashed");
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
            run_id = trail.run_id,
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
