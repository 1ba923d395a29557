//! The metrics as Prometheus reads them.

use std::sync::Arc;

use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{IntGauge, Registry, TextEncoder, proto::Metric};
use skillway_proto::{MeshError, Reason};
use skillway_transport::auth::Principal;

use super::metrics::SKILL;
use crate::path::CallPath;

pub(super) struct Scrape {
    registry: Registry,
    /// Set for each scrape, since only the fronts know every core.
    load: IntGauge,
}

impl Scrape {
    pub(super) fn new() -> anyhow::Result<(Self, PrometheusExporter)> {
        let (registry, load) = (Registry::new(), IntGauge::new("skillway_router_load", "Calls in this router")?);
        registry.register(Box::new(load.clone()))?;
        let reader = opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        Ok((Self { registry, load }, reader.build()?))
    }
}

/// The text for `/metrics`, without the skills that the operator's patterns do not cover.
pub(crate) async fn prometheus_text(paths: &[CallPath], operator: &Arc<Principal>) -> Result<String, MeshError> {
    let mesh = &paths[0].mesh;
    let Scrape { registry, load } = &mesh.telemetry.scrape;
    load.set(paths.iter().map(|path| path.load() as i64).sum());
    let (registry, operator) = (registry.clone(), operator.clone());
    let text = mesh.off_core(move || {
        let is_visible = |series: &Metric| {
            series.get_label().iter().all(|label| label.name() != SKILL || operator.covers(label.value()))
        };
        let mut families = registry.gather();
        families.retain_mut(|family| {
            family.mut_metric().retain(is_visible);
            !family.get_metric().is_empty()
        });
        TextEncoder::new().encode_to_string(&families)
    });
    text.await?.map_err(|error| MeshError::new(Reason::Internal, error.to_string()))
}
