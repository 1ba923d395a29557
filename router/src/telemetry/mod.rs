//! Traces, metrics and logs for other systems. None of them holds arguments, results, messages or secrets.

mod attributes;
mod gauges;
mod logs;
mod metrics;
mod otlp;
mod scrape;
mod spans;

use std::{path::PathBuf, sync::Weak, time::Duration};

use logs::Logs;
use metrics::Metrics;
pub(crate) use metrics::Series;
use opentelemetry::{KeyValue, metrics::MeterProvider};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider};
use otlp::Collector;
use scrape::Scrape;
pub(crate) use scrape::prometheus_text;
use skillway_contract::LogLevel;
use skillway_proto::v1::PlanStatus;
use skillway_transport::{Address, random_id, trace::TraceParent};
use spans::Spans;
use tokio::time::Instant;

use crate::{
    mesh::Mesh,
    runs::{Record, Span},
};

/// The instrumentation scope of every signal.
const SCOPE: &str = "skillway";

/// How long a stop waits for the collector.
const FLUSH_TIME: Duration = Duration::from_secs(2);

/// Where telemetry goes. Metrics can be scraped whatever it says.
#[derive(Clone, Debug, Default)]
pub struct TelemetryOptions {
    /// Without it, nothing is pushed.
    pub otlp: Option<OtlpOptions>,
}

/// What is pushed to an OTLP collector.
#[derive(Clone, Debug)]
pub struct OtlpOptions {
    /// Its gRPC port.
    pub collector: Address,
    /// The authority of its certificate, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The share of calls without a trace of their own that start one, from 0 to 1.
    pub trace_ratio: f64,
    /// The least serious runs that are logged, where the contract does not say.
    pub log_level: LogLevel,
    /// The time between two pushes of the metrics.
    pub metrics_interval: Duration,
}

pub(crate) struct Telemetry {
    provider: SdkMeterProvider,
    metrics: Metrics,
    scrape: Scrape,
    pushed: Option<(Spans, Logs)>,
}

impl Telemetry {
    /// Called on the runtime that follows the catalogue, so that no core carries the collector's connection.
    pub(crate) fn start(options: &TelemetryOptions) -> anyhow::Result<Self> {
        let (resource, (scrape, scraped)) = (resource(), Scrape::new()?);
        let collector = options.otlp.as_ref().map(Collector::new).transpose()?;
        let mut provider =
            SdkMeterProvider::builder().with_resource(resource.clone()).with_view(metrics::view).with_reader(scraped);
        if let Some(collector) = &collector {
            provider = provider.with_reader(collector.metrics()?);
        }
        let provider = provider.build();
        let pushed = collector.map(|collector| {
            // The queues count what they drop on the global provider.
            opentelemetry::global::set_meter_provider(provider.clone());
            anyhow::Ok((collector.spans(&resource)?, collector.logs(&resource)?))
        });
        Ok(Self { metrics: Metrics::new(&provider.meter(SCOPE)), scrape, pushed: pushed.transpose()?, provider })
    }

    /// Starts reading the gauges of the mesh.
    pub(crate) fn add_gauges(&self, mesh: Weak<Mesh>) {
        gauges::add(&self.provider.meter(SCOPE), &mesh);
    }

    /// Whether there is anywhere to send spans.
    pub(crate) fn exports_spans(&self) -> bool {
        self.pushed.is_some()
    }

    /// Whether a call with this parent is traced, unless its contract or rollout says otherwise.
    pub(crate) fn samples(&self, parent: Option<TraceParent>) -> bool {
        self.pushed.as_ref().is_some_and(|(spans, _)| spans.samples(parent))
    }

    /// Called on the call's core for every run. It never waits: what does not fit in a queue is dropped.
    pub(crate) fn observe(&self, record: &Record) {
        self.metrics.count_run(record);
        if let Some((spans, logs)) = &self.pushed {
            spans.add_run(record);
            logs.add_run(record);
        }
    }

    /// Called when a plan ends, for the span that its steps are children of.
    pub(crate) fn observe_plan(&self, span: Span, started: Instant, status: PlanStatus) {
        self.metrics.count_plan(started.elapsed(), status);
        if let Some((spans, _)) = &self.pushed {
            spans.add_plan(span, started, status);
        }
    }

    /// Sends what is left, without waiting long for a dead collector.
    pub(crate) async fn stop(&self) {
        let Some((spans, logs)) = self.pushed.clone() else { return };
        let provider = self.provider.clone();
        let flushes = futures_util::future::join_all([
            tokio::task::spawn_blocking(move || spans.stop()),
            tokio::task::spawn_blocking(move || logs.stop()),
            tokio::task::spawn_blocking(move || provider.shutdown()),
        ]);
        let flushed = tokio::time::timeout(FLUSH_TIME, flushes).await;
        if !flushed.is_ok_and(|results| results.iter().all(|result| matches!(result, Ok(Ok(()))))) {
            tracing::warn!("stopping with telemetry that the collector has not taken");
        }
    }
}

/// `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` win over our own values.
fn resource() -> Resource {
    let name = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
    Resource::builder_empty()
        .with_service_name("skillway-router")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("service.instance.id", random_id()))
        .with_detector(Box::new(opentelemetry_sdk::resource::EnvResourceDetector::new()))
        .with_attributes(name.map(|name| KeyValue::new("service.name", name)))
        .build()
}
