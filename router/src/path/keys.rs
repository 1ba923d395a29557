//! Finding the earlier call with the same idempotency key.

use std::{sync::Arc, time::Duration};

use skillway_contract::Digest;
use skillway_proto::{
    MeshError, Reason,
    v1::{InvokeResponse, KeyState, KeyUse, LookUpKeyRequest, key_state::State},
};
use skillway_transport::backoff;

use super::{
    Outcome,
    call::{Origin, Trail},
    check,
};

/// The call's key, scoped to its caller, user and skill.
pub(super) async fn key_use(origin: &Arc<Origin>) -> Result<Option<KeyUse>, MeshError> {
    let request = &origin.request;
    if request.idempotency_key.is_empty() {
        return Ok(None);
    }
    // A stored answer is given only to one who may still call the skill.
    origin.mesh().catalogue.find(&request.skill, &origin.caller)?;
    let key = origin.identity().field(&request.skill).field(&request.idempotency_key).hex();
    Ok(Some(KeyUse { key, arguments: Box::pin(check::digest(origin, None, Digest::default())).await?.hex() }))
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
