//! Runs that an operator is looking for. The router that had one is told in the answer to its next report, so routers
//! need no way to reach each other.

use skillway_proto::{MeshError, Reason, v1::RunRecord};
use tokio::sync::oneshot;

const MAX_LOOKUPS: usize = 20;

struct Lookup {
    router_prefix: String,
    run_id: String,
    answer: oneshot::Sender<RunRecord>,
}

#[derive(Default)]
pub(super) struct Lookups(Vec<Lookup>);

impl Lookups {
    pub(super) fn ask(
        &mut self,
        router_prefix: String,
        run_id: String,
    ) -> Result<oneshot::Receiver<RunRecord>, MeshError> {
        self.0.retain(|lookup| !lookup.answer.is_closed());
        if self.0.len() >= MAX_LOOKUPS {
            return Err(MeshError::new(Reason::Overloaded, format!("{MAX_LOOKUPS} runs are being looked for already")));
        }
        let (answer, answered) = oneshot::channel();
        self.0.push(Lookup { router_prefix, run_id, answer });
        Ok(answered)
    }

    pub(super) fn wanted_of(&self, router_id: &str) -> Vec<String> {
        let wanted =
            self.0.iter().filter(|lookup| router_id.starts_with(&lookup.router_prefix) && !lookup.answer.is_closed());
        wanted.map(|lookup| lookup.run_id.clone()).collect()
    }

    pub(super) fn answer(&mut self, record: RunRecord) {
        for lookup in self.0.extract_if(.., |lookup| lookup.run_id == record.run_id) {
            let _ = lookup.answer.send(record.clone());
        }
    }
}
