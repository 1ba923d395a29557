//! An OTLP collector that only counts spans.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
    trace_service_server::{TraceService, TraceServiceServer},
};
use skillway_transport::{Listener, Services, Tls};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Request, Response, Status};

pub struct Collector {
    pub url: String,
    spans: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Collector {
    pub async fn start() -> anyhow::Result<Self> {
        let (listener, spans) = (Listener::bind("127.0.0.1:0", &Tls::default()).await?, Arc::<AtomicUsize>::default());
        let (services, _) = Services::new(TraceServiceServer::new(Counter(spans.clone())), String::new());
        let url = listener.url();
        let task = tokio::spawn(listener.serve(services, CancellationToken::new(), Duration::ZERO));
        Ok(Self { url, spans, _task: AbortOnDropHandle::new(task) })
    }

    pub fn spans(&self) -> usize {
        self.spans.load(Ordering::Relaxed)
    }
}

struct Counter(Arc<AtomicUsize>);

#[tonic::async_trait]
impl TraceService for Counter {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request.get_ref().resource_spans.iter().flat_map(|resource| &resource.scope_spans);
        self.0.fetch_add(scopes.map(|scope| scope.spans.len()).sum(), Ordering::Relaxed);
        Ok(ExportTraceServiceResponse::default().into())
    }
}
