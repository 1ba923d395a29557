//! Finding the earlier call with the same idempotency key.

use std::{sync::Arc, time::Duration};

use skillway_contract::Digest;
use skillway_proto::{
    MeshError, Reason,
    v1::{ClaimRunRequest, InvokeResponse, KeyState, KeyUse, LookUpKeyRequest, key_state::State},
};
use skillway_transport::backoff;

use super::{Origin, Outcome, check, trail::Trail};
use crate::run_id::RunId;

/// The call's key, scoped to its caller, user and skill.
pub(super) async fn key_use(origin: &Arc<Origin>) -> Result<Option<KeyUse>, MeshError> {
    let (name, key, nesting) = (&origin.wanted.name, &origin.request.idempotency_key, &origin.nesting);
    if key.is_empty() || nesting.max_level.is_some() {
        return Ok(nesting.key.clone());
    }
    // A stored answer is given only to one who may still call the skill.
    origin.mesh().catalogue.find(name, &origin.caller)?;
    let arguments = if nesting.is_step {
        String::new()
    } else {
        Box::pin(check::digest(origin, None, Digest::default())).await?.hex()
    };
    let key = if nesting.is_derived {
        derived(origin, name, key).key
    } else {
        origin.identity().field(name).field(key).hex()
    };
    Ok(Some(KeyUse { key, arguments }))
}

/// A key that the router has made up, which no key of the caller's own can meet.
pub(crate) fn derived(origin: &Origin, skill: &str, key: &str) -> KeyUse {
    KeyUse { key: origin.identity().field(skill).field(key).field("derived").hex(), arguments: String::new() }
}

/// What [`store`] has kept under `key`.
pub(crate) async fn stored(origin: &Origin, key: &KeyUse) -> Result<Option<InvokeResponse>, MeshError> {
    answer_in(read(origin, key).await?)
}

/// Keeps `answer` under `key`, unless another is there first. Returns the one that is kept.
pub(crate) async fn store(origin: &Origin, key: KeyUse, answer: InvokeResponse) -> Result<InvokeResponse, MeshError> {
    let mesh = origin.mesh();
    let claim = ClaimRunRequest {
        run_id: RunId::new(&mesh.router_id).to_string(),
        key: Some(key),
        answer: Some(answer.clone()),
        ..Default::default()
    };
    let response =
        mesh.coordinator.ask(claim, |mut registry, claim| async move { registry.claim_run(claim).await }).await?;
    Ok(answer_in(response.taken.unwrap_or_default())?.unwrap_or(answer))
}

fn answer_in(state: KeyState) -> Result<Option<InvokeResponse>, MeshError> {
    match state.state {
        Some(State::Answer(answer)) => Ok(Some(answer)),
        Some(State::Error(error)) => Err(error.into()),
        Some(State::Running(_)) | None => Ok(None),
    }
}

/// The earlier call's outcome, waiting for it if it is still running; `None` if the key is free.
pub(super) async fn look_up(origin: &Origin, key: &KeyUse, trail: &mut Trail) -> Result<Option<Outcome>, MeshError> {
    let state = read(origin, key).await?;
    follow(origin, key, state, trail).await
}

async fn read(origin: &Origin, key: &KeyUse) -> Result<KeyState, MeshError> {
    let request = LookUpKeyRequest { key: Some(key.clone()) };
    let response = origin
        .mesh()
        .coordinator
        .ask(request, |mut registry, request| async move { registry.look_up_key(request).await });
    Ok(response.await?.state.unwrap_or_default())
}

/// Follows a key from `state` until its run has ended, or has given the key back.
pub(super) async fn follow(
    origin: &Origin,
    key: &KeyUse,
    mut state: KeyState,
    trail: &mut Trail,
) -> Result<Option<Outcome>, MeshError> {
    let mut polls = 0;
    loop {
        // A call that gets another run's outcome is no run of its own.
        trail.is_own = state
            .state
            .as_ref()
            .is_none_or(|state| matches!(state, State::Error(error) if error.reason == Reason::KeyConflict.name()));
        let run_id = match state.state {
            Some(State::Answer(answer)) => return Ok(Some(Ok(InvokeResponse { replayed: true, ..answer }))),
            Some(State::Error(error)) => return Ok(Some(Err(error.into()))),
            Some(State::Running(run_id)) => run_id,
            None => {
                trail.dispatched = false;
                return Ok(None);
            }
        };
        trail.dispatched = true;
        tokio::time::sleep(backoff(Duration::from_millis(5), Duration::from_millis(250), polls)).await;
        polls += 1;
        state = read(origin, key).await.map_err(|cause| {
            let message =
                format!("the call with this key was running, and {}; ask again with the same key", cause.message);
            let mut error = MeshError::new(Reason::OutcomeUnknown, message);
            error.run_id = run_id;
            error
        })?;
    }
}
