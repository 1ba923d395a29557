use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillway_sdk::{Call, Client, MeshError};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::harness::eventually;

const PACE: Duration = Duration::from_millis(10);

/// Callers that go on calling in the background, none of whose calls may fail.
pub struct Traffic {
    outcomes: Arc<Mutex<Vec<Result<(), MeshError>>>>,
    stop: CancellationToken,
    callers: JoinSet<()>,
}

impl Traffic {
    pub fn start(clients: impl IntoIterator<Item = Client>, call: fn() -> Call) -> Self {
        let mut traffic = Self { outcomes: Arc::default(), stop: CancellationToken::new(), callers: JoinSet::new() };
        for client in clients {
            let (outcomes, stop) = (traffic.outcomes.clone(), traffic.stop.clone());
            traffic.callers.spawn(async move {
                while stop.run_until_cancelled(tokio::time::sleep(PACE)).await.is_some() {
                    let outcome = client.invoke(call()).await.map(drop);
                    outcomes.lock().push(outcome);
                }
            });
        }
        traffic
    }

    /// Waits for some more calls, and asserts that none has failed so far.
    pub async fn flows(&self, when: &str) {
        let wanted = self.outcomes.lock().len() + 30;
        eventually("more calls are made", async || (self.outcomes.lock().len() >= wanted).then_some(())).await;
        self.assert_no_failure(when);
    }

    /// Lets the open calls end, and returns how many were made.
    pub async fn finish(mut self) -> usize {
        self.stop.cancel();
        std::mem::take(&mut self.callers).join_all().await;
        self.assert_no_failure("at the end");
        self.outcomes.lock().len()
    }

    fn assert_no_failure(&self, when: &str) {
        let failure = self.outcomes.lock().iter().find_map(|outcome| outcome.clone().err());
        assert_eq!(failure, None, "a call failed {when}");
    }
}
