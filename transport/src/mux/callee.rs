//! The side of a stream that answers calls.

use std::{
    collections::HashMap,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::Stream;
use parking_lot::Mutex;
use skillway_proto::{MAX_PAYLOAD_BYTES, MeshError, Reason, v1::Progress};
use tokio::{sync::Notify, task::AbortHandle};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::{Down, MAX_OPEN_CALLS, ProgressListener, ProgressSink, Protocol, Up, inbox::Inbox, outbox::Outbox};

/// With this much waiting for a slow reader, no more of its calls are read.
const MAX_QUEUED_FRAMES: usize = 4096;
const MAX_QUEUED_BYTES: usize = 16 << 20;

/// How long after `Draining` calls are still taken. They may have been on their way when it was sent.
const DRAIN_NOTICE: Duration = Duration::from_secs(5);

struct State<P: Protocol> {
    outbox: Outbox<Down<P::Reply>>,
    running: HashMap<u64, AbortHandle>,
    /// Set once no more calls are read: how the stream is to end when the open ones are answered.
    ending: Option<Option<Status>>,
}

impl<P: Protocol> State<P> {
    fn is_backed_up(&self) -> bool {
        self.outbox.len() >= MAX_QUEUED_FRAMES || self.outbox.bytes() >= MAX_QUEUED_BYTES
    }

    fn reply(&mut self, id: u64, reply: P::Reply) {
        self.outbox.push(
            id,
            Down::Reply(reply),
            |frame| if let Down::Reply(reply) = frame { P::output(reply) } else { None },
        );
    }
}

struct Shared<P: Protocol> {
    state: Mutex<State<P>>,
    caught_up: Notify,
}

impl<P: Protocol> ProgressListener for Shared<P> {
    fn report(&self, id: u64, mut progress: Progress) {
        progress.message.truncate(progress.message.floor_char_boundary(1024));
        let mut state = self.state.lock();
        if !state.is_backed_up() && state.running.contains_key(&id) {
            state.outbox.push(id, Down::Progress(progress), |_| None);
        }
    }
}

/// Runs `handle` for each call in `requests`, each as a task of its own, which a cancel aborts.
///
/// Arguments past `max_arguments_bytes` get the error `too_large`. `handle`'s future must not panic.
pub fn serve<P: Protocol, F: Future<Output = P::Reply> + Send + 'static>(
    requests: impl Stream<Item = Result<P::Request, Status>> + Unpin + Send + 'static,
    max_arguments_bytes: usize,
    too_large: MeshError,
    drain: &CancellationToken,
    handle: impl FnMut(P::Call, ProgressSink) -> F + Send + 'static,
) -> Replies<P> {
    let state = State { outbox: Outbox::new(Down::Part), running: HashMap::new(), ending: None };
    let shared = Arc::new(Shared { state: Mutex::new(state), caught_up: Notify::new() });
    let mut reader =
        Reader { shared: shared.clone(), arriving: HashMap::new(), arriving_bytes: 0, max_arguments_bytes, too_large };
    let drain = drain.child_token();
    let task = tokio::spawn(async move {
        let shared = reader.shared.clone();
        let mut reading = pin!(reader.read(requests, handle));
        let ending = match drain.run_until_cancelled(reading.as_mut()).await {
            Some(ending) => ending,
            None => {
                shared.state.lock().outbox.push(0, Down::Draining, |_| None);
                tokio::time::timeout(DRAIN_NOTICE, reading).await.unwrap_or(Ok(()))
            }
        };
        let mut state = shared.state.lock();
        state.ending = Some(ending.err());
        state.outbox.wake();
    });
    Replies { shared, reader: task.abort_handle() }
}

struct Reader<P: Protocol> {
    shared: Arc<Shared<P>>,
    /// Arguments that are coming in pieces; `None` once their call has been refused.
    arriving: HashMap<u64, Option<String>>,
    arriving_bytes: usize,
    max_arguments_bytes: usize,
    too_large: MeshError,
}

