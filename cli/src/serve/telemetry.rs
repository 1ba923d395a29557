//! The flags for traces, metrics and logs.

use std::path::PathBuf;

use clap::Args;
use skillway_contract::{LogLevel, Period};
use skillway_router::{OtlpOptions, TelemetryOptions};
use skillway_transport::Address;

/// Where a router's telemetry goes.
#[derive(Args)]
pub struct TelemetryArgs {
    /// Push traces, metrics and logs to this OTLP/gRPC collector, as in http://127.0.0.1:4317
    #[arg(long, value_name = "URL")]
    otlp: Option<Address>,
    /// The authority of the collector's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    otlp_ca: Option<PathBuf>,
    /// The least serious runs that are pushed as logs, unless their contract says: info, warn, error or off
    #[arg(long, value_name = "LEVEL", default_value = "warn", value_parser = log_level)]
    otlp_log_level: LogLevel,
    /// How often metrics are pushed, from 100ms
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval)]
    otlp_interval: Period,
    /// The share of calls that start a trace when their caller sends none, from 0 to 1
    #[arg(long, value_name = "RATIO", default_value = "1", value_parser = ratio)]
    trace_ratio: f64,
}

fn log_level(text: &str) -> Result<LogLevel, serde_json::Error> {
    serde_json::from_value(text.into())
}

fn interval(text: &str) -> Result<Period, String> {
    Some(text.parse::<Period>()?)
        .filter(|period| period.0.as_millis() >= 100)
        .ok_or_else(|| "it must be 100ms or more".to_owned())
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or("it must be a number from 0 to 1")
}

impl TelemetryArgs {
    pub fn options(self) -> anyhow::Result<TelemetryOptions> {
        let otlp = self.otlp.map(|collector| OtlpOptions {
            collector,
            ca: self.otlp_ca,
            trace_ratio: self.trace_ratio,
            log_level: self.otlp_log_level,
            metrics_interval: self.otlp_interval.0,
        });
        Ok(TelemetryOptions { otlp })
    }
}
