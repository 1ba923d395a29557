//! The `Admin` service.

use std::sync::Arc;

use skillway_proto::{
    MeshError,
    v1::{self, admin_server::Admin},
};
use skillway_transport::auth::{Principal, Role};
use tonic::Request;

use super::{Answer, Front, approvals, status};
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

    async fn list_feedback(&self, request: Request<v1::ListFeedbackRequest>) -> Answer<v1::ListFeedbackResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(selecting::list_feedback(&self.0.mesh, &principal, request).await?.into())
    }

    async fn remove_feedback(&self, request: Request<v1::RemoveFeedbackRequest>) -> Answer<v1::RemoveFeedbackResponse> {
        let (principal, request) = self.of_role(request, &[Role::Operator]).await?;
        Ok(selecting::remove_feedback(&self.0.mesh, &principal, request).await?.into())
    }
}
