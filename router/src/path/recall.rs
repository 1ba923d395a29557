//! Answering from the cache, or from a run that an identical call has begun.
//!
//! What is kept is the handler's own result, so that assertions, redaction and the summary run for each caller.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use skillway_contract::{Digest, Level};
use skillway_proto::{
    MeshError, Reason,
    v1::{InvokeResponse, RunStatus},
};

use super::{Origin, Outcome, call::Run, check, dispatch, present, trail::Trail};
use crate::{cache::Key, catalogue::Skill, runs::Findings, workers::pick};

/// How long past its TTL a result can stand in as a fallback.
const STALE_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// How long this call's result may be kept; `None` if it is neither kept nor taken from the cache.
pub(super) fn lifetime(run: &Run) -> Option<Duration> {
    let lifetime = run.contract().cache?.lifetime().filter(|_| run.contract().level() == Level::Read)?;
    // Without the leader, this router would not hear of the others' writes.
    let may_miss_writes =
        run.origin.mesh().limits.is_cut_off() && run.skill.form.reads.iter().any(|read| read.is_writable());
    (!may_miss_writes).then_some(lifetime)
}

/// A digest of all that the result depends on, but for the build.
async fn identity(run: &Run) -> Result<Digest, MeshError> {
    let (origin, form) = (&run.origin, &run.skill.form);
    let pair = |digest: Digest, (name, value)| digest.field(name).field(value);
    let mut digest = match run.contract().cache {
        Some(cache) if cache.class.is_shared() => Digest::default(),
        _ => run.credentials().fold(origin.identity().field(&origin.request.conversation), pair),
    };
    // The form and not only its fingerprint, so that a shorter TTL or a narrower class applies at once.
    digest = run.dependencies.iter().flat_map(|results| results.iter()).fold(digest.field(&form.id), pair);
    digest = form.reads.iter().fold(digest, |digest, resource| digest.field(resource.epoch().to_le_bytes()));
    check::digest(origin, run.rewritten.clone(), digest).await
}

fn fresh_key(identity: &Digest, build: &str) -> Key {
    identity.clone().field("fresh").field(build).bytes()
}

/// Without the build, which nobody can name once the last worker is gone. The entry holds it.
fn stale_key(identity: &Digest) -> Key {
    identity.clone().field("stale").bytes()
}

fn from_cache(run: &Run, output: &str) -> InvokeResponse {
    let version = run.skill.form.version.clone();
    InvokeResponse {
        status: RunStatus::Success.into(),
        output_json: output.to_owned(),
        cached: true,
        version,
        ..Default::default()
    }
}

pub(super) async fn cached_or_shared(run: Run, lifetime: Duration, trail: &mut Trail) -> Outcome {
    // While two builds are live, a call is for one of them, and gets only that one's results.
    let build = pick(&run.skill.slots, |_| true).ok_or_else(|| dispatch::no_worker(&run.skill))?.build.clone();
    let (cache, identity) = (&run.origin.mesh().cache, identity(&run).await?);
    let key = fresh_key(&identity, &build);
    let answer = loop {
        if let Some((output, _)) = cache.get(&key) {
            break from_cache(&run, &output);
        }
        let own_trail = trail.hand_over();
        let (shared, began_it) = cache
            .join(key, || run_and_keep(run.detached(), own_trail, identity.clone(), build.clone(), lifetime).boxed());
        match shared.await {
            (outcome, findings) if began_it => {
                trail.findings = findings;
                break outcome?;
            }
            // The limit that refused the run may be its caller's own.
            (Err(error), _) if error.is(Reason::RateLimited) => {}
            (outcome, _) => {
                break outcome.map(|answer| InvokeResponse {
                    cached: answer.error.is_none(),
                    attempts: 0,
                    token_use: None,
                    ..answer
                })?;
            }
        }
    };
    present::answer(&run, answer, trail).await
}

async fn run_and_keep(
    run: Run,
    mut trail: Trail,
    identity: Digest,
    build: Arc<str>,
    lifetime: Duration,
) -> (Outcome, Findings) {
    let (cache, key) = (&run.origin.mesh().cache, fresh_key(&identity, &build));
    let attempt = async {
        // A run that ended between the miss and the join has left its result.
        if let Some((output, _)) = cache.get(&key) {
            return Ok(from_cache(&run, &output));
        }
        run.take_token().await?;
        dispatch::attempts(&run, Some(&build), &mut trail).await
    };
    let (outcome, findings) = (attempt.await, std::mem::take(&mut trail.findings));
    if let Ok(answer) = &outcome
        && answer.error.is_none()
        && findings.build.as_ref() == Some(&build)
        && !findings.undeclared_effects
        && (run.contract().assertions.is_empty() || present::passes(&run, answer).await)
    {
        let output = Arc::<str>::from(answer.output_json.as_str());
        if run.contract().fallback.as_ref().is_some_and(|fallback| fallback.stale_cache) {
            cache.put(stale_key(&identity), output.clone(), build.clone(), lifetime + STALE_FOR);
        }
        cache.put(key, output, build, lifetime);
    }
    (outcome, findings)
}

/// The last result of this very call, whatever its age, unless a write or other code has outdated it.
pub(super) async fn stale(origin: &Arc<Origin>, skill: &Arc<Skill>, trail: &mut Trail) -> Option<InvokeResponse> {
    let prepared = skill.form.prepared(origin.mesh()).await.ok()?.clone();
    let (rewritten, dependencies) =
        (check::arguments(origin, skill, &prepared).await.ok()?, trail.dependency_results.clone());
    let run = Run { origin: origin.clone(), skill: skill.clone(), prepared, rewritten, dependencies, deadline: None };
    lifetime(&run)?;
    let (output, build) = origin.mesh().cache.get(&stale_key(&identity(&run).await.ok()?))?;
    if !skill.slots.is_empty() && skill.slots.iter().all(|slot| slot.build != build) {
        return None;
    }
    present::answer(&run, from_cache(&run, &output), trail).await.ok()
}
