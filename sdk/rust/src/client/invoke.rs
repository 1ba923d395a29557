//! Calls, all on one stream to one router at a time.

use std::{sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use skillway_proto::{
    MAX_PAYLOAD_BYTES, MeshError, Reason,
    v1::{ApprovalState, Blame, Handler, InvokeResponse},
};
use skillway_transport::{
    Connection,
    mux::{Caller, Invoke, Lost, MAX_OPEN_CALLS},
};
use tokio::time::Instant;

use super::{Answer, Call, Client, router};

/// How often a call is moved to another router.
const MAX_MOVES: u32 = 4;
const OPEN_PATIENCE: Duration = Duration::from_secs(3);

/// The router gets this long past the deadline to report it, as its error has the run id.
const DEADLINE_GRACE: Duration = Duration::from_millis(250);

pub(super) struct CallStream {
    caller: Caller<Invoke>,
    connection: Connection,
}

impl Client {
    /// Calls a skill with typed arguments, and reads its result.
    pub async fn call<O: DeserializeOwned>(&self, skill: &str, arguments: &impl Serialize) -> Result<O, MeshError> {
        self.invoke(Call::new(skill, arguments)?).await?.output()
    }

    /// Makes a call. The skill's own error comes back with the reason [`Reason::SkillError`]. Dropping the future cancels
    /// the call, unless it has a key.
    pub async fn invoke(&self, call: Call) -> Result<Answer, MeshError> {
        let mut response = self.invoke_raw(call).await?;
        response.error.take().map_or(Ok(Answer(response)), |error| Err(error.into()))
    }

    /// Makes a call, and returns whatever the skill answered, its own error too, as a response.
    pub async fn invoke_raw(&self, mut call: Call) -> Result<InvokeResponse, MeshError> {
        if let Some(jwt) = self.user_token.as_ref().filter(|_| call.request.user_token.is_empty()) {
            call.request.user_token = jwt.expose().to_owned();
        }
        match (self.send_in_time(&call).await, call.approval_wait) {
            (Err(error), Some(wait)) if error.is(Reason::NeedsApproval) => {
                if Box::pin(self.wait_approval(&error.approval_id, wait)).await?.state() == ApprovalState::Pending {
                    return Err(error);
                }
                Box::pin(self.send_in_time(&call.approval(&error.approval_id))).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn send_in_time(&self, call: &Call) -> Result<InvokeResponse, MeshError> {
        if call.request.timeout_ms == 0 {
            return self.send(call, None).await;
        }
        let deadline = Instant::now() + Duration::from_millis(call.request.timeout_ms.min(1 << 40));
        let late = |_| MeshError::new(Reason::Timeout, "no router answered by the deadline").with_blame(Blame::Mesh);
        Box::pin(tokio::time::timeout_at(deadline + DEADLINE_GRACE, self.send(call, Some(deadline))))
            .await
            .map_err(late)?
    }

    /// Sends the call again only when it was never sent, the router says that it never began, or it has a key.
    async fn send(&self, call: &Call, deadline: Option<Instant>) -> Result<InvokeResponse, MeshError> {
        let mut lost = None;
        let mut moves = 0;
        loop {
            let stream = match self.stream().await {
                Ok(stream) => stream,
                Err(error) => return Err(lost.unwrap_or(error)),
            };
            let mut request = call.request.clone();
            if let Some(deadline) = deadline {
                request.timeout_ms = (deadline.saturating_duration_since(Instant::now()).as_millis() as u64).max(1);
            }
            let ending = match stream.caller.call(request, call.progress.clone()) {
                Ok(ticket) => ticket.await,
                Err(lost) => Err(lost),
            };
            let error = match ending {
                Ok(Err(error)) if error.never_ran() && error.is(Reason::Unavailable) => error,
                // A refusal of the second try says nothing of the first.
                Ok(Err(error)) if error.never_ran() => return Err(lost.unwrap_or(error)),
                Ok(reply) => return reply,
                Err(Lost::Unsent) => MeshError::new(Reason::Unavailable, "the routers keep closing the stream"),
                Err(Lost::Full) => {
                    return Err(MeshError::new(
                        Reason::Overloaded,
                        format!("a client has {MAX_OPEN_CALLS} open calls at most"),
                    ));
                }
                Err(Lost::TooLarge) => {
                    return Err(
                        MeshError::new(Reason::TooLarge, "the result is over 64 MiB").with_handler(Handler::Ran)
                    );
                }
                Err(Lost::Sent(cause)) => {
                    let error =
                        MeshError::new(Reason::OutcomeUnknown, format!("the router was lost during the call: {cause}"));
                    if call.request.idempotency_key.is_empty() {
                        return Err(error);
                    }
                    lost.insert(error).clone()
                }
            };
            if moves == MAX_MOVES {
                return Err(lost.unwrap_or(error));
            }
            moves += 1;
            self.leave(&stream);
        }
    }

    fn open_stream(&self) -> Option<Arc<CallStream>> {
        self.shared.stream.load_full().filter(|stream| stream.caller.takes_calls())
    }

    fn leave(&self, stream: &Arc<CallStream>) {
        self.shared.routers.abandon(&stream.connection);
        self.shared.stream.compare_and_swap(stream, None);
    }

    async fn stream(&self) -> Result<Arc<CallStream>, MeshError> {
        match self.open_stream() {
            Some(stream) => Ok(stream),
            None => Box::pin(self.reopen()).await,
        }
    }

    async fn reopen(&self) -> Result<Arc<CallStream>, MeshError> {
        let _only_opener = self.shared.opening.lock().await;
        if let Some(stream) = self.open_stream() {
            return Ok(stream);
        }
        if let Some(closed) = self.shared.stream.load_full() {
            self.leave(&closed);
        }
        let open = |connection: Connection| async move {
            let mut router = router(connection.clone());
            let caller = Caller::open(MAX_PAYLOAD_BYTES, |frames| router.invoke_stream(frames)).await?;
            Ok(tonic::Response::new(Arc::new(CallStream { caller, connection })))
        };
        let opened = self.shared.routers.request(OPEN_PATIENCE, open).await;
        let stream = opened.map_err(|error| MeshError::with_handler(error, Handler::NeverRan))?;
        self.shared.stream.store(Some(stream.clone()));
        Ok(stream)
    }
}
