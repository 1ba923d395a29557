//! The `Mcp` gRPC service: each message of a stdio client is put to the front as the HTTP request that it would be.

use std::sync::Arc;

use axum::body::Body;
use futures_util::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use http::{HeaderValue, Method, header};
use serde_json::Value;
use skillway_proto::{
    MeshError, Reason,
    v1::{RelayRequest, RelayResponse, mcp_server},
};
use sse_stream::SseStream;
use tonic::{Request, Response, Status};

use super::{
    Mcp,
    session::SESSION_HEADER,
    wire::{METHOD_HEADER, Message, NAME_HEADER, VERSION_HEADER, VERSION_KEY, encoded_name},
};

pub(crate) struct Relay(pub(crate) Arc<Mcp>);

/// The headers that repeat parts of a request from 2026-07-28 on.
fn mirrored(text: &str) -> Option<[(&'static str, String); 3]> {
    #[derive(serde::Deserialize)]
    struct Params {
        #[serde(alias = "uri", default)]
        name: String,
        _meta: Value,
    }
    let message = Message::parse(text)?;
    let method = message.method.clone()?;
    let params: Params = message.params_of(&method)?;
    let version = params._meta[VERSION_KEY].as_str()?.to_owned();
    Some([(VERSION_HEADER, version), (METHOD_HEADER, method), (NAME_HEADER, encoded_name(&params.name))])
}

fn unreadable(cause: impl ToString) -> Status {
    MeshError::new(Reason::InvalidRequest, cause.to_string()).into()
}

#[tonic::async_trait]
impl mcp_server::Mcp for Relay {
    type RelayStream = BoxStream<'static, Result<RelayResponse, Status>>;

    async fn relay(&self, request: Request<RelayRequest>) -> Result<Response<Self::RelayStream>, Status> {
        let (metadata, _, RelayRequest { message_json, session }) = request.into_parts();
        let mut headers = metadata.into_headers();
        let fixed = [
            ("host", "localhost"),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        for (name, value) in fixed {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let session = (!session.is_empty()).then_some((SESSION_HEADER, session));
        for (name, value) in mirrored(&message_json).into_iter().flatten().chain(session) {
            headers.insert(name, value.parse().map_err(unreadable)?);
        }
        let method = if message_json.is_empty() { Method::GET } else { Method::POST };
        let mut request = http::Request::new(Body::from(message_json));
        (*request.method_mut(), *request.headers_mut()) = (method, headers);

        let (head, body) = self.0.serve(request).await.map_err(|refusal| refusal.0)?.into_parts();
        let text = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let messages = if text(header::CONTENT_TYPE.as_str()) == "text/event-stream" {
            SseStream::new(body).map_err(unreadable).map_ok(|event| event.data.unwrap_or_default()).boxed()
        } else {
            let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(unreadable)?;
            let answer = String::from_utf8_lossy(&bytes).into_owned();
            if !head.status.is_success() && Message::parse(&answer).is_none() {
                return Err(unreadable(answer.trim()));
            }
            stream::iter([Ok(answer)]).boxed()
        };
        let first = RelayResponse { session: text(SESSION_HEADER).to_owned(), ..Default::default() };
        let rest = messages.map_ok(|message_json| RelayResponse { message_json, ..Default::default() });
        Ok(Response::new(stream::iter([Ok(first)]).chain(rest).boxed()))
    }
}
