//! The frames that have arrived on a stream, and whether they wait too long.
//!
//! When a process runs out of processor time, the queue forms in front of it, where no count of running calls sees it.

use std::{collections::VecDeque, time::Duration};

use futures_util::{FutureExt, Stream, StreamExt, stream::Fuse};
use tokio::time::Instant;

const MAX_FRAMES: usize = 4096;

/// About what a task reads in one turn. So few frames cannot be late, and are spared the clock.
const ONE_TURN: usize = 128;
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// A burst is served, however late. Calls are shed only past this many, until none has been late for `CALM`.
const LATE_CALLS_SERVED: usize = 1024;
const CALM: Duration = Duration::from_secs(1);

pub(super) struct Inbox<S: Stream> {
    frames: Fuse<S>,
    batch: VecDeque<S::Item>,
    /// When a batch of more than one turn was taken.
    taken: Option<Instant>,
    /// How many calls have been late, and when the last was.
    late: Option<(usize, Instant)>,
}

impl<S: Stream + Unpin> Inbox<S> {
    pub(super) fn new(frames: S) -> Self {
        Self { frames: frames.fuse(), batch: VecDeque::new(), taken: None, late: None }
    }

    /// Takes in all that has arrived whenever the last batch is done, so it holds about one flow-control window.
    pub(super) async fn next(&mut self) -> Option<S::Item> {
        if let Some(frame) = self.batch.pop_front() {
            return Some(frame);
        }
        self.batch.shrink_to(ONE_TURN);
        let first = self.frames.next().await?;
        self.batch.extend(std::iter::from_fn(|| self.frames.next().now_or_never().flatten()).take(MAX_FRAMES));
        self.taken = (self.batch.len() > ONE_TURN).then(Instant::now);
        Some(first)
    }

    /// Forgets the wait so far, which was the peer's own doing.
    pub(super) fn excuse_wait(&mut self) {
        self.taken = self.taken.map(|_| Instant::now());
    }

    /// Whether to refuse the call that was just read.
    pub(super) fn sheds_call(&mut self) -> bool {
        if self.taken.is_none_or(|taken| taken.elapsed() < LONGEST_WAIT) {
            return false;
        }
        let before = self.late.filter(|(_, last)| last.elapsed() < CALM).map_or(0, |(count, _)| count);
        self.late = Some((before + 1, Instant::now()));
        before >= LATE_CALLS_SERVED
    }
}

#[cfg(test)]
mod tests {
    use tokio::{sync::mpsc, time::advance};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_served_and_a_standing_queue_is_shed() {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let frames = futures_util::stream::poll_fn(|context| {
            std::pin::pin!(tokio::task::unconstrained(receiver.recv())).poll_unpin(context)
        });
        let mut inbox = Inbox::new(frames);
        // Each call that is served takes a millisecond.
        let mut served_of = async |calls: usize| {
            (0..calls).for_each(|call| sender.send(call).unwrap());
            let mut served = 0;
            for call in 0..calls {
                assert_eq!(inbox.next().await, Some(call));
                if !inbox.sheds_call() {
                    served += 1;
                    advance(Duration::from_millis(1)).await;
                }
            }
            served
        };
        assert_eq!(served_of(1000).await, 1000);
        assert_eq!(served_of(1000).await, 100 + 124);
        assert_eq!(served_of(1000).await, 100);
        assert_eq!(served_of(120).await, 120);
        advance(CALM).await;
        assert_eq!(served_of(1000).await, 1000);
    }
}
