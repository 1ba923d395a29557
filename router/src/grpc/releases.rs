//! What operators see and steer of versions and runs, within their skill patterns.

use std::{collections::HashMap, ops::Bound, time::Duration};

use skillway_proto::{
    MeshError, Reason,
    v1::{self, RunGroup, RunStatus},
};
use skillway_transport::auth::Principal;

use crate::{catalogue::unknown_skill, mesh::Mesh, run_id::RunId};

const PAGE_ROLLOUTS: usize = 500;
const PAGE_RUNS: usize = 100;
const REVIEWED: usize = 10;
const ECHO_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn list_rollouts(
    mesh: &Mesh,
    principal: &Principal,
    request: &v1::ListRolloutsRequest,
) -> Result<v1::ListRolloutsResponse, MeshError> {
    let snapshot = mesh.catalogue.snapshot()?;
    if !request.skill.is_empty() {
        let skill = snapshot
            .skills
            .get(request.skill.as_str())
            .filter(|_| principal.covers(&request.skill))
            .ok_or_else(|| unknown_skill(&request.skill))?;
        let undecided =
            || v1::Rollout { skill: request.skill.clone(), stable: skill.form.version.clone(), ..Default::default() };
        return Ok(v1::ListRolloutsResponse {
            rollouts: vec![skill.rollout.as_deref().cloned().unwrap_or_else(undecided)],
            ..Default::default()
        });
    }
    let rest = snapshot.rollouts.range::<_, str>((Bound::Included(request.page_token.as_str()), Bound::Unbounded));
    let mut rest = rest.filter(|(name, _)| principal.covers(name));
    let rollouts = rest.by_ref().take(PAGE_ROLLOUTS).map(|(_, rollout)| (**rollout).clone()).collect();
    Ok(v1::ListRolloutsResponse {
        rollouts,
        next_page_token: rest.next().map(|(name, _)| name.clone()).unwrap_or_default(),
    })
}

pub(crate) async fn change_rollout(
    mesh: &Mesh,
    principal: &Principal,
    change: v1::RolloutChange,
) -> Result<v1::Rollout, MeshError> {
    let skill = change.skill.clone();
    if !principal.covers(&skill) || !mesh.catalogue.snapshot()?.skills.contains_key(skill.as_str()) {
        return Err(unknown_skill(&skill));
    }
    let request = v1::SteerRolloutRequest { change: Some(change), operator: principal.name.clone() };
    let response =
        mesh.coordinator.ask(request, |mut registry, request| async move { registry.steer_rollout(request).await });
    let rollout = response.await?.rollout.unwrap_or_default();
    // So that the operator's next call on this router meets the change.
    let in_effect = mesh.catalogue.wait_for(|now| {
        now.rollouts.get(&skill).is_some_and(|seen| **seen == rollout || seen.changed_at_ms > rollout.changed_at_ms)
    });
    let _ = tokio::time::timeout(ECHO_PATIENCE, in_effect).await;
    Ok(rollout)
}

pub(crate) async fn health(
    mesh: &Mesh,
    principal: &Principal,
    request: v1::GetHealthRequest,
) -> Result<v1::GetHealthResponse, MeshError> {
    let request = v1::ReadHealthRequest { request: Some(request) };
    let response = mesh
        .coordinator
        .of_leader()
        .ask(request, |mut registry, request| async move { registry.read_health(request).await })
        .await?;
    let mut page = response.page.unwrap_or_default();
    page.versions.retain(|version| principal.covers(&version.skill));
    Ok(page)
}

pub(crate) async fn review(mesh: &Mesh, principal: &Principal) -> Result<v1::GetReviewResponse, MeshError> {
    let read =
        |mut registry: crate::coordinator::Client, request| async move { registry.read_run_groups(request).await };
    let mut groups = mesh.coordinator.of_leader().ask(v1::ReadRunGroupsRequest {}, read).await?.groups;
    groups.retain(|group| principal.covers(&group.skill));
    let worst =
        |fits: fn(&RunGroup) -> bool| groups.iter().filter(|group| fits(group)).take(REVIEWED).cloned().collect();
    let mut reasons: HashMap<&str, RunGroup> = HashMap::new();
    for group in groups.iter().filter(|group| group.input_hash.is_empty()) {
        let first = || RunGroup { reason: group.reason.clone(), run_id: group.run_id.clone(), ..Default::default() };
        reasons.entry(&group.reason).or_insert_with(first).count += group.count;
    }
    let mut reasons: Vec<RunGroup> = reasons.into_values().collect();
    reasons.sort_by(|left, right| (right.count, &left.reason).cmp(&(left.count, &right.reason)));
    reasons.truncate(REVIEWED);
    Ok(v1::GetReviewResponse {
        failures: worst(|group| group.caller.is_empty()),
        reasons,
        refusals: worst(|group| !group.caller.is_empty() && group.input_hash.is_empty()),
        repeats: worst(|group| !group.input_hash.is_empty()),
    })
}

pub(crate) async fn run(mesh: &Mesh, principal: &Principal, text: &str) -> Result<v1::GetRunResponse, MeshError> {
    let run_id = RunId::parse(text)
        .ok_or_else(|| MeshError::new(Reason::InvalidRequest, "a run id is 40 hexadecimal digits"))?;
    let own = mesh.runs.find(run_id).map(|record| record.to_wire());
    let request = v1::FindRunRequest {
        run_id: run_id.to_string(),
        router_prefix: if mesh.router_id.starts_with(run_id.router_prefix()) { "" } else { run_id.router_prefix() }
            .to_owned(),
        form_prefix: run_id.form_prefix().unwrap_or_default().to_owned(),
    };
    let found = mesh
        .coordinator
        .of_leader()
        .ask(request, |mut registry, request| async move { registry.find_run(request).await })
        .await;
    let mut run = match own {
        Some(record) => v1::GetRunResponse {
            record: Some(record),
            complete: true,
            ..found.ok().and_then(|found| found.run).unwrap_or_default()
        },
        None => found?.run.unwrap_or_default(),
    };
    let Some(record) = run.record.as_mut().filter(|record| principal.covers(&record.skill)) else {
        return Err(MeshError::new(
            Reason::NotFound,
            "no router has a record of this run, and its id names no stored contract",
        ));
    };
    if !run.complete {
        (record.run_id, record.group, record.started_at_us) =
            (run_id.to_string(), run_id.group().to_owned(), run_id.unix_seconds() * 1_000_000);
    }
    Ok(run)
}

/// The page token is the id of the last run that was listed.
pub(crate) fn list_runs(mesh: &Mesh, principal: &Principal, request: &v1::ListRunsRequest) -> v1::ListRunsResponse {
    let last = RunId::parse(&request.page_token)
        .and_then(|id| mesh.runs.find(id))
        .map(|record| record.started + record.duration);
    let records = mesh.runs.newest(PAGE_RUNS, |record| {
        principal.covers(record.skill())
            && (request.skill.is_empty() || record.skill() == request.skill)
            && (!request.failures_only || record.status != RunStatus::Success)
            && (request.page_token.is_empty() || last.is_some_and(|last| record.started + record.duration < last))
    });
    let next_page_token = records.get(PAGE_RUNS - 1).map(|record| record.run_id.to_string()).unwrap_or_default();
    v1::ListRunsResponse { runs: records.iter().map(|record| record.to_wire()).collect(), next_page_token }
}
