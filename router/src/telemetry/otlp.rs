//! The connection to an OTLP collector, and the three exporters that share it.

use std::time::Duration;

use anyhow::Context;
use opentelemetry_otlp::{LogExporter, MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{Resource, metrics::PeriodicReader};
use skillway_transport::SetupError;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

use super::{Logs, OtlpOptions, Spans};

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Collector<'a> {
    options: &'a OtlpOptions,
    channel: Channel,
}

impl<'a> Collector<'a> {
    /// It connects at the first export, so a router starts without its collector.
    pub(super) fn new(options: &'a OtlpOptions) -> anyhow::Result<Self> {
        let mut endpoint = Endpoint::from_shared(options.collector.to_string())?
            .connect_timeout(EXPORT_TIMEOUT)
            .timeout(EXPORT_TIMEOUT)
            // Pings go out only during an export, and get a connection that has gone silent replaced.
            .http2_keep_alive_interval(EXPORT_TIMEOUT / 2)
            .keep_alive_timeout(EXPORT_TIMEOUT / 2);
        if options.collector.is_tls() {
            endpoint = endpoint.tls_config(trust(options)?).context("cannot set up TLS for --otlp")?;
        } else if options.ca.is_some() {
            return Err(SetupError("--otlp-ca needs an https:// address in --otlp".to_owned()).into());
        }
        Ok(Self { options, channel: endpoint.connect_lazy() })
    }

    pub(super) fn metrics(&self) -> anyhow::Result<PeriodicReader<MetricExporter>> {
        let exporter = MetricExporter::builder().with_tonic().with_channel(self.channel.clone()).build()?;
        Ok(PeriodicReader::builder(exporter).with_interval(self.options.metrics_interval).build())
    }

    pub(super) fn spans(&self, resource: &Resource) -> anyhow::Result<Spans> {
        let exporter = SpanExporter::builder().with_tonic().with_channel(self.channel.clone()).build()?;
        Ok(Spans::new(exporter, resource, self.options.trace_ratio))
    }

    pub(super) fn logs(&self, resource: &Resource) -> anyhow::Result<Logs> {
        let exporter = LogExporter::builder().with_tonic().with_channel(self.channel.clone()).build()?;
        Ok(Logs::new(exporter, resource, self.options.log_level))
    }
}

fn trust(options: &OtlpOptions) -> Result<ClientTlsConfig, SetupError> {
    let Some(path) = &options.ca else { return Ok(ClientTlsConfig::new().with_native_roots()) };
    let pem = std::fs::read(path).map_err(|error| SetupError(format!("cannot read {}: {error}", path.display())))?;
    Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))
}
