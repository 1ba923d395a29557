//! The `Worker` service: runs the calls that routers send.

use std::{
    io,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::FutureExt;
use skillway_proto::{
    MAX_PAYLOAD_BYTES, MeshError, Reason,
    v1::{self, ExecuteRequest, ExecuteResponse, FailureKind, execute_response::Outcome, worker_server},
};
use skillway_transport::{
    Secret, bearer_token,
    mux::{self, Execute, ProgressSink, Protocol},
    without_secrets,
};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::table::Table;
use crate::{Context, Reports, SkillError};

const MAX_FAILURE_BYTES: usize = 16 << 10;

pub(super) fn too_large() -> MeshError {
    MeshError::new(Reason::TooLarge, format!("a worker takes {} MiB at most", MAX_PAYLOAD_BYTES >> 20))
}

pub(super) struct WorkerService {
    runner: Arc<Runner>,
    call_token: Secret,
    drain: CancellationToken,
}

struct Runner {
    table: Arc<Table>,
    running: AtomicUsize,
    max_calls: usize,
}

/// One of a limited number of places, given back when dropped.
struct Place<'a>(&'a AtomicUsize);

impl<'a> Place<'a> {
    fn take(taken: &'a AtomicUsize, limit: usize) -> Option<Self> {
        taken.fetch_update(Ordering::AcqRel, Ordering::Acquire, |now| (now < limit).then_some(now + 1)).ok()?;
        Some(Self(taken))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

/// Tells the tasks that a handler spawned when the call is over, also when a cancel drops it.
struct EndOnDrop(Context);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Runner {
    async fn run(self: Arc<Self>, mut call: ExecuteRequest, progress: Option<ProgressSink>) -> ExecuteResponse {
        let not_started = |message| Execute::refusal(MeshError::new(Reason::Overloaded, message));
        let Some(entry) = self.table.for_call(&call) else {
            return not_started("the worker does not have this form of the skill");
        };
        let Some(_in_worker) = Place::take(&self.running, self.max_calls) else {
            return not_started("the worker is full");
        };
        let limit = if call.max_concurrency == 0 { usize::MAX } else { call.max_concurrency as usize };
        let Some(_in_skill) = Place::take(&entry.running, limit) else {
            return not_started("the skill is at its max_concurrency");
        };

        let context = EndOnDrop(Context::with_progress(call.context.take().unwrap_or_default(), progress));
        let context = &context.0;
        let handler = AssertUnwindSafe(entry.skill.run(call.arguments_json, context.clone())).catch_unwind();
        let result = match tokio::time::timeout_at(context.deadline(), handler).await {
            Ok(Ok(Ok(output))) if output.len() > MAX_PAYLOAD_BYTES => {
                Err(SkillError::of_kind(FailureKind::TooLarge, ""))
            }
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(SkillError::of_kind(FailureKind::Crash, format!("panicked: {}", text.unwrap_or_default())))
            }
            Err(_) => {
                let timeout = Duration::from_millis(context.timeout_ms);
                Err(SkillError::of_kind(FailureKind::Timeout, format!("stopped after {timeout:?}")))
            }
        };
        let outcome = result.map_or_else(
            |SkillError(mut failure)| {
                for text in [&mut failure.message, &mut failure.code, &mut failure.fallback_message] {
                    text.truncate(text.floor_char_boundary(MAX_FAILURE_BYTES));
                }
                if failure.kind() == FailureKind::Crash {
                    failure.message = without_secrets(&failure.message, context.credentials.values());
                    tracing::error!(
                        skill = call.skill,
                        run_id = context.run_id,
                        cause = failure.message,
                        "a handler crashed"
                    );
                }
                Outcome::Failure(failure)
            },
            Outcome::OutputJson,
        );
        let Reports { state_events, side_effects, token_use, metrics } = context.reports();
        ExecuteResponse { outcome: Some(outcome), state_events, side_effects, token_use, metrics }
    }
}

impl WorkerService {
    pub(super) fn new(table: Arc<Table>, call_token: Secret, max_calls: usize, drain: CancellationToken) -> Self {
        Self { runner: Arc::new(Runner { table, running: AtomicUsize::new(0), max_calls }), call_token, drain }
    }

    fn admit<T>(&self, request: Request<T>) -> Result<T, MeshError> {
        if bearer_token(request.metadata()).is_some_and(|token| self.call_token.matches(token)) {
            return Ok(request.into_inner());
        }
        Err(MeshError::new(
            Reason::Unauthenticated,
            "a worker takes calls only from routers; call the skill through one",
        ))
    }
}

#[tonic::async_trait]
impl worker_server::Worker for WorkerService {
    type ExecuteStreamStream = mux::Replies<Execute>;

    async fn execute(&self, request: Request<ExecuteRequest>) -> Result<Response<ExecuteResponse>, Status> {
        let call = self.admit(request)?;
        Ok(Response::new(self.runner.clone().run(call, None).await))
    }

    async fn execute_stream(
        &self,
        request: Request<Streaming<v1::ExecuteStreamRequest>>,
    ) -> Result<Response<Self::ExecuteStreamStream>, Status> {
        let (frames, runner) = (self.admit(request)?, self.runner.clone());
        let run = move |call, progress| runner.clone().run(call, Some(progress));
        Ok(Response::new(mux::serve(frames, MAX_PAYLOAD_BYTES, too_large(), &self.drain, run)))
    }

    async fn read_file(&self, request: Request<v1::ReadFileRequest>) -> Result<Response<v1::ReadFileResponse>, Status> {
        let request = self.admit(request)?;
        let entry = self.runner.table.find(&request.skill, |entry| entry.version == request.version);
        let Some(files) = entry.and_then(|entry| entry.skill.files.clone()) else {
            return Err(
                MeshError::new(Reason::NotFound, format!("{} has no instructions or files", request.skill)).into()
            );
        };
        let read = tokio::task::spawn_blocking(move || files.read(&request.path, request.offset)).await;
        let content = read.unwrap_or_else(|_| Err(io::Error::other("the file cannot be read")));
        let content = content.map_err(|error| MeshError::new(Reason::NotFound, error.to_string()))?;
        Ok(Response::new(v1::ReadFileResponse { content: Some(content) }))
    }
}
