//! The router's view of the mesh, for `skillway doctor`.

use std::{ops::Bound, sync::atomic::Ordering, time::Duration};

use futures_util::future::join_all;
use skillway_proto::v1;
use skillway_transport::unix_ms;

use crate::{coordinator, mesh::Mesh, workers::Worker};

const PAGE_WORKERS: usize = 200;
const REGISTRY_PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn report(mesh: &Mesh, request: v1::GetStatusRequest) -> v1::GetStatusResponse {
    let snapshot = mesh.catalogue.snapshot();
    let (ready, snapshot) = (snapshot.is_ok(), snapshot.unwrap_or_default());
    let mut rest = snapshot.workers.range::<_, str>((Bound::Included(request.page_token.as_str()), Bound::Unbounded));
    let page: Vec<_> =
        rest.by_ref().take(PAGE_WORKERS).map(|(_, worker)| describe(worker, request.probe_workers)).collect();
    let next_page_token = rest.next().map(|(id, _)| id.clone()).unwrap_or_default();
    let registry = mesh.coordinator.ask(v1::DescribeRegistryRequest::default(), |mut registry, request| async move {
        registry.describe_registry(request).await
    });
    let probe = request.probe_workers && request.page_token.is_empty();
    let troubles = async { if probe { control_plane_troubles(mesh).await } else { Vec::new() } };
    let (workers, registry, control_plane_troubles) = tokio::join!(join_all(page), registry, troubles);
    v1::GetStatusResponse {
        release: env!("CARGO_PKG_VERSION").to_owned(),
        ready,
        registry_problem: mesh.catalogue.problem().unwrap_or_default(),
        limits_problem: mesh.limits.problem().unwrap_or_default(),
        registry: registry.ok().and_then(|response| response.status),
        workers,
        next_page_token,
        skills: snapshot.skills.values().filter(|skill| skill.is_offered()).count() as u64,
        secured: mesh.authenticator.is_secured(),
        now_ms: unix_ms(),
        control_plane_troubles,
    }
}

async fn control_plane_troubles(mesh: &Mesh) -> Vec<String> {
    let describe = |connection| async move {
        coordinator::client(connection).describe_registry(v1::DescribeRegistryRequest { probe_store: true }).await
    };
    let answers = mesh.coordinator.registries.request_of_each(REGISTRY_PATIENCE, describe).await;
    let troubles = |answer: Result<v1::DescribeRegistryResponse, String>| {
        answer.map_or_else(|error| vec![format!("the registry at {error}")], |answer| answer.store_troubles)
    };
    answers.into_iter().flat_map(troubles).collect()
}

async fn describe(worker: &Worker, probe: bool) -> v1::WorkerStatus {
    let problem = if probe { worker.probe().await.err() } else { None };
    v1::WorkerStatus {
        id: worker.id.clone(),
        address: worker.address.to_string(),
        skills: worker.skills.load(Ordering::Relaxed),
        ejected: worker.breaker.is_ejected(),
        lease_lapsed: worker.lease_lapsed.load(Ordering::Relaxed),
        problem: problem.map(|error| error.message.clone()).unwrap_or_default(),
    }
}
