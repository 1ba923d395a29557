//! Calls over HTTP.

use std::sync::Arc;

use axum::{
    extract::{Path, Request, State},
    response::Response,
};
use http::{HeaderMap, StatusCode};
use skillway_proto::v1::InvokeRequest;
use skillway_transport::bearer_header;

use super::{
    body::{self, Refusal},
    transcode::Draft,
};
use crate::{caller::Envelope, path::CallPath, report::CallReport, tools};

/// The body of this route is the arguments alone, and goes to the call path as it came.
pub(super) const BY_NAME: &str = "/v1/skills/{skill}/call";

pub(super) async fn by_name(
    State(path): State<CallPath>,
    Path(skill): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    path.mesh.authenticator.authenticate(bearer_header(&head.headers)).await?;
    let mut call = InvokeRequest::default();
    if head.uri.query().is_some() || head.headers.contains_key(super::transcode::KEY_HEADER) {
        let mut draft = Draft::of("Router", "Invoke");
        draft.read_head(&head)?;
        call = draft.finish();
    }
    let call = InvokeRequest { skill, arguments_json: body::text(&path.mesh, body).await?, ..call };
    invoke(path, &head.headers, call).await
}

pub(super) async fn invoke(mut path: CallPath, headers: &HeaderMap, call: InvokeRequest) -> Result<Response, Refusal> {
    let outcome = tools::invoke(&mut path, call, Arc::new(Envelope::read(headers)), None, None).await;
    let refusal = outcome.as_ref().err().cloned();
    let notice = outcome.as_ref().ok().and_then(|answer| answer.deprecation.as_ref()?.header().parse().ok());
    let bytes = outcome.as_ref().map_or(0, |answer| answer.output_json.len());
    let report = move || serde_json::to_string(&CallReport::from(outcome)).expect("a report has only string keys");
    let text = path.mesh.sized(bytes, report).await?;
    let mut response = match refusal {
        Some(error) => body::refused(&error, text),
        None => body::json(StatusCode::OK, text),
    };
    if let Some(notice) = notice {
        response.headers_mut().insert("x-skill-deprecated", notice);
    }
    Ok(response)
}
