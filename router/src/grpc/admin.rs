//! The `Admin` service.

use std::sync::Arc;

use skillway_proto::{
    MeshError,
    v1::{self, admin_server::Admin},
};
use skillway_transport::auth::{Principal, Role};
use tonic::Request;

use super::{Answer, Front, approvals, releases, status};
use crate::selecting;

impl Front {
    async fn of_role<T>(&self, request: Request<T>, roles: &[Role]) -> Result<(Arc<Principal>, T), MeshError> {
        Ok((self.0.mesh.authenticator.admit(&request, roles).await?, request.into_inner()))
    }
}

#[tonic::async_trait]
impl Admin for Front {
    async fn list_approvals(&self, request: Request<v1::ListApprovalsRequest>) -> Answer<v1::ListApprovalsResponse> {
        let (principal, request) = self.of_role(request, &[Role::Approver, Role::Operator]).await?;
        Ok(approvals::list(&self.0.mesh, &principal, request).await?.into())
    }

    async fn decide_approval(&self, request: Request<v1::DecideApprovalRequest>) -> Answer<v1::DecideApprovalResponse> {
        let (principal, request) = self.of_role(request, &[Role::Approver]).await?;
        Ok(v1::DecideApprovalResponse { approval: Some(approvals::decide(&self.0.mesh, &principal, request).await?) }
            .into())
    }

    async fn get_status(&self, request: Request<v1::GetStatusRequest>) -> Answer<v1::GetStatusResponse> {
        let (_, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(status::report(&self.0.mesh, request).await.into())
    }

    async fn list_rollouts(&self, request: Request<v1::ListRolloutsRequest>) -> Answer<v1::ListRolloutsResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(releases::list_rollouts(&self.0.mesh, &principal, &request)?.into())
    }

    async fn change_rollout(&self, request: Request<v1::ChangeRolloutRequest>) -> Answer<v1::ChangeRolloutResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        let rollout = releases::change_rollout(&self.0.mesh, &principal, request.change.unwrap_or_default()).await?;
        Ok(v1::ChangeRolloutResponse { rollout: Some(rollout) }.into())
    }

    async fn get_health(&self, request: Request<v1::GetHealthRequest>) -> Answer<v1::GetHealthResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(releases::health(&self.0.mesh, &principal, request).await?.into())
    }

    async fn get_review(&self, request: Request<v1::GetReviewRequest>) -> Answer<v1::GetReviewResponse> {
        let (principal, _) = self.of_role(request, &[Role::Operator]).await?;
        Ok(releases::review(&self.0.mesh, &principal).await?.into())
    }

    async fn get_run(&self, request: Request<v1::GetRunRequest>) -> Answer<v1::GetRunResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(releases::run(&self.0.mesh, &principal, &request.run_id).await?.into())
    }

    async fn list_runs(&self, request: Request<v1::ListRunsRequest>) -> Answer<v1::ListRunsResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(releases::list_runs(&self.0.mesh, &principal, &request).into())
    }

    async fn list_feedback(&self, request: Request<v1::ListFeedbackRequest>) -> Answer<v1::ListFeedbackResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(selecting::list_feedback(&self.0.mesh, &principal, request).await?.into())
    }

    async fn remove_feedback(&self, request: Request<v1::RemoveFeedbackRequest>) -> Answer<v1::RemoveFeedbackResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(selecting::remove_feedback(&self.0.mesh, &principal, request).await?.into())
    }
}
