//! The HTTP port: the JSON API, MCP, the console, metrics, and probes for an orchestrator.

mod api;
pub(crate) mod body;
mod call;
mod console;
mod guard;
mod openapi;
mod transcode;

use std::{convert::Infallible, pin::Pin, sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
pub(crate) use guard::Guard;
use http::{HeaderMap, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use skillway_proto::{MeshError, Reason};
use skillway_transport::{Accepted, auth::Role, bearer_header};
use tokio_util::sync::CancellationToken;
use tower::Service;

use self::body::Refusal;
use crate::{mcp::Mcp, path::CallPath, telemetry::prometheus_text};

const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long what a client still sends after its last answer is read and dropped.
const LINGER: Duration = Duration::from_secs(5);

/// The routes for the core of `path`.
pub(crate) fn routes(path: &CallPath, all_paths: Arc<[CallPath]>, mcp: Arc<Mcp>) -> axum::Router {
    let unknown = || MeshError::new(Reason::NotFound, "there is no such route; /openapi.json lists them");
    axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics).with_state(all_paths))
        .route("/openapi.json", get(async || body::json(StatusCode::OK, openapi::document().to_string())))
        .route("/mcp", any(async move |request: Request| mcp.serve(request).await))
        .route(call::BY_NAME, post(call::by_name))
        .merge(api::routes())
        .merge(console::routes())
        .fallback(async move || Refusal(unknown()))
        .with_state(path.clone())
}

pub(crate) async fn serve(accepted: Accepted, routes: axum::Router, guard: Arc<Guard>, drain: CancellationToken) {
    let Some(Some((mut io, _permit))) = drain.run_until_cancelled(accepted.open()).await else { return };
    let service = hyper::service::service_fn(move |request| {
        let routed = guard.check(&request).map(|()| routes.clone().call(request));
        async move {
            match routed {
                Ok(response) => response.await,
                Err(refusal) => Ok::<Response, Infallible>(Refusal(refusal).into_response()),
            }
        }
    });
    let mut connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(&mut io), service);
    let drain = drain.child_token();
    if drain.run_until_cancelled(&mut connection).await.is_none() {
        Pin::new(&mut connection).graceful_shutdown();
        let _ = (&mut connection).await;
    }
    drop(connection);
    // Closing on a body that was refused unread would reset the connection, and the client would never see why.
    let discard = async { tokio::io::copy(&mut io, &mut tokio::io::sink()).await };
    drain.run_until_cancelled(tokio::time::timeout(LINGER, discard)).await;
}

async fn readiness(State(path): State<CallPath>) -> (StatusCode, &'static str) {
    match path.mesh.catalogue.snapshot() {
        Ok(_) => (StatusCode::OK, "ready\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "no catalogue yet\n"),
    }
}

/// Skill names are not for everyone's eyes, so this takes an operator's token like any other request.
async fn metrics(State(paths): State<Arc<[CallPath]>>, headers: HeaderMap) -> Result<String, Refusal> {
    let operator = paths[0].mesh.authenticator.admit_token(bearer_header(&headers), &[Role::Operator]).await?;
    Ok(prometheus_text(&paths, &operator).await?)
}
