//! Asks the person at the client for an approval. The answer travels outside the arguments, where no model writes.

use std::time::Duration;

use serde_json::{Value, json};
use skillway_contract::json::Json;
use skillway_proto::{MeshError, Reason, v1::Approval};
use skillway_transport::random_id;

use super::{
    call::{Notices, Resumed, ToolCall},
    session::Awaited,
    wire::Capabilities,
};
use crate::{grpc::approvals, report::inert};

const QUESTION: &str = "approval";
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) enum Asked {
    Approved,
    /// The result that has the client ask, and call again with the answer.
    InNextRequest(Value),
    /// The client cannot ask, may not, or got no answer. The approval stays open for an approver.
    Nobody,
}

fn question(approval: &Approval) -> Value {
    let arguments =
        Json::parse(&approval.arguments_json).map_or(approval.arguments_json.clone(), |value| format!("{value:#}"));
    let effects =
        if approval.side_effects.is_empty() { "not declared".to_owned() } else { approval.side_effects.join(", ") };
    let message = inert(&format!("Run {} once?\nSide effects: {effects}\nArguments: {arguments}", approval.skill));
    // Some clients accept a form with no fields without showing it.
    let approve = json!({"type": "boolean", "title": "Approve this call"});
    let schema = json!({"type": "object", "properties": {"approve": approve}, "required": ["approve"]});
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": message, "requestedSchema": schema}})
}

pub(super) async fn ask(call: &ToolCall, resumed: &Resumed, notices: &Notices) -> Result<Asked, MeshError> {
    let (mesh, meta) = (&call.front.path.mesh, &call.params.meta);
    let session = call.session.as_ref().filter(|session| session.shows_forms && !meta.stands_alone());
    let asks_itself = meta.stands_alone() && meta.capabilities.as_ref().is_some_and(Capabilities::shows_forms);
    let was_asked = call.params.request_state.starts_with(&resumed.approval_id)
        && call.params.input_responses.contains_key(QUESTION);
    if !(asks_itself || session.is_some())
        || was_asked
        || call.caller.principal.require_scope(approvals::CONFIRM_SCOPE).is_err()
    {
        return Ok(Asked::Nobody);
    }
    let mut question = question(&approvals::own(mesh, &call.caller, &resumed.approval_id).await?);
    let Some(session) = session else {
        let state = format!("{} {}", resumed.approval_id, resumed.plan_key);
        let result =
            json!({"resultType": "input_required", "inputRequests": {QUESTION: question}, "requestState": state});
        return Ok(Asked::InNextRequest(result));
    };
    let id = Value::from(random_id());
    let answer = call.front.waiting.wait(session, Awaited::AnswerTo(&id));
    (question["jsonrpc"], question["id"]) = ("2.0".into(), id);
    let _ = notices.send(question.to_string()).await;
    match mesh.drain.run_until_cancelled(tokio::time::timeout(PATIENCE, answer)).await {
        Some(Ok(answer)) => settle(call, &resumed.approval_id, &answer).await,
        _ => Ok(Asked::Nobody),
    }
}

/// Takes the answer that a repeated request brings. The state needs no seal: the caller may confirm any approval of its
/// own, and an approval fits only the call that it was opened for.
pub(super) async fn resume(call: &ToolCall, resumed: &mut Resumed) -> Result<(), MeshError> {
    let (id, plan_key) = call.params.request_state.split_once(' ').unwrap_or_default();
    *resumed = Resumed { approval_id: id.to_owned(), plan_key: plan_key.to_owned() };
    settle(call, id, call.params.input_responses.get(QUESTION).unwrap_or_default()).await.map(drop)
}

async fn settle(call: &ToolCall, id: &str, answer: &Value) -> Result<Asked, MeshError> {
    let approved = match answer["action"].as_str() {
        Some("accept") => answer["content"]["approve"] == true,
        Some("decline") => false,
        _ => return Ok(Asked::Nobody),
    };
    approvals::confirm_at_client(&call.front.path.mesh, &call.caller, id, approved).await?;
    if approved {
        Ok(Asked::Approved)
    } else {
        Err(MeshError::new(Reason::ApprovalDenied, "the user said no to this call"))
    }
}

/// What the model should do about an approval that is still open.
pub(super) fn advice(call: &ToolCall, resumed: &Resumed) -> String {
    let place = call.front.console.as_ref().map(|url| format!(" at {url}")).unwrap_or_default();
    let key =
        if resumed.plan_key.is_empty() { String::new() } else { format!(" and the `key` {:?}", resumed.plan_key) };
    format!(
        "You cannot approve this yourself. Ask the user to have {} approved{place}, then call again with the same arguments{key}.",
        resumed.approval_id
    )
}
