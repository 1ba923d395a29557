//! The `Registry` and `Coordination` services: who may ask, and who answers.

use std::{sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use skillway_proto::{
    MeshError,
    v1::{self, coordination_server::Coordination, registry_server::Registry},
};
use skillway_transport::{
    auth::{Authenticator, Role},
    bearer_token, unix_ms,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::{catalogue::Catalogue, examples::Examples, leader::Leadership, ledger::Ledger, release::Releases};

const TOKEN_CHECK_INTERVAL: Duration = Duration::from_secs(1);

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(crate) struct Front {
    pub(crate) authenticator: Authenticator,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) leadership: Arc<Leadership>,
    pub(crate) examples: Arc<Examples>,
    pub(crate) releases: Arc<Releases>,
    pub(crate) drain: CancellationToken,
}

impl Front {
    async fn of_router<T>(&self, request: Request<T>) -> Result<T, MeshError> {
        self.authenticator.admit(&request, &[Role::Router]).await?;
        Ok(request.into_inner())
    }

    /// Ends a stream to a router when the registry drains, or the router's token stops being valid.
    fn while_welcome<T: Send + 'static>(
        &self,
        token: Option<String>,
        stream: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Status>> {
        let (authenticator, drain) = (self.authenticator.clone(), self.drain.clone());
        let unwelcome = drain.run_until_cancelled_owned(async move {
            while authenticator.admit_token(token.as_deref(), &[Role::Router]).await.is_ok() {
                tokio::time::sleep(TOKEN_CHECK_INTERVAL).await;
            }
        });
        stream.take_until(unwelcome).boxed()
    }
}

#[tonic::async_trait]
impl Registry for Front {
    async fn register(&self, request: Request<v1::RegisterRequest>) -> Answer<v1::RegisterResponse> {
        let principal = self.authenticator.admit(&request, &[Role::Worker]).await?;
        Ok(self.catalogue.register(&principal, request.into_inner(), &self.releases).await?.into())
    }

    async fn heartbeat(&self, request: Request<v1::HeartbeatRequest>) -> Answer<v1::HeartbeatResponse> {
        let principal = self.authenticator.admit(&request, &[Role::Worker]).await?;
        self.catalogue.heartbeat(&principal, request.into_inner()).await?;
        Ok(v1::HeartbeatResponse {}.into())
    }

    async fn deregister(&self, request: Request<v1::DeregisterRequest>) -> Answer<v1::DeregisterResponse> {
        let principal = self.authenticator.admit(&request, &[Role::Worker]).await?;
        self.catalogue.deregister(&principal, request.into_inner()).await?;
        Ok(v1::DeregisterResponse {}.into())
    }
}

#[tonic::async_trait]
impl Coordination for Front {
    type WatchCatalogueStream = BoxStream<'static, Result<v1::WatchCatalogueResponse, Status>>;
    type WatchExamplesStream = BoxStream<'static, Result<v1::WatchExamplesResponse, Status>>;

    async fn watch_catalogue(&self, request: Request<v1::WatchCatalogueRequest>) -> Answer<Self::WatchCatalogueStream> {
        let token = bearer_token(request.metadata()).map(str::to_owned);
        let (request, catalogue) = (self.of_router(request).await?, self.catalogue.clone());
        let (feed, messages) = mpsc::channel(4);
        tokio::spawn(async move {
            if let Err(error) = catalogue.feed(request, &feed).await {
                let _ = feed.send(Err(error.into())).await;
            }
        });
        Ok(self.while_welcome(token, ReceiverStream::new(messages)).into())
    }

    async fn sync_router(&self, request: Request<v1::SyncRouterRequest>) -> Answer<v1::SyncRouterResponse> {
        Ok(self.leadership.sync(self.of_router(request).await?)?.into())
    }

    async fn look_up_key(&self, request: Request<v1::LookUpKeyRequest>) -> Answer<v1::LookUpKeyResponse> {
        let key = self.of_router(request).await?.key.unwrap_or_default();
        Ok(v1::LookUpKeyResponse { state: Some(self.ledger.look_up(&key).await?) }.into())
    }

    async fn claim_run(&self, request: Request<v1::ClaimRunRequest>) -> Answer<v1::ClaimRunResponse> {
        Ok(v1::ClaimRunResponse { taken: self.ledger.claim(&self.of_router(request).await?).await? }.into())
    }

    async fn finish_run(&self, request: Request<v1::FinishRunRequest>) -> Answer<v1::FinishRunResponse> {
        self.ledger.finish(&self.of_router(request).await?).await?;
        Ok(v1::FinishRunResponse {}.into())
    }

    async fn request_approval(
        &self,
        request: Request<v1::RequestApprovalRequest>,
    ) -> Answer<v1::RequestApprovalResponse> {
        Ok(self.ledger.request_approval(self.of_router(request).await?).await?.into())
    }

    async fn read_approval(&self, request: Request<v1::ReadApprovalRequest>) -> Answer<v1::ReadApprovalResponse> {
        let request = self.of_router(request).await?;
        let approval = match self.drain.run_until_cancelled(self.ledger.read_approval(request.clone())).await {
            Some(approval) => approval?,
            None => self.ledger.read_approval(v1::ReadApprovalRequest { wait_ms: 0, ..request }).await?,
        };
        Ok(v1::ReadApprovalResponse { approval: Some(approval) }.into())
    }

    async fn scan_approvals(&self, request: Request<v1::ScanApprovalsRequest>) -> Answer<v1::ScanApprovalsResponse> {
        Ok(self.ledger.scan_approvals(self.of_router(request).await?).await?.into())
    }

    async fn record_decision(&self, request: Request<v1::RecordDecisionRequest>) -> Answer<v1::RecordDecisionResponse> {
        Ok(v1::RecordDecisionResponse { approval: Some(self.ledger.decide(&self.of_router(request).await?).await?) }
            .into())
    }

    async fn describe_registry(
        &self,
        request: Request<v1::DescribeRegistryRequest>,
    ) -> Answer<v1::DescribeRegistryResponse> {
        let probe = self.of_router(request).await?.probe_store;
        let store_troubles = if probe { self.catalogue.store.troubles().await } else { Vec::new() };
        let status = v1::RegistryStatus {
            release: env!("CARGO_PKG_VERSION").to_owned(),
            store_problem: self.catalogue.follower.position().err().map(|error| error.to_string()).unwrap_or_default(),
            routers: self.catalogue.contents().routers.values().cloned().collect(),
            ledger_bytes: self.ledger.used_bytes(),
            ledger_budget_bytes: self.ledger.budget_bytes,
            now_ms: unix_ms(),
        };
        Ok(v1::DescribeRegistryResponse { status: Some(status), store_troubles }.into())
    }

    async fn steer_rollout(&self, request: Request<v1::SteerRolloutRequest>) -> Answer<v1::SteerRolloutResponse> {
        let request = self.of_router(request).await?;
        let rollout = self.releases.steer(&request.change.unwrap_or_default(), &request.operator).await?;
        Ok(v1::SteerRolloutResponse { rollout: Some(rollout) }.into())
    }

    async fn report_health(&self, request: Request<v1::ReportHealthRequest>) -> Answer<v1::ReportHealthResponse> {
        Ok(self.releases.report(self.of_router(request).await?)?.into())
    }

    async fn read_health(&self, request: Request<v1::ReadHealthRequest>) -> Answer<v1::ReadHealthResponse> {
        let request = self.of_router(request).await?.request.unwrap_or_default();
        Ok(v1::ReadHealthResponse { page: Some(self.releases.health(&request)?) }.into())
    }

    async fn read_run_groups(&self, request: Request<v1::ReadRunGroupsRequest>) -> Answer<v1::ReadRunGroupsResponse> {
        self.of_router(request).await?;
        Ok(v1::ReadRunGroupsResponse { groups: self.releases.groups()? }.into())
    }

    async fn find_run(&self, request: Request<v1::FindRunRequest>) -> Answer<v1::FindRunResponse> {
        Ok(v1::FindRunResponse { run: Some(self.releases.find_run(self.of_router(request).await?).await?) }.into())
    }

    async fn store_examples(&self, request: Request<v1::StoreExamplesRequest>) -> Answer<v1::StoreExamplesResponse> {
        Ok(self.examples.store(self.of_router(request).await?).await?.into())
    }

    async fn remove_examples(&self, request: Request<v1::RemoveExamplesRequest>) -> Answer<v1::RemoveExamplesResponse> {
        Ok(self.examples.remove(self.of_router(request).await?).await?.into())
    }

    async fn watch_examples(&self, request: Request<v1::WatchExamplesRequest>) -> Answer<Self::WatchExamplesStream> {
        let token = bearer_token(request.metadata()).map(str::to_owned);
        let changes = self.examples.watch(self.of_router(request).await?).await?;
        Ok(self.while_welcome(token, changes.map_err(Status::from)).into())
    }
}
