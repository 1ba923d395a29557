//! What takes a skill's place: a variant before the call, or a fallback after it has failed.
//!
//! A variant and a fallback skill are the same hop: one nested call, authorized again, never to a higher side-effect
//! level, and with no stand-in of its own. The caller knows only the contract that it called, so that holds too.

use std::sync::{Arc, atomic::Ordering};

use skillway_contract::Level;
use skillway_proto::{
    MeshError, Reason,
    v1::{Fallback, InvokeResponse, KeyUse},
};

use super::{Nesting, Origin, Outcome, call::Run, check, recall, resolve, trail::Trail};
use crate::catalogue::Skill;

/// The errors that say that the skill could not answer. The others are the caller's to mend, or a refusal.
const COVERED: [Reason; 12] = [
    Reason::NoWorker,
    Reason::Overloaded,
    Reason::RateLimited,
    Reason::Timeout,
    Reason::OutcomeUnknown,
    Reason::SkillUnavailable,
    Reason::SkillCrashed,
    Reason::SchemaViolation,
    Reason::AssertionFailed,
    Reason::StateViolation,
    Reason::DependencyFailed,
    Reason::DependencyUnavailable,
];

/// The call as the skill that was asked for would have run it.
pub(crate) struct Replaced(pub(super) Run);

/// The stand-in named `name`, if this caller can be sent there from `skill`.
fn usable(origin: &Origin, skill: &Skill, name: &str) -> Option<Arc<Skill>> {
    let target = resolve::callable(origin.mesh(), &name.parse().ok()?, origin.audience()).ok()?;
    let is_light_enough = origin.mesh().catalogue.reach(&target).level <= skill.form.contract.level();
    (origin.nesting.max_level.is_none() && target.is_offered() && is_light_enough).then_some(target)
}

async fn hop(origin: &Arc<Origin>, from: &Arc<Skill>, to: &Skill, key: Option<KeyUse>, trail: &mut Trail) -> Outcome {
    let prepared = from.form.prepared(origin.mesh()).await?.clone();
    let rewritten = check::arguments(origin, from, &prepared).await?;
    let run =
        Run { origin: origin.clone(), skill: from.clone(), prepared, rewritten, dependencies: None, deadline: None };
    let (max_level, replaces) = (Some(from.form.contract.level()), Some(Arc::new(Replaced(run))));
    let (name, nesting) = (&to.form.contract.name, Nesting { max_level, key, replaces, ..origin.nesting.clone() });
    let call =
        origin.nested(name.clone(), origin.request.arguments_json.clone(), trail.span, nesting).in_place_of(origin);
    trail.dispatched = true;
    origin.send(call).await.map(|answer| InvokeResponse { served_by: name.clone(), ..answer })
}

fn is_costly(skill: &Skill) -> bool {
    skill.form.contract.estimated_tokens() > 0 || skill.form.reports_tokens.load(Ordering::Relaxed)
}

pub(super) fn may_have_variant(origin: &Origin, skill: &Skill) -> bool {
    !skill.form.contract.variants.is_empty() || (!origin.request.conversation.is_empty() && is_costly(skill))
}

/// The outcome of the call if a variant takes it or refuses it; `None` if it is for the skill itself.
pub(super) async fn variant(
    origin: &Arc<Origin>,
    skill: &Arc<Skill>,
    key: Option<&KeyUse>,
    trail: &mut Trail,
) -> Option<Outcome> {
    let target = match choose_variant(origin, skill).await {
        Ok(target) => target?,
        Err(refusal) => return Some(Err(refusal)),
    };
    trail.is_own = false;
    Some(hop(origin, skill, &target, key.cloned(), trail).await)
}

async fn choose_variant(origin: &Arc<Origin>, skill: &Arc<Skill>) -> Result<Option<Arc<Skill>>, MeshError> {
    let (mesh, contract) = (origin.mesh(), &skill.form.contract);
    if !contract.variants.is_empty() {
        let (own_origin, own_skill, prepared) =
            (origin.clone(), skill.clone(), skill.form.prepared(mesh).await?.clone());
        let evaluate = move || {
            prepared
                .compiled
                .variants_that_apply(&own_origin.request.arguments_json, &own_origin.expression_context(&own_skill))
        };
        for variant in check::sized(mesh, origin.request.arguments_json.len(), evaluate)
            .await?
            .into_iter()
            .map(|index| &contract.variants[index])
        {
            let Some(name) = &variant.skill else {
                return Err(MeshError::new(
                    Reason::Disabled,
                    format!("{} is switched off when {}", contract.name, variant.when),
                ));
            };
            if let Some(target) = usable(origin, skill, name) {
                return Ok(Some(target));
            }
        }
    }
    let (budget, spent) = (mesh.options.conversation_budget, origin.conversation_tokens());
    // A stand-in was chosen as the cheaper way already.
    if budget == 0 || spent < budget || !is_costly(skill) || origin.nesting.max_level.is_some() {
        return Ok(None);
    }
    let cost = |skill: &Skill| (skill.form.contract.estimated_tokens(), is_costly(skill));
    let variants = contract.variants.iter().filter_map(|variant| usable(origin, skill, variant.skill.as_ref()?));
    let cheapest = variants.filter(|target| cost(target) < cost(skill)).min_by_key(|target| cost(target));
    let message = || {
        format!(
            "the conversation has spent {spent} of its {budget} tokens, which the router's --conversation-budget sets"
        )
    };
    cheapest.map(Some).ok_or_else(|| MeshError::new(Reason::BudgetExceeded, message()))
}

/// A stale result, then another skill, then the error with a message for the user.
pub(super) async fn fall_back(
    origin: &Arc<Origin>,
    skill: &Arc<Skill>,
    key: Option<KeyUse>,
    mut error: MeshError,
    trail: &mut Trail,
) -> Outcome {
    let contract = &skill.form.contract;
    let is_safe = (contract.level() == Level::Read || error.never_ran()) && !trail.dependency_effects;
    let Some(fallback) =
        contract.fallback.as_ref().filter(|_| is_safe && COVERED.iter().any(|reason| error.is(*reason)))
    else {
        return Err(error);
    };
    let marked =
        |answer, stale| InvokeResponse { fallback: Some(Fallback { reason: error.reason.clone(), stale }), ..answer };
    let mut substitute = if fallback.stale_cache {
        recall::stale(origin, skill, trail).await.map(|answer| marked(answer, true))
    } else {
        None
    };
    if let Some(target) =
        fallback.skill.as_ref().filter(|_| substitute.is_none()).and_then(|name| usable(origin, skill, name))
    {
        // A key that a run has used holds that run's error.
        match hop(origin, skill, &target, key.filter(|_| error.never_ran()), trail).await {
            Ok(answer) => substitute = Some(marked(answer, false)),
            // The caller must hear that the stand-in may have written, or needs an approval.
            Err(own) if own.is(Reason::NeedsApproval) || (!own.never_ran() && contract.level() > Level::Read) => {
                return Err(own);
            }
            Err(_) => {}
        }
    }
    if let Some(answer) = substitute {
        trail.covered = Some(error);
        return Ok(answer);
    }
    if let Some(message) = fallback.message.as_ref().filter(|_| error.fallback_message.is_empty()) {
        error.fallback_message.clone_from(message);
    }
    Err(error)
}
