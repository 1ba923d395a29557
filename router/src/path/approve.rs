//! The gate before a level-3 skill.

use skillway_proto::{
    MAX_APPROVAL_ARGUMENTS_BYTES, MeshError, Reason,
    v1::{Approval, RequestApprovalRequest},
};

use super::{call::Run, check};

/// An approval that the caller has named, and the call that it must be for.
pub(super) struct Presented {
    pub(super) id: String,
    pub(super) call_digest: String,
}

/// `None` if the call may run as it is. With no approval to present, one is asked for and the call is refused.
pub(super) async fn approval_to_spend(run: &Run) -> Result<Option<Presented>, MeshError> {
    if !run.origin.caller.needs_approval(run.origin.mesh(), run.contract()) {
        return Ok(None);
    }
    Box::pin(present_or_request(run)).await
}

async fn present_or_request(run: &Run) -> Result<Option<Presented>, MeshError> {
    let (origin, contract, fingerprint) = (&run.origin, run.contract(), &run.skill.form.fingerprint);
    let call_digest = check::digest(origin, run.rewritten.clone(), origin.identity().field(fingerprint)).await?.hex();
    if !origin.request.approval_id.is_empty() {
        return Ok(Some(Presented { id: origin.request.approval_id.clone(), call_digest }));
    }
    let arguments = run.arguments();
    let call = Approval {
        caller: origin.caller.principal.name.clone(),
        user: origin.request.user.clone(),
        user_verified: origin.caller.user.is_some(),
        skill: contract.name.clone(),
        fingerprint: fingerprint.clone(),
        // The registry refuses what is past the limit, unless a standing approval makes the arguments moot.
        arguments_json: arguments[..arguments.ceil_char_boundary(MAX_APPROVAL_ARGUMENTS_BYTES + 1)].to_owned(),
        side_effects: contract.side_effects.iter().flatten().map(ToString::to_string).collect(),
        ..Default::default()
    };
    let request = RequestApprovalRequest {
        call: Some(call),
        call_digest: call_digest.clone(),
        take_approved: origin.nesting.is_derived,
    };
    let opened = origin
        .mesh()
        .coordinator
        .ask(request, |mut registry, request| async move { registry.request_approval(request).await })
        .await?;
    if opened.standing {
        return Ok(None);
    }
    if opened.approved {
        return Ok(Some(Presented { id: opened.id, call_digest }));
    }
    let mut refusal = MeshError::new(Reason::NeedsApproval, explain(run, &opened.id));
    refusal.approval_id = opened.id;
    Err(refusal)
}

fn explain(run: &Run, id: &str) -> String {
    let (name, principal) = (&run.contract().name, serde_json::json!(run.origin.caller.principal.name));
    let allow = format!("allow.\"{name}\" = [{principal}]");
    let (why, remedy) = match &run.contract().side_effects {
        Some(effects) => {
            (format!("declares {}", effects.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")), allow)
        }
        None => (
            "declares no side effects".to_owned(),
            format!("{allow}\nor, if it only looks things up, this one:\ndeclare.\"{name}\" = [\"read:network\"]"),
        ),
    };
    let how = if run.origin.nesting.is_derived { "" } else { " with that approval" };
    format!(
        "{name} {why}, so this call needs an approval. After `skillway approve {id}`, call again{how}. \
         To skip approvals, an operator adds this line to the router's --config file:\n{remedy}"
    )
}
