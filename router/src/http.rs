//! The HTTP port: probes for an orchestrator, and metrics.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, routing::get};
use http::{HeaderMap, StatusCode};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use skillway_proto::Reason;
use skillway_transport::{Accepted, auth::Role, bearer_header};
use tokio_util::sync::CancellationToken;

use crate::{path::CallPath, telemetry::prometheus_text};

const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

type Paths = State<Arc<[CallPath]>>;

/// The routes for each core.
pub(crate) fn routes(paths: &[CallPath]) -> Vec<axum::Router> {
    let routes = axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(Arc::from(paths));
    vec![routes; paths.len()]
}

pub(crate) async fn serve(accepted: Accepted, routes: axum::Router, drain: CancellationToken) {
    let Some(Some((io, _permit))) = drain.run_until_cancelled(accepted.open()).await else { return };
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(io), TowerToHyperService::new(routes));
    let mut connection = std::pin::pin!(connection);
    if drain.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn readiness(State(paths): Paths) -> (StatusCode, &'static str) {
    match paths[0].mesh.catalogue.snapshot() {
        Ok(_) => (StatusCode::OK, "ready\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "no catalogue yet\n"),
    }
}

/// Skill names are not for everyone's eyes, so this takes an operator's token like any other request.
async fn metrics(State(paths): Paths, headers: HeaderMap) -> Result<String, (StatusCode, String)> {
    let mesh = &paths[0].mesh;
    let principal =
        mesh.authenticator.admit_token(bearer_header(&headers), &[Role::Operator]).await.map_err(|error| {
            (
                if error.is(Reason::Unauthenticated) { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN },
                format!("{error}\n"),
            )
        })?;
    let text = prometheus_text(&paths, &principal).await;
    text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")))
}
