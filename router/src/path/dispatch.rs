//! Getting a call to a worker: balancing, timeouts and retries.

use std::{sync::Arc, time::Duration};

use skillway_contract::Contract;
use skillway_proto::{
    MeshError, Reason,
    v1::{CallContext, ExecuteRequest, ExecuteResponse, InvokeResponse, execute_response::Outcome as Answer},
};
use skillway_transport::{backoff, mux::Lost};
use tokio::time::Instant;
use tower::retry::budget::Budget;

use super::{
    Outcome,
    call::Run,
    judge::{self, Ending, Fault},
    trail::Trail,
};
use crate::{
    catalogue::Skill,
    workers::{Seat, Slot, pick},
};

/// What a refused caller is told to wait.
pub(super) const OVERLOAD_PAUSE: Duration = Duration::from_millis(100);

/// For an idempotent skill with no `retry`. Its timeouts are not retried, which would multiply the wait unasked.
const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How many workers may turn one attempt down, and how long finding out takes at most.
const MAX_PASSED: usize = 16;
const CONNECTING_TIME: Duration = Duration::from_secs(10);

/// A worker that stops a handler at its timeout gets this long to say which state that was in.
const STATE_REPORT_TIME: Duration = Duration::from_millis(90);

fn max_attempts(contract: &Contract) -> u32 {
    if contract.is_idempotent() { contract.retry.map_or(DEFAULT_ATTEMPTS, |retry| retry.max_attempts) } else { 1 }
}

/// The longest that all attempts together can take.
pub(super) fn longest(contract: &Contract) -> Duration {
    let attempts = max_attempts(contract);
    (contract.attempt_timeout() + CONNECTING_TIME) * attempts + LONGEST_BACKOFF * (attempts - 1)
}

pub(super) fn no_worker(skill: &Skill) -> MeshError {
    MeshError::new(Reason::NoWorker, format!("no worker of {} is up", skill.form.contract.name))
}

/// Marks what the skill writes as written when an attempt that may have run ends, in whatever way.
struct Writes<'a>(Option<&'a Run>);

impl Drop for Writes<'_> {
    fn drop(&mut self) {
        if let Some(run) = self.0 {
            run.skill.form.writes.iter().for_each(|resource| run.origin.mesh().resources.written(resource));
        }
    }
}

/// Runs the call, on a worker with the `preferred` build if one is free.
///
/// A handler that may have begun is run again only if its skill is idempotent.
pub(super) async fn attempts(run: &Run, preferred: Option<&str>, trail: &mut Trail) -> Outcome {
    let (contract, budget) = (run.contract(), run.prepared.retry_budget.as_ref());
    budget.inspect(|budget| budget.deposit());
    let (mut skill, mut last_failure): (_, Option<(MeshError, Arc<Slot>)>) = (run.skill.clone(), None);
    let mut attempt = 1;
    loop {
        let avoided = last_failure.as_ref().map(|(_, slot)| slot);
        let wanted = |slot: &Arc<Slot>| {
            avoided.is_none_or(|other| !Arc::ptr_eq(other, slot)) && preferred.is_none_or(|build| *slot.build == *build)
        };
        let (slot, ending) = match deliver(run, &skill, wanted, attempt, trail).await {
            Ok(delivered) => delivered,
            Err(refusal) => return Err(last_failure.map_or(refusal, |(error, _)| error)),
        };
        let Fault { error, passing } = match judge::ending(run, &slot, ending, trail).await {
            Ok(answer) => {
                return Ok(InvokeResponse { attempts: attempt, version: skill.form.version.clone(), ..answer });
            }
            Err(fault) => fault,
        };
        let first_pause = contract.retry.and_then(|retry| retry.backoff).map_or(DEFAULT_BACKOFF, |period| period.0);
        let pause = backoff(first_pause, LONGEST_BACKOFF, attempt - 1);
        let retry = passing
            && attempt < max_attempts(contract)
            && (contract.retry.is_some() || !error.is(Reason::Timeout))
            && run.deadline.is_none_or(|deadline| Instant::now() + pause < deadline)
            && budget.is_some_and(Budget::withdraw);
        let pause_and_pay = async { (tokio::time::sleep(pause).await, run.take_token().await).1 };
        if !retry || Box::pin(pause_and_pay).await.is_err() {
            return Err(error);
        }
        let same_interface = |newer: &Arc<Skill>| {
            newer.form.fingerprint == skill.form.fingerprint && newer.form.version == skill.form.version
        };
        skill = run.origin.mesh().catalogue.newer(&skill).filter(same_interface).unwrap_or(skill);
        (last_failure, attempt) = (Some((error, slot)), attempt + 1);
    }
}

