//! The side of a stream that makes calls.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use skillway_proto::MeshError;
use tonic::{Response, Status};

use super::{Down, MAX_OPEN_CALLS, ProgressSink, Protocol, Up, outbox::Outbox};

/// Why a call got no reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lost {
    /// The stream ended, or was draining, before the call was written. It is safe to send elsewhere.
    Unsent,
    /// The stream has too many open calls. The call was not written.
    Full,
    /// The stream ended after the call was written, for this cause. It may have run.
    Sent(String),
    /// The result passed the size limit.
    TooLarge,
}

struct OpenCall<R> {
    sent: bool,
    began_writing: bool,
    output: String,
    progress: Option<ProgressSink>,
    ending: Option<Result<R, Lost>>,
    waiter: Option<Waker>,
}

impl<R> OpenCall<R> {
    fn end(&mut self, ending: Result<R, Lost>) {
        self.ending.get_or_insert(ending);
        if let Some(waiter) = self.waiter.take() {
            waiter.wake();
        }
    }
}

struct State<P: Protocol> {
    outbox: Outbox<Up<P::Call>>,
    calls: FxHashMap<u64, OpenCall<P::Reply>>,
    last_id: u64,
    takes_calls: bool,
    ended: bool,
}

type Shared<P> = Arc<Mutex<State<P>>>;

impl<P: Protocol> State<P> {
    fn retire(&mut self) {
        self.takes_calls = false;
        self.outbox.wake();
    }

    fn end(&mut self, cause: &str) {
        self.ended = true;
        self.retire();
        for call in self.calls.values_mut() {
            call.end(Err(if call.sent { Lost::Sent(cause.to_owned()) } else { Lost::Unsent }));
        }
    }

    /// Forgets a call, and cancels it if the other side may still be holding some of it.
    fn close(&mut self, id: u64) -> Option<Result<P::Reply, Lost>> {
        let call = self.calls.remove(&id)?;
        if !call.sent {
            self.outbox.discard(id);
        }
        let answered = call.sent && matches!(call.ending, Some(Ok(_)));
        if call.began_writing && !answered {
            self.outbox.push(id, Up::Cancel, |_| None);
        }
        if !self.takes_calls {
            self.outbox.wake();
        }
        call.ending
    }
}

/// An open stream. Dropping it lets the open calls finish and then closes the stream.
pub struct Caller<P: Protocol>(Shared<P>);

impl<P: Protocol> Caller<P> {
    /// Opens a stream with `start`, and reads it on the current runtime. Results are limited to `max_output_bytes`.
    pub async fn open<S, F>(max_output_bytes: usize, start: impl FnOnce(Requests<P>) -> F) -> Result<Self, MeshError>
    where
        F: Future<Output = Result<Response<S>, Status>>,
        S: Stream<Item = Result<P::Response, Status>> + Unpin + Send + 'static,
    {
        let state = State {
            outbox: Outbox::new(Up::Part),
            calls: FxHashMap::default(),
            last_id: 0,
            takes_calls: true,
            ended: false,
        };
        let caller = Self(Arc::new(Mutex::new(state)));
        let responses = start(Requests(caller.0.clone())).await?.into_inner();
        tokio::spawn(Reader(caller.0.clone()).read(responses, max_output_bytes));
        Ok(caller)
    }

    /// Whether new calls may go on this stream.
    pub fn takes_calls(&self) -> bool {
        self.0.lock().takes_calls
    }

    /// Starts a call. Dropping the ticket cancels it.
    pub fn call(&self, call: P::Call, progress: Option<ProgressSink>) -> Result<Ticket<P>, Lost> {
        let mut state = self.0.lock();
        if !state.takes_calls {
            return Err(Lost::Unsent);
        }
        if state.calls.len() >= MAX_OPEN_CALLS {
            return Err(Lost::Full);
        }
        state.last_id += 1;
        let id = state.last_id;
        let open =
            OpenCall { sent: false, began_writing: false, output: String::new(), progress, ending: None, waiter: None };
        state.calls.insert(id, open);
        state.outbox.push(
            id,
            Up::Call(call),
            |frame| if let Up::Call(call) = frame { Some(P::arguments(call)) } else { None },
        );
        Ok(Ticket { shared: self.0.clone(), id: Some(id) })
    }
}

impl<P: Protocol> Drop for Caller<P> {
    fn drop(&mut self) {
        self.0.lock().retire();
    }
}

/// A call's reply, when it comes.
pub struct Ticket<P: Protocol> {
    shared: Shared<P>,
    id: Option<u64>,
}

impl<P: Protocol> Future for Ticket<P> {
    type Output = Result<P::Reply, Lost>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let id = self.id.expect("a ticket is not polled after it is ready");
        let mut state = self.shared.lock();
        let call = state.calls.get_mut(&id).expect("only the ticket closes its call");
        if call.ending.is_none() {
            call.waiter = Some(context.waker().clone());
            return Poll::Pending;
        }
        let ending = state.close(id).expect("checked above");
        drop(state);
        self.id = None;
        Poll::Ready(ending)
    }
}

impl<P: Protocol> Drop for Ticket<P> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.shared.lock().close(id);
        }
    }
}

/// The frames to write.
pub struct Requests<P: Protocol>(Shared<P>);

impl<P: Protocol> Stream for Requests<P> {
    type Item = P::Request;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<P::Request>> {
        let mut state = self.0.lock();
        if state.ended || (!state.takes_calls && state.calls.is_empty() && state.outbox.len() == 0) {
            return Poll::Ready(None);
        }
        let (id, frame) = ready!(state.outbox.poll_next(context));
        if let Some(call) = state.calls.get_mut(&id) {
            call.began_writing = true;
            call.sent |= matches!(frame, Up::Call(_));
        }
        Poll::Ready(Some(P::request(id, frame)))
    }
}

/// Ends the open calls when dropped, as when its runtime stops.
struct Reader<P: Protocol>(Shared<P>);

impl<P: Protocol> Reader<P> {
    async fn read(
        self,
        mut responses: impl Stream<Item = Result<P::Response, Status>> + Unpin,
        max_output_bytes: usize,
    ) {
        while let Some(response) = responses.next().await {
            match response.map(P::read_response) {
                Ok(Some((id, frame))) => self.take(id, frame, max_output_bytes),
                Ok(None) => {}
                Err(status) => return self.0.lock().end(status.message()),
            }
        }
    }

    fn take(&self, id: u64, frame: Down<P::Reply>, max_output_bytes: usize) {
        let mut state = self.0.lock();
        match (frame, state.calls.get_mut(&id).filter(|call| call.ending.is_none())) {
            (Down::Draining, _) => state.retire(),
            (_, None) => {}
            (Down::Part(piece), Some(call)) if call.output.len() + piece.len() > max_output_bytes => {
                call.end(Err(Lost::TooLarge));
            }
            (Down::Part(piece), Some(call)) => call.output.push_str(&piece),
            (Down::Reply(mut reply), Some(call)) => {
                if let Some(output) = P::output(&mut reply).filter(|_| !call.output.is_empty()) {
                    *output = std::mem::take(&mut call.output) + output;
                }
                call.end(Ok(reply));
            }
            (Down::Progress(progress), Some(call)) => {
                let sink = call.progress.clone();
                drop(state);
                if let Some(sink) = sink {
                    sink.report(progress);
                }
            }
        }
    }
}

impl<P: Protocol> Drop for Reader<P> {
    fn drop(&mut self) {
        self.0.lock().end("the stream was closed");
    }
}
