//! Running a call once: its key and approval are claimed in the store before dispatch, and settled after.

use std::{sync::Arc, time::Duration};

use prost::Message;
use skillway_proto::{
    MAX_STORED_ANSWER_BYTES, MeshError, Reason,
    v1::{ClaimRunRequest, FinishRunRequest, KeyState, KeyUse, key_state::State},
};
use skillway_transport::backoff;
use tokio::sync::oneshot;

use super::{
    Outcome,
    approve::Presented,
    call::{Origin, Run},
    dispatch, keys, present,
    trail::Trail,
};

/// How long the caller's reply waits for its answer to be stored.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

/// How long the router goes on trying to store an answer while no registry answers.
const STORING_TIME: Duration = Duration::from_secs(10 * 60);

enum Claimed {
    /// The handler may have begun, and the run is recorded.
    Ran(Outcome),
    Refused(Outcome),
    Taken(KeyState),
}

pub(super) async fn run_once(run: Run, key: Option<KeyUse>, approval: Option<Presented>, trail: &mut Trail) -> Outcome {
    let (origin, mesh) = (&run.origin, run.origin.mesh());
    let (approval_id, call_digest) = approval.map(|approval| (approval.id, approval.call_digest)).unwrap_or_default();
    let claim = ClaimRunRequest {
        run_id: trail.run_id.to_string(),
        router_id: mesh.router_id.clone(),
        key,
        longest_ms: dispatch::longest(run.contract()).as_millis() as u64,
        approval_id,
        call_digest,
        answer: None,
    };
    loop {
        // On a task of its own, so that a caller who leaves cannot strand a claim.
        let (reply, replied) = oneshot::channel();
        let deadline = run.deadline.filter(|_| claim.key.is_none());
        mesh.work.spawn(claim_and_run(Run { deadline, ..run.detached() }, claim.clone(), trail.hand_over(), reply));
        trail.is_own = false;
        let taken =
            match replied.await.map_err(|_| MeshError::new(Reason::Internal, "the run ended without an answer"))? {
                Claimed::Ran(outcome) => return outcome,
                Claimed::Refused(outcome) => {
                    trail.is_own = true;
                    return outcome;
                }
                Claimed::Taken(state) => state,
            };
        if let Some(earlier) = keys::follow(origin, &claim.key.clone().unwrap_or_default(), taken, trail).await? {
            return earlier;
        }
    }
}

async fn claim_and_run(run: Run, claim: ClaimRunRequest, mut trail: Trail, mut reply: oneshot::Sender<Claimed>) {
    let origin = run.origin.clone();
    let claimed = origin
        .mesh()
        .coordinator
        .ask(claim.clone(), |mut registry, claim| async move { registry.claim_run(claim).await });
    let mut finish = FinishRunRequest {
        run_id: claim.run_id.clone(),
        key: claim.key.clone(),
        approval_id: claim.approval_id.clone(),
        outcome: None,
    };
    match claimed.await.map(|response| response.taken) {
        Ok(None) => {}
        Ok(Some(state)) => return drop(reply.send(Claimed::Taken(state))),
        Err(error) => {
            let may_be_stored = error.is(Reason::Unavailable);
            let _ = reply.send(Claimed::Refused(Err(error)));
            if may_be_stored {
                settle(origin, finish).await;
            }
            return;
        }
    }
    // Only a keyed call outlives its caller.
    let outcome = tokio::select! {
        biased;
        () = reply.closed(), if claim.key.is_none() => None,
        outcome = async { present::answer(&run, dispatch::attempts(&run, None, &mut trail).await?, &mut trail).await } => Some(outcome),
    };
    let began = trail.dispatched;
    trail.is_own = began;
    let outcome = outcome.map(|outcome| trail.finish(outcome));
    finish.outcome = outcome.as_ref().filter(|_| began).map(stored_form);
    let mut settling = std::pin::pin!(settle(origin, finish));
    let settled =
        (began && claim.key.is_none()) || tokio::time::timeout(STORE_PATIENCE, settling.as_mut()).await.is_ok();
    if let Some(outcome) = outcome {
        let _ = reply.send(if began { Claimed::Ran(outcome) } else { Claimed::Refused(outcome) });
    }
    if !settled {
        settling.await;
    }
}

fn stored_form(outcome: &Outcome) -> KeyState {
    let state = match outcome {
        Ok(answer)
            if (answer.output_json.len() + answer.summary.len())
                .max(answer.error.as_ref().map_or(0, Message::encoded_len))
                > MAX_STORED_ANSWER_BYTES =>
        {
            let message = format!(
                "the call with this key ended as {}, but an answer over 64 KiB is not kept",
                answer.status().label()
            );
            let mut error = MeshError::new(Reason::ResultNotKept, message);
            error.run_id.clone_from(&answer.run_id);
            State::Error(error.into())
        }
        Ok(answer) => State::Answer(answer.clone()),
        Err(error) => State::Error(error.clone().into()),
    };
    KeyState { state: Some(state) }
}

/// Stores how the run ended. It holds `origin`, and so the call's place in the router, which bounds how many wait here.
async fn settle(origin: Arc<Origin>, finish: FinishRunRequest) {
    let keep_trying = async {
        for retry in 0.. {
            match origin
                .mesh()
                .coordinator
                .ask(finish.clone(), |mut registry, finish| async move { registry.finish_run(finish).await })
                .await
            {
                Err(error) if error.is(Reason::Unavailable) => {
                    tokio::time::sleep(backoff(Duration::from_millis(100), Duration::from_secs(2), retry)).await;
                }
                done => return done.is_ok(),
            }
        }
        false
    };
    if tokio::time::timeout(STORING_TIME, keep_trying).await != Ok(true) {
        tracing::error!(run_id = finish.run_id, "cannot store how a run ended; its key will answer OUTCOME_UNKNOWN");
    }
}
