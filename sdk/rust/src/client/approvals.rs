//! Waiting for approvals, and deciding on them.

use std::time::Duration;

use skillway_proto::{MeshError, v1};
use tokio::time::Instant;

use super::{Client, PATIENCE};

impl Client {
    /// Waits up to `wait` for a decision on one of this caller's approvals, and returns it as it then stands.
    pub async fn wait_approval(&self, id: &str, wait: Duration) -> Result<v1::Approval, MeshError> {
        let started = Instant::now();
        loop {
            let wait_ms = wait.saturating_sub(started.elapsed()).min(PATIENCE / 2).as_millis() as u64;
            let request = v1::WaitApprovalRequest { id: id.to_owned(), wait_ms };
            let response =
                self.request(request, |mut router, request| async move { router.wait_approval(request).await }).await?;
            let approval = response.approval.unwrap_or_default();
            if approval.state() != v1::ApprovalState::Pending || wait_ms == 0 {
                return Ok(approval);
            }
        }
    }

    /// Passes on the end user's answer to one of this caller's approvals. Needs the scope `confirm_for_user`.
    pub async fn confirm_approval(&self, id: &str, user: &str, confirmed: bool) -> Result<v1::Approval, MeshError> {
        let request = v1::ConfirmApprovalRequest { id: id.to_owned(), user: user.to_owned(), confirmed };
        let response =
            self.request(request, |mut router, request| async move { router.confirm_approval(request).await }).await?;
        Ok(response.approval.unwrap_or_default())
    }

    /// The pending approvals, oldest first; with `all`, the whole audit record. Needs the approver or operator role.
    pub async fn list_approvals(&self, all: bool) -> Result<Vec<v1::Approval>, MeshError> {
        let (mut approvals, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = v1::ListApprovalsRequest { all, page_token };
            let page =
                self.admin(request, |mut admin, request| async move { admin.list_approvals(request).await }).await?;
            approvals.extend(page.approvals);
            if page.next_page_token.is_empty() {
                return Ok(approvals);
            }
            page_token = page.next_page_token;
        }
    }

    /// Approves or denies another principal's call. Needs the approver role.
    pub async fn decide_approval(&self, id: &str, decision: v1::Decision) -> Result<v1::Approval, MeshError> {
        let request = v1::DecideApprovalRequest { id: id.to_owned(), decision: decision.into() };
        let response =
            self.admin(request, |mut admin, request| async move { admin.decide_approval(request).await }).await?;
        Ok(response.approval.unwrap_or_default())
    }
}
