use std::{
    collections::VecDeque,
    task::{Context, Poll, Waker},
};

use super::PART_BYTES;

/// Frames that wait to be written. Small ones go first; large payloads follow a piece at a time.
pub(super) struct Outbox<F> {
    small: VecDeque<(u64, F, usize)>,
    large: VecDeque<Large<F>>,
    part: fn(String) -> F,
    bytes: usize,
    writer: Option<Waker>,
}

struct Large<F> {
    id: u64,
    payload: String,
    written: usize,
    last: F,
}

impl<F> Outbox<F> {
    pub(super) fn new(part: fn(String) -> F) -> Self {
        Self { small: VecDeque::new(), large: VecDeque::new(), part, bytes: 0, writer: None }
    }

    pub(super) fn len(&self) -> usize {
        self.small.len() + self.large.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Queues `frame`. If `payload` finds a large text in it, that is taken out and sent ahead in pieces.
    pub(super) fn push(&mut self, id: u64, mut frame: F, payload: fn(&mut F) -> Option<&mut String>) {
        let bytes = payload(&mut frame).map_or(0, |text| text.len());
        self.bytes += bytes;
        match payload(&mut frame).filter(|_| bytes > PART_BYTES).map(std::mem::take) {
            Some(payload) => self.large.push_back(Large { id, payload, written: 0, last: frame }),
            None => self.small.push_back((id, frame, bytes)),
        }
        self.wake();
    }

    /// Takes back what is left of a call's frame.
    pub(super) fn discard(&mut self, id: u64) {
        if let Some(index) = self.large.iter().position(|large| large.id == id) {
            self.bytes -= self.large.remove(index).map_or(0, |large| large.payload.len());
        } else if let Some(index) = self.small.iter().position(|(queued, ..)| *queued == id) {
            self.bytes -= self.small.remove(index).map_or(0, |(.., bytes)| bytes);
        }
    }

    pub(super) fn wake(&mut self) {
        if let Some(writer) = self.writer.take() {
            writer.wake();
        }
    }

    pub(super) fn poll_next(&mut self, context: &Context<'_>) -> Poll<(u64, F)> {
        if let Some((id, frame, bytes)) = self.small.pop_front() {
            self.bytes -= bytes;
            return Poll::Ready((id, frame));
        }
        // One large payload is finished before the next begins, so the receiver holds one unfinished at a time.
        let Some(mut large) = self.large.pop_front() else {
            self.writer = Some(context.waker().clone());
            return Poll::Pending;
        };
        let rest = &large.payload[large.written..];
        if rest.is_empty() {
            self.bytes -= large.payload.len();
            return Poll::Ready((large.id, large.last));
        }
        let (id, piece) = (large.id, rest[..rest.floor_char_boundary(PART_BYTES)].to_owned());
        large.written += piece.len();
        self.large.push_front(large);
        Poll::Ready((id, (self.part)(piece)))
    }
}
