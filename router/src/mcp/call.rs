//! `tools/call`: one JSON answer, or a stream when progress or a question to the person comes before it.

use std::{
    sync::Arc,
    task::{Poll, ready},
};

use axum::response::Response;
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use skillway_proto::{
    Reason,
    v1::{InvokeRequest, Progress},
};
use skillway_transport::mux::ProgressSink;
use tokio::sync::mpsc;
use tower::Service;

use super::{
    Mcp,
    approval::{self, Asked},
    content::ToolResult,
    session::{Awaited, Session},
    toolbox,
    wire::CallParams,
};
use crate::{
    caller::{Caller, Envelope},
    http::body,
    path::{Call, Outcome},
    tools,
};

const MAX_QUEUED_NOTICES: usize = 64;
const INVALID_PARAMS: i32 = -32602;

pub(super) struct ToolCall {
    pub(super) front: Arc<Mcp>,
    pub(super) caller: Caller,
    pub(super) envelope: Arc<Envelope>,
    pub(super) session: Option<Session>,
    pub(super) id: Value,
    pub(super) params: CallParams,
}

/// Takes the messages that go to the client before the answer.
pub(super) type Notices = mpsc::Sender<String>;

/// What one try carries over to the next, across a question to the person.
#[derive(Default)]
pub(super) struct Resumed {
    pub(super) approval_id: String,
    /// With it, a plan goes on where it stopped.
    pub(super) plan_key: String,
}

pub(super) async fn respond(call: ToolCall) -> Response {
    let (notices, mut queued) = mpsc::channel(MAX_QUEUED_NOTICES);
    let (mut work, mut answer) = (Box::pin(call.unless_cancelled(notices).fuse()), None);
    // Each message, and whether it is the answer. Dropping the stream, as a client that leaves does, cancels the call.
    let mut messages = stream::poll_fn(move |context| {
        if let Poll::Ready(ended) = work.poll_unpin(context) {
            answer = Some(ended);
        }
        Poll::Ready(match &mut answer {
            Some(answer) => {
                queued.try_recv().ok().map(|notice| (notice, false)).or_else(|| Some((answer.take()?, true)))
            }
            None => ready!(queued.poll_recv(context)).map(|notice| (notice, false)),
        })
    });
    match messages.next().await {
        Some((answer, true)) => body::json(StatusCode::OK, answer),
        first => body::events(stream::iter(first).chain(messages).map(|(message, _)| message)),
    }
}

impl ToolCall {
    async fn unless_cancelled(self, notices: Notices) -> Option<String> {
        let Some(session) = &self.session else { return Some(self.answer(&notices).await) };
        tokio::select! {
            biased;
            _ = self.front.waiting.wait(session, Awaited::CancellationOf(&self.id)) => None,
            answer = self.answer(&notices) => Some(answer),
        }
    }

    async fn answer(&self, notices: &Notices) -> String {
        let mut resumed = Resumed { approval_id: self.params.meta.approval_id.clone(), ..Resumed::default() };
        if !self.params.request_state.is_empty()
            && let Err(refusal) = Box::pin(approval::resume(self, &mut resumed)).await
        {
            return self.result(ToolResult::failed(&refusal));
        }
        loop {
            let result = match self.params.name.as_str() {
                tools::FIND | tools::CALL | tools::READ | tools::PLAN => {
                    Box::pin(toolbox::run(self, &mut resumed, notices)).await
                }
                name => match self.invoke(name.to_owned(), self.arguments().to_owned(), &resumed, notices).await {
                    Err(error) if error.is(Reason::UnknownSkill) => {
                        let error =
                            json!({"code": INVALID_PARAMS, "message": error.message, "data": {"reason": error.reason}});
                        return json!({"jsonrpc": "2.0", "id": self.id, "error": error}).to_string();
                    }
                    outcome => self.tool_result(outcome, name).await,
                },
            };
            if result.approval_id.is_empty() {
                return self.result(result);
            }
            resumed.approval_id.clone_from(&result.approval_id);
            match Box::pin(approval::ask(self, &resumed, notices)).await {
                Ok(Asked::Approved) => {}
                Ok(Asked::InNextRequest(question)) => return self.success(question),
                Ok(Asked::Nobody) => return self.result(result.with_note(approval::advice(self, &resumed))),
                Err(refusal) => return self.result(result.refused(&refusal)),
            }
        }
    }

    pub(super) fn arguments(&self) -> &str {
        self.params.arguments.as_ref().map_or("{}", |arguments| arguments.get())
    }

    /// What the client's `_meta` says of every call.
    pub(super) fn request(&self) -> InvokeRequest {
        let meta = &self.params.meta;
        InvokeRequest {
            user: meta.user.clone(),
            conversation: meta.conversation.clone(),
            idempotency_key: meta.idempotency_key.clone(),
            credentials: meta.credentials.clone(),
            labels: meta.labels.clone(),
            traceparent: meta.traceparent.clone(),
            tracestate: meta.tracestate.clone(),
            ..Default::default()
        }
    }

    pub(super) async fn invoke(
        &self,
        skill: String,
        arguments_json: String,
        resumed: &Resumed,
        notices: &Notices,
    ) -> Outcome {
        let (mut path, mut request) =
            (self.front.path.clone(), InvokeRequest { skill, arguments_json, ..self.request() });
        tools::resolve(&path.mesh, &self.caller, &mut request)?;
        let has_key = !request.idempotency_key.is_empty();
        if has_key {
            request.approval_id.clone_from(&resumed.approval_id);
        }
        let call = Call::new(request, self.envelope.clone(), None, self.progress(notices));
        // A model cannot name an approval, so its call takes the one that was given for it, as a plan's step does.
        path.call(if has_key { call } else { call.keyed(String::new()) }).await
    }

    pub(super) async fn tool_result(&self, outcome: Outcome, tool: &str) -> ToolResult {
        let (path, tool) = (self.front.path.clone(), tool.to_owned());
        let bytes = outcome.as_ref().map_or(0, |answer| answer.output_json.len());
        let made = self.front.path.mesh.sized(bytes, move || ToolResult::of(outcome, &path.mesh, &tool)).await;
        made.unwrap_or_else(|error| ToolResult::failed(&error))
    }

    pub(super) fn progress(&self, notices: &Notices) -> Option<ProgressSink> {
        let (token, notices) = (self.params.meta.progress_token.clone()?, notices.clone());
        Some(ProgressSink::new(move |Progress { done, total, message }| {
            let mut params = json!({"progressToken": token, "progress": done, "message": message});
            if total > 0.0 {
                params["total"] = total.into();
            }
            let _ = notices
                .try_send(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}).to_string());
        }))
    }

    fn result(&self, result: ToolResult) -> String {
        self.success(result.for_revision(self.params.meta.stands_alone()))
    }

    fn success(&self, result: impl Serialize) -> String {
        #[derive(Serialize)]
        struct Success<'a, T> {
            jsonrpc: &'static str,
            id: &'a Value,
            result: T,
        }
        serde_json::to_string(&Success { jsonrpc: "2.0", id: &self.id, result }).expect("a result has only string keys")
    }
}
