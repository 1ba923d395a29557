//! One core's connection to one worker.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use skillway_proto::{
    ENVELOPE_BYTES, MeshError, Reason,
    v1::{ExecuteRequest, ExecuteResponse, worker_client::WorkerClient},
};
use skillway_transport::{
    Connection,
    mux::{Caller, Execute, Lost, ProgressSink},
};
use tonic::Code;

use super::Worker;

pub(super) const OPEN_PATIENCE: Duration = Duration::from_secs(2);

/// Shared, so that the calls that come while it is being opened wait for one attempt and not for one each.
type Opening = Shared<BoxFuture<'static, Result<Arc<Channel>, MeshError>>>;

#[derive(Default)]
pub(super) struct Link(Mutex<Option<Opening>>);

/// An open connection, with a call stream if the worker serves one.
pub(crate) struct Channel {
    pub(crate) client: WorkerClient<Connection>,
    connection: Connection,
    stream: Option<Caller<Execute>>,
}

impl Link {
    pub(super) async fn channel(&self, worker: &Arc<Worker>) -> Result<Arc<Channel>, MeshError> {
        let opening = {
            let mut current = self.0.lock();
            match current.as_ref().map(|opening| (opening, opening.peek())) {
                Some((_, Some(Ok(channel)))) if channel.is_open() => return Ok(channel.clone()),
                Some((opening, None)) => opening.clone(),
                _ => {
                    let task = tokio::spawn(open(worker.clone()));
                    let opened = task.map(|done| {
                        done.unwrap_or_else(|error| Err(MeshError::new(Reason::Unavailable, error.to_string())))
                    });
                    current.insert(opened.boxed().shared()).clone()
                }
            }
        };
        opening.await
    }

    pub(super) fn forget(&self) {
        self.0.lock().take();
    }
}

async fn open(worker: Arc<Worker>) -> Result<Arc<Channel>, MeshError> {
    let connection = worker.connector.connect(&worker.address).await?;
    let client = WorkerClient::new(connection.clone())
        .max_decoding_message_size(worker.max_payload_bytes.max(2 << 20) + ENVELOPE_BYTES);
    let mut stream = None;
    if worker.serves_stream {
        let mut client = client.clone();
        let opening = Caller::open(worker.max_payload_bytes, |frames| client.execute_stream(frames));
        stream = Some(tokio::time::timeout(OPEN_PATIENCE, opening).await.map_err(|_| worker.silent())??);
    }
    Ok(Arc::new(Channel { client, connection, stream }))
}

impl Channel {
    fn is_open(&self) -> bool {
        self.stream.as_ref().map_or_else(|| !self.connection.is_closed(), Caller::takes_calls)
    }

    /// Dropping the future cancels the call on the worker.
    pub(crate) fn execute(
        &self,
        request: ExecuteRequest,
        progress: Option<ProgressSink>,
    ) -> impl Future<Output = Result<ExecuteResponse, Lost>> + use<> {
        use futures_util::future::{Either, ready};
        match self.stream.as_ref() {
            Some(stream) => Either::Left(match stream.call(request, progress) {
                Ok(ticket) => Either::Left(ticket),
                Err(lost) => Either::Right(ready(Err(lost))),
            }),
            None => Either::Right(Box::pin(execute_unary(self.client.clone(), request))),
        }
    }
}

async fn execute_unary(mut client: WorkerClient<Connection>, call: ExecuteRequest) -> Result<ExecuteResponse, Lost> {
    let timeout = Duration::from_millis(call.context.as_ref().map_or(0, |context| context.timeout_ms));
    let mut request = tonic::Request::new(call);
    // A little late, so that the router's own timer decides. The worker's would look like a lost connection.
    request.set_timeout(timeout + Duration::from_millis(100));
    client.execute(request).await.map(tonic::Response::into_inner).map_err(|status| match status.code() {
        Code::OutOfRange => Lost::TooLarge,
        _ => match MeshError::from(status) {
            error if error.never_ran() && error.is(Reason::Unavailable) => Lost::Unsent,
            error => Lost::Sent(error.message.clone()),
        },
    })
}
