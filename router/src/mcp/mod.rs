//! The MCP front.
//!
//! rmcp speaks the protocol: the handshake and discovery, lists, resources, subscriptions, and the errors for what is
//! malformed. A well-formed `tools/call` goes past it, because rmcp would round large numbers and start a service for
//! each call. No request leaves state behind, so any router can take any of them.

mod approval;
mod call;
mod content;
mod handler;
mod relay;
mod session;
mod skills;
mod toolbox;
mod wire;

use std::sync::Arc;

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{Method, StatusCode, request::Parts};
pub(crate) use relay::Relay;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::json;
use skillway_proto::MeshError;

use self::{
    handler::Handler,
    session::{SESSION_HEADER, Session, Waiting},
    wire::Message,
};
use crate::{
    caller::{Caller, Envelope},
    http::body::{self, Refusal},
    path::CallPath,
};

const CHANGE_NOTICES: [&str; 2] = ["notifications/tools/list_changed", "notifications/resources/list_changed"];

/// The front of one core.
pub(crate) struct Mcp {
    path: CallPath,
    protocol: StreamableHttpService<Handler, NeverSessionManager>,
    waiting: Arc<Waiting>,
    /// Where a person approves calls, when that is sure to be this router's own address.
    console: Option<String>,
}

impl Mcp {
    /// One for each core.
    pub(crate) fn fronts(paths: &[CallPath], http_url: &str) -> Vec<Arc<Self>> {
        let (waiting, manifests) = (Arc::<Waiting>::default(), skills::Manifests::default());
        let front = |path: &CallPath| {
            let handler = Handler { path: path.clone(), manifests: manifests.clone() };
            let config = StreamableHttpServerConfig::default()
                .with_legacy_session_mode(false)
                .with_json_response(true)
                .with_cancellation_token(path.mesh.drain.child_token())
                // The HTTP port's guard has done this for every route.
                .disable_allowed_hosts();
            Arc::new(Self {
                path: path.clone(),
                protocol: StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config),
                waiting: waiting.clone(),
                console: (!path.mesh.authenticator.is_secured()).then(|| format!("{http_url}/#/approvals")),
            })
        };
        paths.iter().map(front).collect()
    }

    pub(crate) async fn serve(self: &Arc<Self>, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let envelope = Arc::new(Envelope::read(&head.headers));
        let caller = Caller::of(&self.path.mesh, &envelope).await?;
        let Ok(session) = Session::read(&head.headers, &caller) else {
            return Ok((StatusCode::NOT_FOUND, "there is no such session\n").into_response());
        };
        if head.method == Method::GET && session.is_some() {
            return Ok(self.change_notices(envelope).await?);
        }
        let text = body::text(&self.path.mesh, body).await?;
        let Some(message) = Message::parse(&text).filter(|_| head.method == Method::POST) else {
            return Ok(self.pass_on(head, text).await);
        };
        if let Some((id, params)) = message.tool_call(&head.headers) {
            return Ok(
                call::respond(call::ToolCall { front: self.clone(), caller, envelope, session, id, params }).await
            );
        }
        if session.is_some_and(|session| self.waiting.deliver(&session, &message)) {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        let opened = message.handshake().map(|capabilities| Session::new_id(&capabilities));
        let mut response = self.pass_on(head, text).await;
        if let Some(id) = opened.filter(|_| response.status().is_success()) {
            response.headers_mut().insert(SESSION_HEADER, id);
        }
        Ok(response)
    }

    async fn pass_on(&self, head: Parts, text: String) -> Response {
        self.protocol.handle(Request::from_parts(head, Body::from(text))).await.map(Body::new)
    }

    /// The stream that clients open with GET, before 2026-07-28.
    async fn change_notices(&self, envelope: Arc<Envelope>) -> Result<Response, MeshError> {
        let notices =
            || stream::iter(CHANGE_NOTICES).map(|method| json!({"jsonrpc": "2.0", "method": method}).to_string());
        Ok(body::events(handler::changes(&self.path, envelope).await?.flat_map(move |()| notices())))
    }
}
