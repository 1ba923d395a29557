//! Running a skill's dependencies, each through the whole path, before the skill itself.

use std::{collections::BTreeMap, sync::Arc};

use skillway_contract::{Requirement, json::Json};
use skillway_proto::{MeshError, Reason};

use super::{Nesting, call::Run, resolve, trail::Trail};
use crate::catalogue::Skill;

/// Each dependency's result, by its name.
pub(super) type Results = BTreeMap<String, String>;

pub(super) async fn results(run: &Run, trail: &mut Trail) -> Result<Arc<Results>, MeshError> {
    let (origin, mesh, name) = (&run.origin, run.origin.mesh(), &run.contract().name);
    let mut results = trail.dependency_results.as_deref().cloned().unwrap_or_default();
    results.retain(|done, _| run.contract().dependencies.iter().any(|wanted| wanted.name == *done));
    let arguments = Json::parse_arguments(run.arguments())?;
    let mut calls = Vec::new();
    // All are looked at before any is started.
    for wanted in run.contract().dependencies.iter().filter(|wanted| !results.contains_key(&wanted.name)) {
        let skill = resolve::callable(mesh, wanted, origin.audience()).map_err(|error| {
            let cause = if error.is(Reason::UnknownSkill) { "a skill that you may not call" } else { &error.message };
            MeshError::new(Reason::DependencyUnavailable, format!("{name} lacks a dependency: {cause}"))
        })?;
        let key =
            Some(&origin.request.idempotency_key).filter(|key| !key.is_empty()).map(|key| format!("{key}/{name}"));
        let reach = mesh.catalogue.reach(&skill);
        let call = origin.nested(wanted.to_string(), named_by(&skill, &arguments), trail.span, Nesting::default());
        calls.push((
            wanted,
            !reach.idempotent && key.is_none(),
            call.keyed(key.filter(|_| !reach.idempotent).unwrap_or_default()),
        ));
    }
    let had_effects = trail.dependency_effects;
    trail.dependency_effects |= calls.iter().any(|(_, unsafe_to_repeat, _)| *unsafe_to_repeat);
    let running = calls
        .into_iter()
        .map(|(wanted, unsafe_to_repeat, call)| async move { (wanted, unsafe_to_repeat, origin.send(call).await) });
    let (mut failure, mut has_effects) = (None, had_effects);
    for (wanted, unsafe_to_repeat, outcome) in futures_util::future::join_all(running).await {
        has_effects |= unsafe_to_repeat && !outcome.as_ref().is_err_and(MeshError::never_ran);
        match outcome.and_then(|mut answer| answer.error.take().map_or(Ok(answer), |error| Err(error.into()))) {
            Ok(answer) => drop(results.insert(wanted.name.clone(), answer.output_json)),
            Err(error) => drop(failure.get_or_insert_with(|| failed(name, wanted, error))),
        }
    }
    trail.dependency_effects = has_effects;
    if results.values().map(String::len).sum::<usize>() + run.arguments().len() > mesh.options.max_payload_bytes {
        return Err(mesh.too_large("the arguments and the dependencies' results together are"));
    }
    failure.map_or(Ok(trail.dependency_results.insert(Arc::new(results)).clone()), Err)
}

/// The arguments that the dependency's schema names.
fn named_by(dependency: &Skill, arguments: &Json<'_>) -> String {
    let named =
        arguments.members().iter().filter(|(name, _)| dependency.form.shapes().input.fields.contains_key(&**name));
    Json::Object(named.cloned().collect()).to_string()
}

fn failed(skill: &str, dependency: &Requirement, mut cause: MeshError) -> MeshError {
    // The caller can mend these as it would for the skill itself.
    if [Reason::NeedsApproval, Reason::InvalidArguments, Reason::RateLimited].iter().any(|reason| cause.is(*reason)) {
        cause.message = format!("{skill} depends on {dependency}: {}", cause.message);
        cause.run_id.clear();
        return cause;
    }
    let mut error = MeshError::new(
        Reason::DependencyFailed,
        format!("{skill} depends on {dependency}, which ended in {cause} (run {})", cause.run_id),
    );
    error.fallback_message.clone_from(&cause.fallback_message);
    error.with_blame(cause.blame())
}
