//! The gRPC front: the `Router`, `Admin` and `Mcp` services, with health and reflection.

mod admin;
pub(crate) mod approvals;
pub(crate) mod listing;
mod releases;
mod router;
mod status;

use skillway_proto::{
    ENVELOPE_BYTES,
    v1::{admin_server::AdminServer, mcp_server::McpServer, router_server::RouterServer},
};
use skillway_transport::Services;
use tonic::{Response, Status};
use tonic_health::ServingStatus;

use crate::{mcp::Relay, path::CallPath};

type Answer<T> = Result<Response<T>, Status>;

/// Leaves room for the other requests when calls are limited to very little.
const SMALLEST_MESSAGE_LIMIT: usize = 4 << 20;

pub(crate) struct Front(pub(crate) CallPath);

/// The services for each core. Health says serving from when there is a catalogue until the drain.
pub(crate) async fn services(paths: &[CallPath], relay: Relay) -> Vec<Services<RouterServer<Front>>> {
    let mesh = paths[0].mesh.clone();
    let message_bytes = mesh.options.max_payload_bytes.max(SMALLEST_MESSAGE_LIMIT) + ENVELOPE_BYTES;
    let router = |path: &CallPath| RouterServer::new(Front(path.clone())).max_decoding_message_size(message_bytes);
    let (services, health) = Services::new(router(&paths[0]), mesh.too_large("the request is").message.clone());
    let relay = McpServer::new(relay).max_decoding_message_size(message_bytes);
    let services = services.and(AdminServer::new(Front(paths[0].clone()))).and(relay).reflected();
    let report = async move |status| {
        for service in ["", "skillway.v1.Router"] {
            health.set_service_status(service, status).await;
        }
    };
    report(ServingStatus::NotServing).await;
    tokio::spawn(async move {
        if mesh.drain.run_until_cancelled(mesh.catalogue.wait_for(|_| true)).await.is_some() {
            report(ServingStatus::Serving).await;
        }
        mesh.drain.cancelled().await;
        report(ServingStatus::NotServing).await;
    });
    paths.iter().map(|path| services.with_main(router(path))).collect()
}
