//! Choosing the version for a call: by its pin, and by the rollout.

use std::sync::{Arc, atomic::Ordering};

use skillway_contract::Requirement;
use skillway_proto::{MeshError, Reason};
use skillway_transport::unix_ms;
use xxhash_rust::xxh3::xxh3_64;

use super::{Origin, trail::Trail};
use crate::{
    caller::Caller,
    catalogue::{Skill, unknown_skill},
    mesh::Mesh,
};

/// How often calls to one deprecated form are written to the log. Each is noted in its record.
const DEPRECATION_LOG_INTERVAL_MS: u64 = 60_000;

/// Whose call it is, as far as a rollout cares.
#[derive(Clone, Copy)]
pub(crate) struct Audience<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) user: &'a str,
    pub(crate) conversation: &'a str,
}

pub(super) fn version(
    origin: &Origin,
    trail: &mut Trail,
    unreachable: Option<&Arc<Skill>>,
) -> Result<Arc<Skill>, MeshError> {
    let mesh = origin.mesh();
    let skill = choose(mesh, &origin.wanted, origin.audience(), unreachable)?;
    trail.run_id.assign(&skill.form.id, skill.is_canary());
    trail.skill = Some(skill.clone());
    check(mesh, &skill, origin.audience())?;
    if origin.nesting.max_level.is_some_and(|most| mesh.catalogue.reach(&skill).level > most) {
        return Err(MeshError::new(Reason::PermissionDenied, "a stand-in may not have a higher side-effect level"));
    }
    let by_contract = skill.form.contract.observability.as_ref().and_then(|observability| observability.tracing);
    trail.span.own.sampled =
        mesh.telemetry.exports_spans() && by_contract.unwrap_or(origin.span.own.sampled || skill.is_canary());
    if skill.deprecation().is_some() {
        trail.findings.notes = vec!["the skill is deprecated".to_owned()];
        let is_due = |logged| (logged + DEPRECATION_LOG_INTERVAL_MS <= unix_ms()).then(unix_ms);
        if skill.form.deprecation_logged_ms.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_ok() {
            let (name, version) = (&skill.form.contract.name, &skill.form.version);
            tracing::warn!(
                skill = name,
                version,
                caller = origin.caller.principal.name,
                "a deprecated skill is being called"
            );
        }
    }
    Ok(skill)
}

/// The version that this audience gets, if it can be called.
pub(crate) fn callable(mesh: &Mesh, wanted: &Requirement, audience: Audience<'_>) -> Result<Arc<Skill>, MeshError> {
    let skill = choose(mesh, wanted, audience, None)?;
    check(mesh, &skill, audience).map(|()| skill)
}

/// Counts a corrected pick against the version that this audience gets.
pub(crate) fn count_correction(mesh: &Mesh, skill: &str, audience: Audience<'_>) {
    if let Some(skill) = skill.parse().ok().and_then(|wanted| callable(mesh, &wanted, audience).ok()) {
        mesh.runs.corrected(&skill.form);
    }
}

/// Whether a version that cannot be reached has another to spill to.
pub(super) fn has_other(origin: &Origin, unreachable: &Arc<Skill>) -> bool {
    let other = choose(origin.mesh(), &origin.wanted, origin.audience(), Some(unreachable));
    other.is_ok_and(|other| other.is_offered() && other.form.version != unreachable.form.version)
}

fn check(mesh: &Mesh, skill: &Skill, audience: Audience<'_>) -> Result<(), MeshError> {
    if let Some(refusal) = skill.refusal(audience.caller, |caller, name| mesh.catalogue.may_know(caller, name)) {
        return Err(refusal);
    }
    if skill.rollout.as_ref().is_some_and(|rollout| rollout.canary_group_only) && !is_in_canary_group(mesh, audience) {
        let name = &skill.form.contract.name;
        return Err(MeshError::new(
            Reason::Disabled,
            format!("{name} is new; an operator opens it with `skillway rollout enable {name}`"),
        ));
    }
    Ok(())
}

fn choose(
    mesh: &Mesh,
    wanted: &Requirement,
    audience: Audience<'_>,
    unreachable: Option<&Arc<Skill>>,
) -> Result<Arc<Skill>, MeshError> {
    let stable = mesh.catalogue.get(&wanted.name)?;
    let may_call = |skill: &&Arc<Skill>| audience.caller.may_call(&skill.form.contract);
    if stable.others.is_empty() && wanted.range.is_none() {
        return if may_call(&&stable) { Ok(stable) } else { Err(unknown_skill(&wanted.name)) };
    }
    // The list shows the stable version, so without a pin that one decides whether the skill exists for the caller.
    if !stable.versions().take(if wanted.range.is_none() { 1 } else { usize::MAX }).any(|skill| may_call(&skill)) {
        return Err(unknown_skill(&wanted.name));
    }
    let matching = stable.versions().filter(may_call).filter(|skill| wanted.admits(skill.version()));
    let open = matching.clone().filter(|skill| {
        skill.barred.is_none() && unreachable.is_none_or(|other| other.form.version != skill.form.version)
    });
    let (canary, regular) =
        (open.clone().find(|skill| skill.is_canary()), open.clone().find(|skill| !skill.is_canary()));
    let chosen = match (canary, regular) {
        (Some(canary), Some(regular)) if !gets_canary(mesh, canary, regular, audience) => Some(regular),
        _ => canary.or(regular).or(matching.clone().next()),
    };
    chosen.cloned().ok_or_else(|| no_match(&stable, wanted))
}

fn no_match(stable: &Arc<Skill>, wanted: &Requirement) -> MeshError {
    let notices = stable.rollout.iter().flat_map(|rollout| &rollout.deprecations);
    if notices
        .filter(|notice| notice.retired)
        .any(|notice| notice.version.is_empty() || wanted.admits(notice.version.parse().ok().as_ref()))
    {
        return MeshError::new(Reason::Retired, format!("{wanted} has been retired"));
    }
    let live: Vec<&str> =
        stable.versions().filter(|skill| skill.is_offered()).map(|skill| skill.form.version.as_str()).collect();
    MeshError::new(Reason::NoWorker, format!("no live version matches {wanted}; the live ones are {live:?}"))
}

fn is_in_canary_group(mesh: &Mesh, audience: Audience<'_>) -> bool {
    mesh.options.is_in_canary_group(&audience.caller.principal.name, audience.user)
}

/// The same on every router, and for every call of one conversation.
fn gets_canary(mesh: &Mesh, canary: &Skill, regular: &Skill, audience: Audience<'_>) -> bool {
    let Some(rollout) = canary.rollout.as_ref().filter(|_| !is_in_canary_group(mesh, audience)) else { return true };
    // As the stable version's workers go, the canary takes up their calls, as far as it has workers of its own.
    let (left, own) = (regular.slots.len() as u32, canary.slots.len() as u32);
    let spilled = (100 * rollout.stable_workers.saturating_sub(left) / rollout.stable_workers.max(1))
        .min(100 * own / (left + own).max(1));
    let subject = if audience.conversation.is_empty() { audience.user } else { audience.conversation };
    let draw = match subject {
        "" => fastrand::u64(..),
        subject => {
            xxh3_64([&rollout.skill, &rollout.canary, &audience.caller.principal.name, subject].join("\0").as_bytes())
        }
    };
    draw % 100 < rollout.percent.max(if rollout.held { 0 } else { spilled }).into()
}
