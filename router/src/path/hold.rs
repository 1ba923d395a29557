//! Holding a call while a skill that has scaled to zero starts a worker.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use skillway_proto::{MeshError, Reason};
use tokio::time::Instant;

use super::dispatch::OVERLOAD_PAUSE;
use crate::{
    catalogue::{Form, Skill},
    mesh::Mesh,
};

const MAX_WAITING: usize = 1000;

/// A listed worker that cannot be reached yet is tried again this often.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

struct Waiting<'a>(&'a Form);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Returns when the call is worth trying again. `held_until` carries the end of its wait from one try to the next.
pub(super) async fn until_a_worker_comes(
    mesh: &Mesh,
    skill: &Arc<Skill>,
    held_until: &mut Option<Instant>,
) -> Result<(), MeshError> {
    let (form, cold_start) = (&skill.form, skill.form.contract.cold_start.map_or(Duration::ZERO, |period| period.0));
    let (name, end) = (&form.contract.name, *held_until.get_or_insert_with(|| Instant::now() + cold_start));
    if Instant::now() >= end {
        return Err(MeshError::new(
            Reason::NoWorker,
            format!("no worker of {name} started within its `cold_start` of {cold_start:?}"),
        ));
    }
    let (ahead, _waiting) = (form.waiting.fetch_add(1, Ordering::Relaxed), Waiting(form));
    if ahead >= MAX_WAITING {
        let message = format!("{MAX_WAITING} calls are already waiting for a worker of {name}");
        return Err(MeshError::new(Reason::Overloaded, message).with_retry_after(OVERLOAD_PAUSE));
    }
    let changed = mesh.catalogue.wait_for(|_| mesh.catalogue.newer(skill).is_some());
    let next_try = if skill.slots.is_empty() { end } else { end.min(Instant::now() + RETRY_INTERVAL) };
    // A draining router sends the call back, so that the client takes it to another.
    let waited = mesh.drain.run_until_cancelled(tokio::time::timeout_at(next_try, changed)).await;
    waited.map(drop).ok_or_else(|| MeshError::new(Reason::Unavailable, "the router is shutting down"))
}
