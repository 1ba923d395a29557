//! Plain unary gRPC on both sides, as a team without an SDK would write it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use futures_util::stream::BoxStream;
use serde_json::Value;
use skillway_proto::{
    MeshError,
    v1::{
        self, execute_response::Outcome, registry_client::RegistryClient, router_client::RouterClient, worker_server,
    },
};
use skillway_transport::{Connection, Connector, Listener, Services, random_id};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Request, Response, Status, Streaming};

use super::Proxy;

pub async fn connect(url: &str) -> Connection {
    Connector::default().connect(&url.parse().unwrap()).await.unwrap()
}

pub fn request(skill: &str, arguments_json: impl Into<String>) -> v1::InvokeRequest {
    v1::InvokeRequest { skill: skill.into(), arguments_json: arguments_json.into(), ..Default::default() }
}

/// A unary `Invoke` on a new connection.
pub async fn invoke(router: &str, request: v1::InvokeRequest) -> Result<v1::InvokeResponse, MeshError> {
    Ok(RouterClient::new(connect(router).await)
        .max_decoding_message_size(usize::MAX)
        .invoke(request)
        .await?
        .into_inner())
}

pub fn registration(address: &str, contracts: &[Value]) -> v1::RegisterRequest {
    let offer = |contract: &Value| v1::SkillOffer {
        contract: Some(v1::skill_offer::Contract::ContractJson(contract.to_string())),
        build_id: "plain".into(),
    };
    v1::RegisterRequest {
        worker_id: random_id(),
        address: address.into(),
        skills: contracts.iter().map(offer).collect(),
        ..Default::default()
    }
}

/// A worker with only `Execute`, reached through a link that a test can cut.
pub struct UnaryWorker {
    pub link: Arc<Proxy>,
    runs: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

type Answer = dyn Fn(v1::ExecuteRequest, &Proxy) -> Option<Outcome> + Send + Sync;

struct Service(Box<Answer>, Arc<Proxy>, Arc<AtomicUsize>);

impl UnaryWorker {
    /// Where `answer` gives `None`, the call is never answered.
    pub async fn start(
        registry: &str,
        contract: Value,
        answer: impl Fn(v1::ExecuteRequest, &Proxy) -> Option<Outcome> + Send + Sync + 'static,
    ) -> Self {
        let listener = Listener::bind_with("127.0.0.1:0", None).await.unwrap();
        let (link, runs) = (Arc::new(Proxy::to(&listener.url()).await), Arc::default());
        let service = Service(Box::new(answer), link.clone(), Arc::clone(&runs));
        let (services, _) = Services::new(worker_server::WorkerServer::new(service), String::new());
        let (mut registry, registration) =
            (RegistryClient::new(connect(registry).await), registration(&link.url, &[contract]));
        let heartbeat = v1::HeartbeatRequest { worker_id: registration.worker_id.clone(), ..Default::default() };
        let interval = std::time::Duration::from_millis(
            registry.register(registration).await.unwrap().into_inner().heartbeat_interval_ms,
        );
        let task = tokio::spawn(async move {
            let keep_lease = async {
                while registry.heartbeat(heartbeat.clone()).await.is_ok() {
                    tokio::time::sleep(interval).await;
                }
            };
            tokio::join!(listener.serve(services, CancellationToken::new(), interval), keep_lease);
        });
        Self { link, runs, _task: AbortOnDropHandle::new(task) }
    }

    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::SeqCst)
    }
}

#[tonic::async_trait]
impl worker_server::Worker for Service {
    type ExecuteStreamStream = BoxStream<'static, Result<v1::ExecuteStreamResponse, Status>>;

    async fn execute(&self, request: Request<v1::ExecuteRequest>) -> Result<Response<v1::ExecuteResponse>, Status> {
        self.2.fetch_add(1, Ordering::SeqCst);
        match self.0(request.into_inner(), &self.1) {
            None => std::future::pending().await,
            outcome => Ok(Response::new(v1::ExecuteResponse { outcome, ..Default::default() })),
        }
    }

    async fn execute_stream(
        &self,
        _: Request<Streaming<v1::ExecuteStreamRequest>>,
    ) -> Result<Response<Self::ExecuteStreamStream>, Status> {
        Err(Status::unimplemented(""))
    }

    async fn read_file(&self, _: Request<v1::ReadFileRequest>) -> Result<Response<v1::ReadFileResponse>, Status> {
        Err(Status::unimplemented(""))
    }
}
