//! An OTLP/gRPC receiver, generated from OpenTelemetry's own protocol files, that keeps what it is sent.

use std::{sync::Arc, time::Duration};

use opentelemetry_proto::tonic::{
    collector::{
        logs::v1::{logs_service_server::*, *},
        metrics::v1::{metrics_service_server::*, *},
        trace::v1::{trace_service_server::*, *},
    },
    common::v1::{KeyValue, any_value::Value},
    logs::v1::{LogRecord, ResourceLogs},
    metrics::v1::{Metric, ResourceMetrics},
    trace::v1::{ResourceSpans, Span},
};
use parking_lot::Mutex;
use skillway_transport::{Listener, Services, Tls};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Request, Response, Status, metadata::MetadataMap};

#[derive(Debug, Default)]
pub struct Received {
    pub spans: Vec<ResourceSpans>,
    pub logs: Vec<ResourceLogs>,
    pub metrics: Vec<ResourceMetrics>,
    /// Of the last export of spans.
    pub headers: MetadataMap,
}

pub struct Collector {
    pub url: String,
    pub received: Arc<Mutex<Received>>,
    _task: AbortOnDropHandle<()>,
}

impl Collector {
    pub async fn start() -> Self {
        Self::with_tls(&Tls::default()).await
    }

    pub async fn with_tls(tls: &Tls) -> Self {
        let (listener, inbox) = (Listener::bind("127.0.0.1:0", tls).await.unwrap(), Inbox::default());
        let (services, _) = Services::new(TraceServiceServer::new(inbox.clone()), String::new());
        let services =
            services.and(LogsServiceServer::new(inbox.clone())).and(MetricsServiceServer::new(inbox.clone()));
        let url = listener.url();
        let task = tokio::spawn(listener.serve(services, CancellationToken::new(), Duration::ZERO));
        Self { url, received: inbox.0, _task: AbortOnDropHandle::new(task) }
    }

    pub fn spans(&self) -> Vec<Span> {
        self.received.lock().spans.iter().flat_map(|it| &it.scope_spans).flat_map(|it| it.spans.clone()).collect()
    }

    /// The one span of this name.
    #[track_caller]
    pub fn span(&self, name: &str) -> Span {
        let mut named = self.spans();
        named.retain(|span| span.name == name);
        assert_eq!(named.len(), 1, "{name} among {:?}", self.spans());
        named.remove(0)
    }

    pub fn logs(&self) -> Vec<LogRecord> {
        self.received.lock().logs.iter().flat_map(|it| &it.scope_logs).flat_map(|it| it.log_records.clone()).collect()
    }

    /// The last export of this metric.
    pub fn metric(&self, name: &str) -> Option<Metric> {
        let received = self.received.lock();
        let mut metrics = received.metrics.iter().flat_map(|it| &it.scope_metrics).flat_map(|it| &it.metrics);
        metrics.rfind(|metric| metric.name == name).cloned()
    }
}

/// The text of an attribute; empty if there is none.
pub fn text<'a>(attributes: &'a [KeyValue], key: &str) -> &'a str {
    match attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.as_ref()?.value.as_ref()) {
        Some(Value::StringValue(text)) => text,
        _ => "",
    }
}

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Received>>);

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl TraceService for Inbox {
    async fn export(&self, request: Request<ExportTraceServiceRequest>) -> Reply<ExportTraceServiceResponse> {
        let mut received = self.0.lock();
        received.headers = request.metadata().clone();
        received.spans.extend(request.into_inner().resource_spans);
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl LogsService for Inbox {
    async fn export(&self, request: Request<ExportLogsServiceRequest>) -> Reply<ExportLogsServiceResponse> {
        self.0.lock().logs.extend(request.into_inner().resource_logs);
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Inbox {
    async fn export(&self, request: Request<ExportMetricsServiceRequest>) -> Reply<ExportMetricsServiceResponse> {
        self.0.lock().metrics.extend(request.into_inner().resource_metrics);
        Ok(Response::new(Default::default()))
    }
}
