//! The flags for traces, metrics and logs.

use clap::Args;
use skillway_router::TelemetryOptions;

/// Where a router's telemetry goes.
#[derive(Args)]
pub struct TelemetryArgs {}

impl TelemetryArgs {
    pub fn options(self) -> anyhow::Result<TelemetryOptions> {
        Ok(TelemetryOptions::default())
    }
}
