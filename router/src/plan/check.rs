//! Checking a plan whole before any of it runs: skills, permissions, references and types.

use std::sync::Arc;

use skillway_contract::{
    Shape,
    json::{Json, pointer_steps},
};
use skillway_proto::{MeshError, Reason};

use super::{
    draft::{Draft, Step, tree},
    invalid,
    template::{self, INPUT, Reference},
};
use crate::{
    catalogue::Skill,
    heavy::is_heavy,
    path::{Origin, resolve},
};

/// Returns the version of each step's skill.
pub(super) async fn check(origin: &Origin, draft: &Draft, input: &Json<'_>) -> Result<Vec<Arc<Skill>>, MeshError> {
    let mut skills = Vec::new();
    for step in &draft.steps {
        let in_step = |mut error: MeshError| {
            error.message = format!("the step `{}`: {}", step.id, error.message);
            error
        };
        let skill = resolve::callable(origin.mesh(), &step.skill, origin.audience()).map_err(in_step)?;
        check_step(origin, step, &skill, &Earlier { draft, skills: &skills, input }).await.map_err(in_step)?;
        skills.push(skill);
        if is_heavy(origin.request.arguments_json.len()) {
            // Gives the pool's thread back between steps.
            tokio::task::yield_now().await;
        }
    }
    let earlier = Earlier { draft, skills: &skills, input };
    for reference in template::references(&tree(&draft.output)).map_err(invalid)? {
        earlier.part(&reference).map_err(|cause| invalid(format!("the output: {cause}")))?;
    }
    Ok(skills)
}

/// What a reference can point into.
struct Earlier<'a> {
    draft: &'a Draft,
    skills: &'a [Arc<Skill>],
    input: &'a Json<'a>,
}

enum Part<'a> {
    Known(&'a Json<'a>),
    Promised(&'a Shape),
}

impl<'a> Earlier<'a> {
    fn part(&self, reference: &Reference) -> Result<Part<'a>, String> {
        if reference.source == INPUT {
            return self
                .input
                .pointer(&reference.pointer)
                .map(Part::Known)
                .ok_or_else(|| format!("{reference} is not in the plan's input"));
        }
        let (_, skill) = self
            .draft
            .steps
            .iter()
            .zip(self.skills)
            .find(|(step, _)| step.id == reference.source)
            .expect("the steps are sorted");
        let output = &skill.form.shapes().output;
        output.part(&reference.steps()).map(Part::Promised).ok_or_else(|| {
            let fields: Vec<&String> = output.fields.keys().take(20).collect();
            format!("{reference} is not in what {} returns, which has {fields:?}", skill.form.contract.name)
        })
    }
}

async fn check_step(origin: &Origin, step: &Step, skill: &Arc<Skill>, earlier: &Earlier<'_>) -> Result<(), MeshError> {
    let (mesh, name) = (origin.mesh(), &skill.form.contract.name);
    if !skill.is_offered() {
        return Err(MeshError::new(Reason::NoWorker, format!("no worker of {name} is up")));
    }
    if !mesh.catalogue.reach(skill).forms.iter().all(|form| origin.caller.may_call(&form.contract)) {
        return Err(MeshError::new(
            Reason::DependencyUnavailable,
            format!("{name} depends on a skill that you may not call"),
        ));
    }
    let (mut unknown, mut bytes) = (Vec::new(), 0);
    let template = tree(&step.arguments);
    let arguments = template::fill(&template, &mut |reference| match earlier.part(&reference)? {
        Part::Known(value) => super::within_payload(mesh, &mut bytes, value.to_string().len()).map(|()| value.clone()),
        Part::Promised(shape) => {
            let wanted = skill.form.shapes().input.part(&pointer_steps(&reference.place).collect::<Vec<_>>());
            if let Some(misfit) = wanted.and_then(|wanted| shape.never_fits(wanted)) {
                return Err(format!("{reference} {misfit}"));
            }
            unknown.push(reference.place);
            Ok(Json::Null)
        }
    });
    let arguments = arguments.map_err(|cause| MeshError::new(Reason::InvalidPlan, cause))?;
    let compiled = &skill.form.prepared(mesh).await?.compiled;
    match unknown.is_empty() {
        true => compiled.check_arguments(&arguments.to_string(), &origin.expression_context(skill)).map(drop),
        false => compiled.check_partial_arguments(arguments, &unknown),
    }
}
