//! Storing, listing and removing learned examples.

use std::{collections::HashSet, ops::Bound, time::Duration};

use skillway_contract::Digest;
use skillway_proto::{
    MeshError, Reason,
    v1::{self, Example},
};
use skillway_selection::MAX_EXAMPLE_BYTES;
use skillway_transport::auth::Principal;

use super::learned::View;
use crate::{
    caller::Caller,
    mesh::Mesh,
    path::resolve::{Audience, count_correction},
};

const MAX_VERDICTS: usize = 500;
const PAGE_EXAMPLES: usize = 500;
/// Less than a client waits for one router.
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) async fn feedback(
    mesh: &Mesh,
    caller: Caller,
    request: v1::FeedbackRequest,
) -> Result<v1::FeedbackResponse, MeshError> {
    if request.verdicts.len() > MAX_VERDICTS {
        return Err(MeshError::new(Reason::TooLarge, format!("one request holds {MAX_VERDICTS} verdicts at most")));
    }
    let examples = request.verdicts.iter().map(|verdict| example(mesh, &caller, verdict));
    let examples = examples.collect::<Result<Vec<_>, _>>()?;
    let ids: Vec<String> = examples.iter().map(|example| example.id.clone()).collect();
    // A verdict that is sent again is no second correction.
    let before = mesh.selecting.learned.view().await.unwrap_or_default().examples;
    let is_new = |(example, _): &(&Example, &v1::Verdict)| {
        before.get(&example.id).is_none_or(|known| known.skill != example.skill)
    };
    let new = examples.iter().zip(&request.verdicts).filter(is_new).map(|(_, verdict)| verdict);
    let corrections: Vec<_> =
        new.filter(|verdict| !verdict.picked.is_empty() && verdict.picked != verdict.skill).collect();
    let store =
        |mut registry: crate::coordinator::Client, request| async move { registry.store_examples(request).await };
    let revision = mesh.coordinator.ask(v1::StoreExamplesRequest { examples }, store).await?.revision;
    for verdict in corrections {
        let user = caller.user.as_ref().map_or(&verdict.user, |user| &user.name);
        count_correction(
            mesh,
            &verdict.picked,
            Audience { caller: &caller, user, conversation: &verdict.conversation },
        );
    }
    let in_effect = takes_effect(mesh, |view| view.revision >= revision).await;
    let notice = if in_effect { "" } else { "the examples are stored, but this router is still taking them in" };
    Ok(v1::FeedbackResponse { ids, notice: notice.into() })
}

fn example(mesh: &Mesh, caller: &Caller, verdict: &v1::Verdict) -> Result<Example, MeshError> {
    let text = verdict.text.trim();
    if text.len() > MAX_EXAMPLE_BYTES {
        let message = format!("a verdict's text takes {} bytes; the limit is {MAX_EXAMPLE_BYTES}", text.len());
        return Err(MeshError::new(Reason::TooLarge, message));
    }
    if text.is_empty() || verdict.skill.is_empty() != verdict.no_skill {
        return Err(MeshError::new(Reason::InvalidRequest, "a verdict needs `text`, and either `skill` or `no_skill`"));
    }
    if !verdict.no_skill {
        mesh.catalogue.find(&verdict.skill, caller)?;
    }
    let user = caller.user.as_ref().map_or("", |user| &user.name);
    Ok(Example {
        id: Digest::default().field(&caller.principal.name).field(user).field(text).short_hex(),
        text: text.into(),
        skill: verdict.skill.clone(),
        caller: caller.principal.name.clone(),
        outcome: verdict.outcome,
        stored_ms: 0,
    })
}

pub(crate) async fn list_feedback(
    mesh: &Mesh,
    principal: &Principal,
    request: v1::ListFeedbackRequest,
) -> Result<v1::ListFeedbackResponse, MeshError> {
    let view = mesh.selecting.learned.view().await?;
    let rest = view.examples.range::<_, str>((Bound::Included(&*request.page_token), Bound::Unbounded));
    let mut rest = rest
        .map(|(_, example)| example)
        .filter(|example| is_meant(example, principal, &request.skill, &request.caller));
    let shown = |example: &Example| match example.caller == principal.name {
        true => example.clone(),
        false => Example { text: String::new(), ..example.clone() },
    };
    let examples = rest.by_ref().take(PAGE_EXAMPLES).map(shown).collect();
    Ok(v1::ListFeedbackResponse {
        examples,
        next_page_token: rest.next().map(|next| next.id.clone()).unwrap_or_default(),
    })
}

pub(crate) async fn remove_feedback(
    mesh: &Mesh,
    principal: &Principal,
    request: v1::RemoveFeedbackRequest,
) -> Result<v1::RemoveFeedbackResponse, MeshError> {
    if request.ids.is_empty() && request.skill.is_empty() && request.caller.is_empty() && !request.all {
        return Err(MeshError::new(
            Reason::InvalidRequest,
            "say which examples to remove: ids, a skill, a caller, or all",
        ));
    }
    let named: HashSet<&String> = request.ids.iter().collect();
    let view = mesh.selecting.learned.view().await?;
    let meant = view.examples.values().filter(|example| is_meant(example, principal, &request.skill, &request.caller));
    let ids: Vec<String> =
        meant.map(|example| &example.id).filter(|id| named.is_empty() || named.contains(id)).cloned().collect();
    for ids in ids.chunks(MAX_VERDICTS) {
        let remove =
            |mut registry: crate::coordinator::Client, request| async move { registry.remove_examples(request).await };
        mesh.coordinator.ask(v1::RemoveExamplesRequest { ids: ids.to_vec() }, remove).await?;
    }
    takes_effect(mesh, |view| ids.iter().all(|id| !view.examples.contains_key(id))).await;
    Ok(v1::RemoveFeedbackResponse { removed: ids.len() as u64 })
}

fn is_meant(example: &Example, principal: &Principal, skill: &str, caller: &str) -> bool {
    (example.skill.is_empty() || principal.covers(&example.skill))
        && (skill.is_empty() || example.skill == skill)
        && (caller.is_empty() || example.caller == caller)
}

/// Waits until this router has heard of a change and selects by it. False if that takes too long.
async fn takes_effect(mesh: &Mesh, is_heard: impl Fn(&View) -> bool) -> bool {
    let effect = async {
        mesh.selecting.learned.until(is_heard).await;
        mesh.selecting.selector.caught_up().await;
    };
    tokio::time::timeout(PATIENCE, effect).await.is_ok()
}
