//! Answering from the cache, or from a run that an identical call has begun.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use skillway_contract::{Digest, Level};
use skillway_proto::{
    MeshError, Reason,
    v1::{InvokeResponse, RunStatus},
};

use super::{
    Outcome,
    call::{Run, Trail},
    check, dispatch,
};
use crate::{cache::Key, workers::pick};

/// How long this call's result may be kept; `None` if it is neither kept nor taken from the cache.
pub(super) fn lifetime(run: &Run) -> Option<Duration> {
    let lifetime = run.contract().cache?.lifetime().filter(|_| run.contract().level() == Level::Read)?;
    // Without the leader, this router would not hear of the others' writes.
    let may_miss_writes =
        run.origin.mesh().limits.is_cut_off() && run.skill.form.reads.iter().any(|read| read.is_writable());
    (!may_miss_writes).then_some(lifetime)
}

async fn key(run: &Run, build: &str) -> Result<Key, MeshError> {
    let (origin, form) = (&run.origin, &run.skill.form);
    let mut digest = match run.contract().cache {
        Some(cache) if cache.class.is_shared() => Digest::default(),
        _ => run.credentials().fold(origin.identity().field(&origin.request.conversation), |digest, (name, secret)| {
            digest.field(name).field(secret)
        }),
    };
    // The form and not only its fingerprint, so that a shorter TTL or a narrower class applies at once.
    digest = digest.field(&form.id).field(build);
    digest = form.reads.iter().fold(digest, |digest, resource| digest.field(resource.epoch().to_le_bytes()));
    Ok(check::digest(origin, run.rewritten.clone(), digest).await?.bytes())
}

fn hit(run: &Run, key: &Key) -> Option<InvokeResponse> {
    Some(InvokeResponse {
        status: RunStatus::Success.into(),
        output_json: run.origin.mesh().cache.get(key)?.to_string(),
        cached: true,
        version: run.skill.form.version.clone(),
        ..Default::default()
    })
}

pub(super) async fn cached_or_shared(run: Run, lifetime: Duration, trail: &mut Trail) -> Outcome {
    // While two builds are live, a call is for one of them, and gets only that one's results.
    let build = pick(&run.skill.slots, |_| true).ok_or_else(|| dispatch::no_worker(&run.skill))?.build.clone();
    let key = key(&run, &build).await?;
    loop {
        if let Some(hit) = hit(&run, &key) {
            return Ok(hit);
        }
        let own_trail = trail.hand_over();
        let start = || run_and_keep(run.detached(), own_trail, key, build.clone(), lifetime).boxed();
        let (shared, began_it) = run.origin.mesh().cache.join(key, start);
        match shared.await {
            outcome if began_it => return outcome,
            // The limit that refused the run may be its caller's own.
            Err(error) if error.is(Reason::RateLimited) => {}
            outcome => {
                return outcome.map(|answer| InvokeResponse {
                    cached: answer.error.is_none(),
                    attempts: 0,
                    token_use: None,
                    ..answer
                });
            }
        }
    }
}

async fn run_and_keep(run: Run, mut trail: Trail, key: Key, build: Arc<str>, lifetime: Duration) -> Outcome {
    // A run that ended between the miss and the join has left its result.
    if let Some(hit) = hit(&run, &key) {
        return Ok(hit);
    }
    run.take_token().await?;
    let answer = dispatch::attempts(&run, Some(&build), &mut trail).await?;
    if answer.error.is_none() && trail.build == Some(build) {
        run.origin.mesh().cache.put(key, &answer.output_json, lifetime);
    }
    Ok(answer)
}
