//! The `Router` service.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use skillway_proto::{
    MeshError,
    v1::{self, router_server::Router},
};
use skillway_transport::mux::{self, Invoke};
use tonic::{Request, Response, Status, Streaming, metadata::MetadataMap};

use super::{Answer, Front, approvals, listing};
use crate::{
    caller::{Caller, Envelope},
    plan::Plan,
    selecting, tools,
};

fn envelope<T>(request: &Request<T>) -> Arc<Envelope> {
    Arc::new(Envelope::read(request.metadata().as_ref()))
}

/// The `grpc-timeout` header: up to eight digits and a unit.
fn grpc_timeout(metadata: &MetadataMap) -> Option<Duration> {
    let text = metadata.get("grpc-timeout")?.to_str().ok()?;
    let (digits, unit) = text.split_at(text.len().checked_sub(1)?);
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    Some(unit * digits.parse::<u32>().ok()?.min(99_999_999))
}

impl Front {
    async fn of_caller<T>(&self, request: Request<T>) -> Result<(Caller, T), MeshError> {
        let envelope = envelope(&request);
        Ok((Caller::of(&self.0.mesh, &envelope).await?, request.into_inner()))
    }
}

#[tonic::async_trait]
impl Router for Front {
    type InvokeStreamStream = mux::Replies<Invoke>;
    type RunPlanStream = BoxStream<'static, Result<v1::RunPlanResponse, Status>>;
    type WatchSkillsStream = BoxStream<'static, Result<v1::WatchSkillsResponse, Status>>;

    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Answer<v1::InvokeResponse> {
        let (envelope, timeout) = (envelope(&request), grpc_timeout(request.metadata()));
        let mut response =
            Response::new(tools::invoke(&mut self.0.clone(), request.into_inner(), envelope, timeout, None).await?);
        if let Some(notice) = response.get_ref().deprecation.as_ref().and_then(|notice| notice.header().parse().ok()) {
            response.metadata_mut().insert("x-skill-deprecated", notice);
        }
        Ok(response)
    }

    async fn invoke_stream(
        &self,
        request: Request<Streaming<v1::InvokeStreamRequest>>,
    ) -> Answer<Self::InvokeStreamStream> {
        let (envelope, mut path, mesh) = (envelope(&request), self.0.clone(), &self.0.mesh);
        Caller::of(mesh, &envelope).await?;
        let handle = move |call, progress| tools::invoke(&mut path, call, envelope.clone(), None, Some(progress));
        let too_large = mesh.too_large("the arguments are");
        Ok(mux::serve(request.into_inner(), mesh.options.max_payload_bytes, too_large, &mesh.drain, handle).into())
    }

    async fn select(&self, request: Request<v1::SelectRequest>) -> Answer<v1::SelectResponse> {
        let (caller, request) = self.of_caller(request).await?;
        Ok(selecting::select(&self.0.mesh, caller, request).await?.into())
    }

    async fn ask(&self, request: Request<v1::AskRequest>) -> Answer<v1::AskResponse> {
        let (envelope, timeout) = (envelope(&request), grpc_timeout(request.metadata()));
        let (caller, request) = self.of_caller(request).await?;
        Ok(selecting::ask(self.0.clone(), caller, envelope, timeout, request).await?.into())
    }

    async fn run_plan(&self, request: Request<v1::RunPlanRequest>) -> Answer<Self::RunPlanStream> {
        let (envelope, timeout) = (envelope(&request), grpc_timeout(request.metadata()));
        let plan = Plan::check(&self.0, envelope, timeout, request.into_inner()).await?;
        Ok(plan.events().map(|event| Ok(v1::RunPlanResponse { event: Some(event) })).boxed().into())
    }

    async fn feedback(&self, request: Request<v1::FeedbackRequest>) -> Answer<v1::FeedbackResponse> {
        let (caller, request) = self.of_caller(request).await?;
        caller.principal.require_scope("feedback")?;
        Ok(selecting::feedback(&self.0.mesh, caller, request).await?.into())
    }

    async fn list_skills(&self, request: Request<v1::ListSkillsRequest>) -> Answer<v1::ListSkillsResponse> {
        let (caller, request) = self.of_caller(request).await?;
        Ok(listing::list(&self.0.mesh, &caller, &request)?.into())
    }

    async fn watch_skills(&self, request: Request<v1::WatchSkillsRequest>) -> Answer<Self::WatchSkillsStream> {
        let envelope = envelope(&request);
        Ok(listing::watch(self.0.mesh.clone(), envelope).await?.into())
    }

    async fn get_skill(&self, request: Request<v1::GetSkillRequest>) -> Answer<v1::GetSkillResponse> {
        let (caller, request) = self.of_caller(request).await?;
        Ok(listing::get(&self.0.mesh, &caller, &request.name)?.into())
    }

    async fn read_skill(&self, request: Request<v1::ReadSkillRequest>) -> Answer<v1::ReadSkillResponse> {
        let (caller, request) = self.of_caller(request).await?;
        Ok(listing::read(&self.0, &caller, request).await?.into())
    }

    async fn wait_approval(&self, request: Request<v1::WaitApprovalRequest>) -> Answer<v1::WaitApprovalResponse> {
        let (caller, request) = self.of_caller(request).await?;
        Ok(v1::WaitApprovalResponse { approval: Some(approvals::wait(&self.0.mesh, &caller, request).await?) }.into())
    }

    async fn confirm_approval(
        &self,
        request: Request<v1::ConfirmApprovalRequest>,
    ) -> Answer<v1::ConfirmApprovalResponse> {
        let (caller, request) = self.of_caller(request).await?;
        Ok(v1::ConfirmApprovalResponse { approval: Some(approvals::confirm(&self.0.mesh, &caller, request).await?) }
            .into())
    }
}