impl<P: Protocol> Reader<P> {
    async fn read<F: Future<Output = P::Reply> + Send + 'static>(
        &mut self,
        requests: impl Stream<Item = Result<P::Request, Status>> + Unpin,
        mut handle: impl FnMut(P::Call, ProgressSink) -> F,
    ) -> Result<(), Status> {
        let mut inbox = Inbox::new(requests);
        while let Some(request) = inbox.next().await {
            let request = request.map_err(|status| match status.code() {
                Code::OutOfRange => self.too_large.clone().into(),
                _ => status,
            })?;
            let Some((id, frame)) = P::read_request(request) else { continue };
            let is_shed = matches!(frame, Up::Call(_)) && inbox.sheds_call();
            match frame {
                Up::Part(piece) => self.add_piece(id, &piece)?,
                Up::Cancel => self.cancel(id),
                Up::Call(mut call) => {
                    match self.take_pieces(id) {
                        Some(None) => continue,
                        Some(Some(pieces)) => *P::arguments(&mut call) = pieces + P::arguments(&mut call),
                        None => {}
                    }
                    if is_shed {
                        self.shared.state.lock().reply(id, P::refusal(behind()));
                    } else {
                        self.start(id, handle(call, ProgressSink { listener: self.shared.clone(), id }))?;
                    }
                }
            }
            while self.shared.state.lock().is_backed_up() {
                self.shared.caught_up.notified().await;
                inbox.excuse_wait();
            }
            // One read of the socket can hold thousands of frames, and the calls already started need their turn.
            if !is_shed {
                tokio::task::consume_budget().await;
            }
        }
        Ok(())
    }

    fn start(&self, id: u64, call: impl Future<Output = P::Reply> + Send + 'static) -> Result<(), MeshError> {
        // Held across the spawn, so that a call that ends at once on another thread finds itself listed.
        let mut state = self.shared.state.lock();
        if state.running.contains_key(&id) {
            return Err(MeshError::new(Reason::InvalidRequest, format!("the id {id} is in use on this stream")));
        }
        if state.running.len() >= MAX_OPEN_CALLS {
            state.reply(id, P::refusal(overloaded()));
            return Ok(());
        }
        let shared = self.shared.clone();
        let task = tokio::spawn(futures_util::FutureExt::map(call, move |reply| {
            let mut state = shared.state.lock();
            if state.running.remove(&id).is_some() {
                state.reply(id, reply);
            }
        }));
        state.running.insert(id, task.abort_handle());
        Ok(())
    }

    fn cancel(&mut self, id: u64) {
        self.take_pieces(id);
        let mut state = self.shared.state.lock();
        let task = state.running.remove(&id);
        if task.is_none() {
            state.outbox.discard(id);
        }
        drop(state);
        task.inspect(|task| task.abort());
    }

    fn take_pieces(&mut self, id: u64) -> Option<Option<String>> {
        if self.arriving.is_empty() {
            return None;
        }
        let pieces = self.arriving.remove(&id)?;
        self.arriving_bytes -= pieces.as_ref().map_or(0, String::len);
        Some(pieces)
    }

    fn add_piece(&mut self, id: u64, piece: &str) -> Result<(), MeshError> {
        if self.arriving.len() >= MAX_OPEN_CALLS {
            return Err(overloaded());
        }
        let Some(text) = self.arriving.entry(id).or_insert_with(|| Some(String::new())) else { return Ok(()) };
        let refusal = if text.len() + piece.len() > self.max_arguments_bytes {
            self.too_large.clone()
        } else if self.arriving_bytes + piece.len() > 2 * MAX_PAYLOAD_BYTES {
            overloaded()
        } else {
            text.push_str(piece);
            self.arriving_bytes += piece.len();
            return Ok(());
        };
        self.take_pieces(id);
        self.arriving.insert(id, None);
        self.shared.state.lock().reply(id, P::refusal(refusal));
        Ok(())
    }
}

fn overloaded() -> MeshError {
    let message = format!("a stream carries {MAX_OPEN_CALLS} open calls and 128 MiB of unfinished arguments at most");
    MeshError::new(Reason::Overloaded, message)
}

fn behind() -> MeshError {
    MeshError::new(Reason::Overloaded, "calls keep arriving faster than the processor can start them")
        .with_retry_after(Duration::from_millis(100))
}

/// The frames to write. Dropping it, as when the peer goes away, cancels the running calls.
pub struct Replies<P: Protocol> {
    shared: Arc<Shared<P>>,
    reader: AbortHandle,
}

impl<P: Protocol> Stream for Replies<P> {
    type Item = Result<P::Response, Status>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut state = self.shared.state.lock();
        let idle = state.outbox.len() == 0 && state.running.is_empty();
        if let Some(ending) = state.ending.as_mut().filter(|_| idle) {
            return Poll::Ready(ending.take().map(Err));
        }
        if state.is_backed_up() {
            self.shared.caught_up.notify_one();
        }
        let (id, frame) = ready!(state.outbox.poll_next(context));
        Poll::Ready(Some(Ok(P::response(id, frame))))
    }
}

impl<P: Protocol> Drop for Replies<P> {
    fn drop(&mut self) {
        self.reader.abort();
        let running = std::mem::take(&mut self.shared.state.lock().running);
        running.values().for_each(AbortHandle::abort);
    }
}