/// Offers one attempt to worker after worker until one may have begun it. An error means that none did.
async fn deliver(
    run: &Run,
    skill: &Skill,
    wanted: impl Fn(&Arc<Slot>) -> bool,
    attempt: u32,
    trail: &mut Trail,
) -> Result<(Arc<Slot>, Ending), MeshError> {
    let limit = run.contract().max_concurrency.unwrap_or(u32::MAX);
    let (mut passed, mut pushed_back, mut unreachable): (Vec<Arc<Slot>>, _, _) = (Vec::new(), None, false);
    let mut give_up_at = None;
    while passed.len() < MAX_PASSED && give_up_at.is_none_or(|end| Instant::now() < end) {
        let free = |slot: &Arc<Slot>| slot.running() < limit && !passed.iter().any(|other| Arc::ptr_eq(other, slot));
        let Some(slot) = pick(&skill.slots, |slot| free(slot) && wanted(slot) && slot.is_healthy())
            .or_else(|| pick(&skill.slots, free))
        else {
            break;
        };
        let Some(_seat) = Seat::take(slot, limit) else { continue };
        match offer(run, slot, attempt, trail).await {
            Ok(ending) => return Ok((slot.clone(), ending)),
            Err(Declined::Full(why)) => pushed_back = Some(why),
            Err(Declined::Unreachable) => unreachable = true,
        }
        passed.push(slot.clone());
        give_up_at.get_or_insert_with(|| Instant::now() + CONNECTING_TIME / 2);
    }
    let name = &run.contract().name;
    let message = match pushed_back {
        Some(why) => format!("every worker of {name} turned the call down: {why:.200}"),
        None if skill.slots.is_empty() || (unreachable && skill.slots.iter().all(|slot| slot.running() < limit)) => {
            return Err(MeshError::new(Reason::NoWorker, format!("no worker of {name} can be reached")));
        }
        None => format!("every worker of {name} is running its `max_concurrency` of {limit} calls"),
    };
    Err(MeshError::new(Reason::Overloaded, message).with_retry_after(OVERLOAD_PAUSE))
}

/// Why it is certain that a worker did not begin a call.
enum Declined {
    Full(String),
    Unreachable,
}

async fn offer(run: &Run, slot: &Arc<Slot>, attempt: u32, trail: &mut Trail) -> Result<Ending, Declined> {
    let worker = &slot.worker;
    let channel = worker.channel(run.origin.path().index).await.map_err(|error| {
        if !worker.breaker.is_ejected() && worker.breaker.failed() {
            tracing::warn!(worker = worker.id, "ejecting a worker: {}", error.message);
        }
        Declined::Unreachable
    })?;
    let (started, timeout) = (Instant::now(), run.contract().attempt_timeout());
    let time_left = run.deadline.map_or(timeout, |deadline| timeout.min(deadline.saturating_duration_since(started)));
    let request = request(run, slot, trail, attempt, time_left);
    let report_time = if run.contract().state_machine.is_some() { STATE_REPORT_TIME } else { Duration::ZERO };
    let (earlier, mut writes) = (std::mem::replace(&mut trail.dispatched, true), Writes(Some(run)));
    let declined = match tokio::time::timeout_at(
        started + timeout + report_time,
        channel.execute(request, run.origin.progress.clone()),
    )
    .await
    {
        Ok(Ok(ExecuteResponse { outcome: Some(Answer::NotStarted(refusal)), .. })) => Declined::Full(refusal.message),
        Ok(Err(Lost::Full)) => Declined::Full("its stream is full".to_owned()),
        Ok(Err(Lost::Unsent)) => Declined::Unreachable,
        ending => {
            let elapsed = started.elapsed();
            if run.skill.slots.len() > 1 {
                slot.observe(elapsed);
            }
            (trail.findings.attempts, trail.findings.worker) = (attempt, Some((worker.id.clone(), started, elapsed)));
            return Ok(match ending {
                Ok(Ok(response)) => Ending::Answered(response),
                Ok(Err(Lost::Sent(cause))) => Ending::Lost(cause),
                Ok(Err(_)) => Ending::TooLarge,
                Err(_) => Ending::TimedOut,
            });
        }
    };
    (trail.dispatched, writes.0) = (earlier, None);
    Err(declined)
}

fn request(run: &Run, slot: &Slot, trail: &Trail, attempt: u32, time_left: Duration) -> ExecuteRequest {
    let (origin, form) = (&run.origin, &run.skill.form);
    let mut context = CallContext {
        run_id: trail.run_id.as_str().to_owned(),
        timeout_ms: time_left.as_millis() as u64 + 1,
        traceparent: trail.span.handed_on(trail.span.of_attempt()).header(),
        attempt,
        ..Default::default()
    };
    context.dependency_results.extend(run.dependencies.iter().flat_map(|results| (**results).clone()));
    // A handler that never learns who is calling cannot put one caller's data in a result that others get.
    if !form.contract.cache.is_some_and(|cache| cache.class.is_shared()) {
        context.principal.clone_from(&origin.caller.principal.name);
        context.user.clone_from(&origin.request.user);
        context.user_verified = origin.caller.user.is_some();
        context.conversation.clone_from(&origin.request.conversation);
        context.idempotency_key.clone_from(&origin.request.idempotency_key);
        context.tracestate.clone_from(&origin.request.tracestate);
        context.credentials.extend(run.credentials().map(|(name, secret)| (name.clone(), secret.clone())));
    }
    ExecuteRequest {
        skill: form.contract.name.clone(),
        arguments_json: run.arguments().to_owned(),
        context: Some(context),
        version: form.version.clone(),
        fingerprint: form.fingerprint.clone(),
        build_id: String::from(&*slot.build),
        max_concurrency: form.contract.max_concurrency.unwrap_or(0),
    }
}
