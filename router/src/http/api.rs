//! The gRPC services as JSON routes. Each goes through its RPC's own handler, and so has its roles and errors.

use axum::{
    extract::{RawPathParams, Request, State},
    response::Response,
    routing::{MethodFilter, on},
};
use futures_util::{Stream, StreamExt, future::BoxFuture};
use http::{HeaderMap, Method, StatusCode, header};
use prost_reflect::MessageDescriptor;
use skillway_contract::json::Json;
use skillway_proto::{
    MeshError, Reason,
    v1::{admin_server::Admin, router_server::Router, run_plan_response::Event},
};
use skillway_transport::bearer_header;
use tonic::{Status, metadata::MetadataMap};

use super::{
    body::{self, Refusal},
    call,
    transcode::{Draft, method, to_text},
};
use crate::{grpc::Front, path::CallPath};

type Answer = BoxFuture<'static, Result<Response, Refusal>>;

pub(super) struct Route {
    pub(super) method: Method,
    /// A name in braces is a field of the request.
    pub(super) path: &'static str,
    pub(super) service: &'static str,
    pub(super) rpc: &'static str,
    handle: fn(Exchange) -> Answer,
}

/// A request that has been read.
struct Exchange {
    path: CallPath,
    headers: HeaderMap,
    draft: Draft,
    output: MessageDescriptor,
}

impl Exchange {
    fn into_grpc<T: prost::Message + Default>(self) -> (Front, tonic::Request<T>, MessageDescriptor) {
        let metadata = MetadataMap::from_headers(self.headers);
        (Front(self.path), tonic::Request::from_parts(metadata, Default::default(), self.draft.finish()), self.output)
    }
}

macro_rules! routes {
    ($($method:ident $path:literal $service:ident $rpc:literal $kind:ident $function:ident,)*) => {
        pub(super) static ROUTES: &[Route] = &[$(Route {
            method: Method::$method,
            path: $path,
            service: stringify!($service),
            rpc: $rpc,
            handle: |exchange| Box::pin(routes!(@$kind $service $function exchange)),
        },)*];
    };
    (@own $service:ident $function:ident $exchange:ident) => { $function($exchange) };
    (@unary $service:ident $function:ident $exchange:ident) => {
        async move {
            let (front, request, output) = $exchange.into_grpc();
            Ok(body::json(StatusCode::OK, to_text(&output, $service::$function(&front, request).await?.get_ref())))
        }
    };
}

routes! {
    POST "/v1/invoke" Router "Invoke" own invoke,
    POST "/v1/select" Router "Select" unary select,
    POST "/v1/ask" Router "Ask" unary ask,
    POST "/v1/plan" Router "RunPlan" own plan,
    POST "/v1/feedback" Router "Feedback" unary feedback,
    GET "/v1/skills" Router "ListSkills" unary list_skills,
    GET "/v1/skills/{name}" Router "GetSkill" unary get_skill,
    GET "/v1/skills/{name}/file" Router "ReadSkill" unary read_skill,
    GET "/v1/watch" Router "WatchSkills" own watch,
    GET "/v1/approvals/{id}" Router "WaitApproval" unary wait_approval,
    POST "/v1/approvals/{id}/confirm" Router "ConfirmApproval" unary confirm_approval,
    GET "/v1/admin/approvals" Admin "ListApprovals" unary list_approvals,
    POST "/v1/admin/approvals/{id}" Admin "DecideApproval" unary decide_approval,
    GET "/v1/admin/status" Admin "GetStatus" unary get_status,
    GET "/v1/admin/feedback" Admin "ListFeedback" unary list_feedback,
    POST "/v1/admin/feedback/remove" Admin "RemoveFeedback" unary remove_feedback,
    GET "/v1/admin/rollouts" Admin "ListRollouts" unary list_rollouts,
    POST "/v1/admin/rollouts" Admin "ChangeRollout" unary change_rollout,
    GET "/v1/admin/health" Admin "GetHealth" unary get_health,
    GET "/v1/admin/review" Admin "GetReview" unary get_review,
    GET "/v1/admin/runs" Admin "ListRuns" unary list_runs,
    GET "/v1/admin/runs/{run_id}" Admin "GetRun" unary get_run,
}

pub(super) fn routes() -> axum::Router<CallPath> {
    ROUTES.iter().fold(axum::Router::new(), |routes, route| {
        let filter = MethodFilter::try_from(route.method.clone()).expect("GET or POST");
        let handle = move |State(path), fields, request| serve(route, path, fields, request);
        routes.route(route.path, on(filter, handle))
    })
}

async fn serve(route: &Route, path: CallPath, fields: RawPathParams, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    path.mesh.authenticator.authenticate(bearer_header(&head.headers)).await?;
    let (text, mut draft) = (body::text(&path.mesh, body).await?, Draft::of(route.service, route.rpc));
    if !text.trim().is_empty() {
        let invalid = |error| MeshError::new(Reason::InvalidRequest, format!("the body is not valid JSON: {error}"));
        draft.read_json(&Json::parse(&text).map_err(invalid)?)?;
    }
    draft.read_head(&head)?;
    fields.iter().try_for_each(|(name, value)| draft.read_text(name, value))?;
    let output = method(route.service, route.rpc).output();
    (route.handle)(Exchange { path, headers: head.headers, draft, output }).await
}

async fn invoke(exchange: Exchange) -> Result<Response, Refusal> {
    call::invoke(exchange.path, &exchange.headers, exchange.draft.finish()).await
}

/// The report alone, unless the caller asks for the events.
async fn plan(exchange: Exchange) -> Result<Response, Refusal> {
    let accepted = exchange.headers.get(header::ACCEPT).and_then(|types| types.to_str().ok());
    let wants_events = accepted.is_some_and(|types| types.contains("text/event-stream"));
    let (front, request, output) = exchange.into_grpc();
    let mut news = front.run_plan(request).await?.into_inner();
    if wants_events {
        return Ok(stream(output, news));
    }
    while let Some(message) = news.next().await {
        if let Some(Event::Report(report)) = message?.event {
            return Ok(body::json(StatusCode::OK, to_text(&super::transcode::message("PlanReport"), &report)));
        }
    }
    Err(MeshError::new(Reason::Internal, "the plan ended without a report").into())
}

async fn watch(exchange: Exchange) -> Result<Response, Refusal> {
    let (front, request, output) = exchange.into_grpc();
    Ok(stream(output, front.watch_skills(request).await?.into_inner()))
}

fn stream<T: prost::Message>(
    kind: MessageDescriptor,
    messages: impl Stream<Item = Result<T, Status>> + Send + 'static,
) -> Response {
    body::events(messages.map(move |message| match message {
        Ok(message) => to_text(&kind, &message),
        Err(status) => Refusal::from(status).text(),
    }))
}
