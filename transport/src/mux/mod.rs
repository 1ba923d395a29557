//! Many calls on one gRPC stream, as `InvokeStream` and `ExecuteStream` both carry them.
//!
//! Large payloads travel in pieces between the other calls' frames, so they hold up nothing, and one past the limit
//! fails alone.

mod callee;
mod caller;
mod inbox;
mod outbox;
mod protocols;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use callee::{Replies, serve};
pub use caller::{Caller, Lost, Requests, Ticket};
pub use protocols::{Execute, Invoke};
use skillway_proto::{MeshError, v1::Progress};

/// Payloads longer than this travel in pieces of this size.
pub const PART_BYTES: usize = 64 << 10;

/// The most calls that one stream has open.
pub const MAX_OPEN_CALLS: usize = 16_384;

/// A frame from the side that makes calls.
pub enum Up<C> {
    /// Starts a call.
    Call(C),
    /// A piece of the arguments of a call that follows.
    Part(String),
    /// Stops a call.
    Cancel,
}

/// A frame from the side that answers.
pub enum Down<R> {
    /// Ends a call.
    Reply(R),
    /// A piece of the result of a reply that follows.
    Part(String),
    /// Tells how far a call has come.
    Progress(Progress),
    /// Asks for no more calls.
    Draining,
}

/// How one RPC spells the frames.
pub trait Protocol: 'static {
    /// What starts a call.
    type Call: Send + 'static;
    /// What ends one.
    type Reply: Send + 'static;
    /// The RPC's request message.
    type Request: Send + 'static;
    /// The RPC's response message.
    type Response: Send + 'static;

    /// Wraps a frame for the wire.
    fn request(id: u64, frame: Up<Self::Call>) -> Self::Request;
    /// Unwraps a frame; `None` for a kind that this release does not know.
    fn read_request(request: Self::Request) -> Option<(u64, Up<Self::Call>)>;
    /// Wraps a frame for the wire.
    fn response(id: u64, frame: Down<Self::Reply>) -> Self::Response;
    /// Unwraps a frame; `None` for a kind that this release does not know.
    fn read_response(response: Self::Response) -> Option<(u64, Down<Self::Reply>)>;
    /// The payload of a call.
    fn arguments(call: &mut Self::Call) -> &mut String;
    /// The payload of a reply, if it has one.
    fn output(reply: &mut Self::Reply) -> Option<&mut String>;
    /// The reply to a call that was refused before its handler began.
    fn refusal(error: MeshError) -> Self::Reply;
}

/// Something that takes progress reports for several calls.
pub trait ProgressListener: Send + Sync + 'static {
    /// Takes a report on call `id`. It must not block.
    fn report(&self, id: u64, progress: Progress);
}

/// Where one call's progress goes. Reports are dropped when the reader falls behind.
#[derive(Clone)]
pub struct ProgressSink {
    listener: Arc<dyn ProgressListener>,
    id: u64,
}

impl ProgressSink {
    /// A sink that calls `report`, which must not block.
    pub fn new(report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        struct Function<F>(F);
        impl<F: Fn(Progress) + Send + Sync + 'static> ProgressListener for Function<F> {
            fn report(&self, _: u64, progress: Progress) {
                self.0(progress);
            }
        }
        Self { listener: Arc::new(Function(report)), id: 0 }
    }

    /// Passes on a report.
    pub fn report(&self, progress: Progress) {
        self.listener.report(self.id, progress);
    }
}
