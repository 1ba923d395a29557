//! Reads request bodies, and writes answers, errors and event streams.

use std::{convert::Infallible, path::Path, time::Duration};

use axum::{
    body::{Body, HttpBody},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt};
use http::{HeaderValue, StatusCode, header};
use serde_json::json;
use skillway_contract::manifest::decode_text;
use skillway_proto::{ENVELOPE_BYTES, MeshError, Reason};
use tonic::Code;

use crate::{mesh::Mesh, report::error_json};

const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// The body as text. Call it once the sender is known, so that a stranger cannot fill the memory.
pub(crate) async fn text(mesh: &Mesh, body: Body) -> Result<String, MeshError> {
    let invalid = |cause: String| MeshError::new(Reason::InvalidRequest, cause);
    let (limit, declared) = (mesh.options.max_payload_bytes + ENVELOPE_BYTES, body.size_hint().lower());
    let read = async {
        let (mut chunks, mut bytes) =
            (body.into_data_stream(), Vec::with_capacity(declared.min(limit as u64) as usize));
        while declared.max(bytes.len() as u64) <= limit as u64 {
            let Some(chunk) = chunks.next().await else { return Ok(bytes) };
            bytes.extend_from_slice(&chunk.map_err(|error| invalid(format!("the body was cut off: {error}")))?);
        }
        Err(mesh.too_large("the request is"))
    };
    let bytes = tokio::time::timeout(BODY_TIMEOUT, read).await;
    let bytes = bytes.map_err(|_| invalid(format!("the body took more than {BODY_TIMEOUT:?} to arrive")))??;
    decode_text(Path::new("the body"), &bytes).map_err(|error| invalid(error.to_string()))
}

pub(crate) fn json(status: StatusCode, text: String) -> Response {
    let mut response = Response::new(Body::from(text));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Server-sent events, each a line of JSON.
pub(crate) fn events(lines: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = lines.map(|line| Ok::<_, Infallible>(Event::default().data(line)));
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
}

fn status_of(error: &MeshError) -> StatusCode {
    match Code::from(error.code) {
        _ if error.is(Reason::Retired) => StatusCode::GONE,
        _ if error.is(Reason::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        _ if error.is(Reason::NeedsApproval) => StatusCode::PRECONDITION_REQUIRED,
        _ if error.is(Reason::Internal) => StatusCode::INTERNAL_SERVER_ERROR,
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists => StatusCode::CONFLICT,
        Code::FailedPrecondition => StatusCode::UNPROCESSABLE_ENTITY,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::BAD_GATEWAY,
    }
}

/// `text` with the status and headers that `error` calls for.
pub(super) fn refused(error: &MeshError, text: String) -> Response {
    let mut response = json(status_of(error), text);
    if error.retry_after_ms > 0 {
        response.headers_mut().insert(header::RETRY_AFTER, error.retry_after_ms.div_ceil(1000).into());
    }
    if error.is(Reason::Unauthenticated) {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// An error as a response.
pub(crate) struct Refusal(pub(crate) MeshError);

impl Refusal {
    pub(super) fn text(&self) -> String {
        json!({"status": self.0.status().label(), "error": error_json(&self.0)}).to_string()
    }
}

impl<E: Into<MeshError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        refused(&self.0, self.text())
    }
}
