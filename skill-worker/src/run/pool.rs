//! The warm Python processes that are waiting for a call.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Runner, host::Host};

/// For all skills together; the one that has waited longest makes room.
const MAX_IDLE: usize = 64;
const IDLE_TIME: Duration = Duration::from_secs(300);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    idle: Arc<Mutex<VecDeque<Idle>>>,
    _sweeping: AbortOnDropHandle<()>,
}

struct Idle {
    owner: Weak<Runner>,
    since: Instant,
    host: Host,
}

impl Pool {
    pub(super) fn new() -> Self {
        let idle = Arc::<Mutex<VecDeque<Idle>>>::default();
        Self { _sweeping: AbortOnDropHandle::new(tokio::spawn(sweep(idle.clone()))), idle }
    }

    pub(super) fn take(&self, runner: &Arc<Runner>) -> Option<Host> {
        loop {
            let mut idle = self.idle.lock();
            let latest = idle.iter().rposition(|idle| idle.owner.as_ptr() == Arc::as_ptr(runner))?;
            let mut host = idle.remove(latest)?.host;
            drop(idle);
            if !host.tree.has_exited() {
                return Some(host);
            }
        }
    }

    pub(super) fn put_back(&self, runner: &Arc<Runner>, host: Host) {
        let mut idle = self.idle.lock();
        idle.push_back(Idle { owner: Arc::downgrade(runner), since: Instant::now(), host });
        let oldest = if idle.len() > MAX_IDLE { idle.pop_front() } else { None };
        // Killing takes a while, so it is done without the lock.
        drop((idle, oldest));
    }

    pub(super) fn clear(&self) {
        self.idle.lock().clear();
    }
}

/// Ends the processes of replaced code, those that nobody has called, and those that have outgrown their limits.
async fn sweep(idle: Arc<Mutex<VecDeque<Idle>>>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        idle.lock().retain(|Idle { owner, since, host }| {
            since.elapsed() < IDLE_TIME
                && owner.upgrade().is_some_and(|owner| host.tree.excess(&owner.policy).is_none())
        });
    }
}
