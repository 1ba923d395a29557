//! A plan that has passed its checks. A keyed one is stored, so that every later try runs the same graph and versions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillway_contract::{Digest, Level, json::Json};
use skillway_proto::{
    MAX_STORED_ANSWER_BYTES, MeshError, Reason,
    v1::{InvokeResponse, KeyUse, PlanStep, StepState},
};

use super::{
    check,
    draft::{Draft, Needs, Written, tree},
    goal, invalid,
};
use crate::{
    catalogue::Skill,
    path::{Origin, keys, resolve},
};

const FORMAT: u32 = 1;

/// How a step of a keyed plan survives to the next try.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Keeping {
    /// It runs again.
    Nothing,
    /// It only reads, but a write uses its result, which is stored once it is there.
    Result,
    /// It writes, so it is claimed before it runs.
    Run,
}

pub(super) struct Graph {
    /// Sorted, with each skill pinned to the version that was checked.
    pub(super) draft: Draft,
    pub(super) needs: Needs,
    pub(super) keeping: Vec<Keeping>,
    /// What is reported of each step before it runs.
    pub(super) reports: Vec<PlanStep>,
}

/// What is stored of a keyed plan. The steps of a written one come with every try.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    planned: Option<Draft>,
    versions: Vec<String>,
    keeping: Vec<Keeping>,
}

impl Graph {
    pub(super) async fn prepare(origin: &Origin, written: &Written, dry_run: bool) -> Result<Self, MeshError> {
        let request = &origin.request;
        if request.idempotency_key.is_empty() {
            let (draft, needs, skills) = checked(origin, written).await?;
            let graph = Self::new(origin, draft, needs, vec![Keeping::Nothing; skills.len()], &versions(&skills));
            let writes = graph.reports.iter().filter(|step| step.level > Level::Read as u32).count();
            if !dry_run && writes > 1 && graph.reports.iter().any(|step| step.needs_approval) {
                return Err(invalid(
                    "it will stop for an approval, and has other writes that a second try would repeat; give it an idempotency key",
                ));
            }
            return Ok(graph);
        }
        let arguments = Digest::default().field(Json::parse_arguments(&request.arguments_json)?.canonical()).hex();
        let key = KeyUse { key: origin.identity().field("").field(&request.idempotency_key).hex(), arguments };
        let stored = match keys::stored(origin, &key).await? {
            Some(stored) => stored,
            None => {
                let (draft, needs, skills) = checked(origin, written).await?;
                let stored = Stored {
                    format: FORMAT,
                    keeping: keeping(origin, &needs, &skills),
                    versions: versions(&skills),
                    planned: written.want.as_ref().map(|_| draft),
                };
                let answer = InvokeResponse {
                    output_json: serde_json::to_string(&stored).expect("only string keys"),
                    ..Default::default()
                };
                if answer.output_json.len() > MAX_STORED_ANSWER_BYTES {
                    return Err(MeshError::new(Reason::TooLarge, "the graph of a keyed plan takes 64 KiB at most"));
                }
                if dry_run { answer } else { keys::store(origin, key, answer).await? }
            }
        };
        let stored = serde_json::from_str::<Stored>(&stored.output_json).ok().filter(|stored| stored.format == FORMAT);
        let stored = stored
            .ok_or_else(|| MeshError::new(Reason::Internal, "the plan with this key was stored by a later release"))?;
        let mut draft = stored.planned.unwrap_or_else(|| as_written(written));
        let needs = draft.sort()?;
        Ok(Self::new(origin, draft, needs, stored.keeping, &stored.versions))
    }

    fn new(origin: &Origin, mut draft: Draft, needs: Needs, keeping: Vec<Keeping>, versions: &[String]) -> Self {
        for (step, version) in draft.steps.iter_mut().zip(versions).filter(|(_, version)| !version.is_empty()) {
            step.skill.range = format!("={version}").parse().ok();
        }
        let reports = draft.steps.iter().zip(&needs).zip(versions).map(|((step, needs), version)| {
            // On a later try a finished step's skill may be gone, and is not missed.
            let reach = resolve::callable(origin.mesh(), &step.skill, origin.audience())
                .ok()
                .map(|skill| origin.mesh().catalogue.reach(&skill));
            let contracts = || reach.iter().flat_map(|reach| &reach.forms).map(|form| &form.contract);
            PlanStep {
                id: step.id.clone(),
                skill: step.skill.name.clone(),
                version: version.clone(),
                arguments_json: tree(&step.arguments).to_string(),
                needs: needs.iter().map(|need| draft.steps[*need].id.clone()).collect(),
                level: reach.as_ref().map_or(0, |reach| reach.level as u32),
                side_effects: contracts()
                    .flat_map(|contract| contract.side_effects.iter().flatten())
                    .map(ToString::to_string)
                    .collect(),
                needs_approval: contracts().any(|contract| origin.caller.needs_approval(origin.mesh(), contract)),
                estimated_tokens: contracts().map(|contract| contract.estimated_tokens()).sum(),
                state: StepState::NotRun.into(),
                ..Default::default()
            }
        });
        Self { reports: reports.collect(), draft, needs, keeping }
    }
}

fn as_written(written: &Written) -> Draft {
    Draft { steps: written.steps.clone().unwrap_or_default(), output: written.output.clone() }
}

async fn checked(origin: &Origin, written: &Written) -> Result<(Draft, Needs, Vec<Arc<Skill>>), MeshError> {
    let input = tree(&written.input);
    let mut draft = match &written.want {
        Some(want) => goal::plan(origin, &input, want, &written.using)?,
        None => as_written(written),
    };
    let needs = draft.sort()?;
    let skills = check::check(origin, &draft, &input).await?;
    Ok((draft, needs, skills))
}

fn versions(skills: &[Arc<Skill>]) -> Vec<String> {
    skills.iter().map(|skill| skill.form.version.clone()).collect()
}

fn keeping(origin: &Origin, needs: &Needs, skills: &[Arc<Skill>]) -> Vec<Keeping> {
    let is_write = |skill: &Arc<Skill>| origin.mesh().catalogue.reach(skill).level > Level::Read;
    let mut keeping: Vec<Keeping> =
        skills.iter().map(|skill| if is_write(skill) { Keeping::Run } else { Keeping::Nothing }).collect();
    for index in (0..needs.len()).rev() {
        for need in &needs[index] {
            if keeping[index] != Keeping::Nothing && keeping[*need] == Keeping::Nothing {
                keeping[*need] = Keeping::Result;
            }
        }
    }
    keeping
}
