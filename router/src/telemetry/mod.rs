//! Traces, metrics and logs for other systems.

use std::sync::Weak;

use skillway_transport::trace::TraceParent;

use crate::{mesh::Mesh, runs::Record};

/// Where telemetry goes.
#[derive(Clone, Debug, Default)]
pub struct TelemetryOptions {}

pub(crate) struct Telemetry;

impl Telemetry {
    /// Called on the runtime that follows the catalogue.
    pub(crate) fn start(_: &TelemetryOptions) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// Starts reading the gauges of the mesh.
    pub(crate) fn add_gauges(&self, _: Weak<Mesh>) {}

    /// Whether there is anywhere to send spans.
    pub(crate) fn exports_spans(&self) -> bool {
        false
    }

    /// Whether a call with this parent is traced, unless its contract or rollout says otherwise.
    pub(crate) fn samples(&self, _parent: Option<TraceParent>) -> bool {
        false
    }

    /// Called on the call's core for every run.
    pub(crate) fn observe(&self, _: &Record) {}

    /// Called when a plan ends, for the span that its steps are children of.
    pub(crate) fn observe_plan(
        &self,
        _: crate::runs::Span,
        _started: tokio::time::Instant,
        _: skillway_proto::v1::PlanStatus,
    ) {
    }

    /// Sends what is left, without waiting long for a dead collector.
    pub(crate) async fn stop(&self) {}
}
