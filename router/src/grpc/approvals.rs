//! Who may see and decide which approvals.

use std::time::Duration;

use skillway_proto::{
    MeshError, Reason,
    v1::{self, Approval, Decision},
};
use skillway_transport::auth::{Principal, Role};

use crate::{caller::Caller, mesh::Mesh};

const MAX_WAIT_MS: u64 = 60_000;
/// Lets a caller pass on a person's answer to its own approvals.
pub(crate) const CONFIRM_SCOPE: &str = "confirm_for_user";

/// An approval that is not for the asker's eyes is no different from one that does not exist.
async fn read(
    mesh: &Mesh,
    id: &str,
    wait_ms: u64,
    is_theirs: impl Fn(&Approval) -> bool,
) -> Result<Approval, MeshError> {
    let (request, patience) =
        (v1::ReadApprovalRequest { id: id.to_owned(), wait_ms }, Duration::from_millis(wait_ms + 5000));
    let response = mesh
        .coordinator
        .ask_within(patience, request, |mut registry, request| async move { registry.read_approval(request).await });
    response
        .await?
        .approval
        .filter(is_theirs)
        .ok_or_else(|| MeshError::new(Reason::NotFound, "there is no such approval"))
}

async fn record(mesh: &Mesh, id: String, decision: Decision, decided_by: String) -> Result<Approval, MeshError> {
    let request = v1::RecordDecisionRequest { id, decision: decision.into(), decided_by };
    let response =
        mesh.coordinator.ask(request, |mut registry, request| async move { registry.record_decision(request).await });
    Ok(response.await?.approval.unwrap_or_default())
}

/// One of the caller's own approvals.
pub(crate) async fn own(mesh: &Mesh, caller: &Caller, id: &str) -> Result<Approval, MeshError> {
    let is_own = |approval: &Approval| {
        approval.caller == caller.principal.name && caller.user.as_ref().is_none_or(|user| user.name == approval.user)
    };
    read(mesh, id, 0, is_own).await
}

/// Records what the person at an MCP client said. A yes overrules nothing that an approver has said meanwhile.
pub(crate) async fn confirm_at_client(mesh: &Mesh, caller: &Caller, id: &str, approved: bool) -> Result<(), MeshError> {
    caller.principal.require_scope(CONFIRM_SCOPE)?;
    let decision = match (own(mesh, caller, id).await?.state(), approved) {
        (v1::ApprovalState::Pending, true) => Decision::Approve,
        (v1::ApprovalState::Pending | v1::ApprovalState::Approved, false) => Decision::Deny,
        (v1::ApprovalState::Denied, true) => {
            return Err(MeshError::new(Reason::ApprovalDenied, "an approver has denied this call"));
        }
        _ => return Ok(()),
    };
    let decided_by = format!("{}, for the person at its MCP client", caller.principal.name);
    record(mesh, id.to_owned(), decision, decided_by).await.map(drop)
}

pub(super) async fn wait(
    mesh: &Mesh,
    caller: &Caller,
    request: v1::WaitApprovalRequest,
) -> Result<Approval, MeshError> {
    let now = own(mesh, caller, &request.id).await?;
    if request.wait_ms == 0 || now.state() != v1::ApprovalState::Pending {
        return Ok(now);
    }
    mesh.drain
        .run_until_cancelled(read(mesh, &request.id, request.wait_ms.min(MAX_WAIT_MS), |_| true))
        .await
        .unwrap_or(Ok(now))
}

pub(super) async fn confirm(
    mesh: &Mesh,
    caller: &Caller,
    request: v1::ConfirmApprovalRequest,
) -> Result<Approval, MeshError> {
    caller.principal.require_scope(CONFIRM_SCOPE)?;
    let user = caller.user_name(request.user)?;
    let approval = own(mesh, caller, &request.id).await?;
    if user.is_empty() || user != approval.user {
        return Err(MeshError::new(
            Reason::PermissionDenied,
            "only the user that the call was made for can confirm it",
        ));
    }
    let decision = if request.confirmed { Decision::Approve } else { Decision::Deny };
    record(mesh, request.id, decision, format!("{}, for its user {user}", caller.principal.name)).await
}

pub(super) async fn list(
    mesh: &Mesh,
    principal: &Principal,
    request: v1::ListApprovalsRequest,
) -> Result<v1::ListApprovalsResponse, MeshError> {
    let request = v1::ScanApprovalsRequest { all: request.all, page_token: request.page_token };
    let mut page = mesh
        .coordinator
        .ask(request, |mut registry, request| async move { registry.scan_approvals(request).await })
        .await?;
    page.approvals.retain(|approval| principal.covers(&approval.skill));
    Ok(v1::ListApprovalsResponse { approvals: page.approvals, next_page_token: page.next_page_token })
}

pub(super) async fn decide(
    mesh: &Mesh,
    principal: &Principal,
    request: v1::DecideApprovalRequest,
) -> Result<Approval, MeshError> {
    let decision = request.decision();
    if decision == Decision::Always {
        principal.require_role(&[Role::Operator])?;
    }
    let approval = read(mesh, &request.id, 0, |approval| principal.covers(&approval.skill)).await?;
    if decision != Decision::Deny && approval.caller == principal.name && !principal.is_local() {
        return Err(MeshError::new(
            Reason::PermissionDenied,
            "a call must be approved by someone other than its caller",
        ));
    }
    record(mesh, request.id, decision, principal.name.clone()).await
}
