use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use skillway_sdk::{Context, Contract, Skill, SkillError};
use tokio::sync::watch;

use super::eventually;

/// A skill that records its runs, and whose handlers a test can hold back. Clones share the record.
#[derive(Clone)]
pub struct Probe {
    contract: Arc<Contract>,
    runs: Arc<Mutex<Vec<(String, Context)>>>,
    open: watch::Sender<bool>,
}

impl Probe {
    pub fn new(contract: Value) -> Self {
        Self {
            contract: Arc::new(Contract::from_json(&contract.to_string()).unwrap()),
            runs: Arc::default(),
            open: watch::Sender::new(true),
        }
    }

    /// Returns its arguments.
    pub fn echo(&self) -> Skill {
        self.answering(|arguments, _| Ok(arguments.to_owned()))
    }

    /// Returns the number of the run, counted from 1.
    pub fn counter(&self) -> Skill {
        let probe = self.clone();
        self.answering(move |_, context| {
            let runs = probe.runs.lock();
            Ok((1 + runs.iter().rposition(|(_, run)| run.run_id == context.run_id).unwrap()).to_string())
        })
    }

    pub fn answering(
        &self,
        answer: impl Fn(&str, &Context) -> Result<String, SkillError> + Send + Sync + 'static,
    ) -> Skill {
        let (probe, answer) = (self.clone(), Arc::new(answer));
        Skill::raw(self.contract.clone(), move |arguments, context| {
            let (probe, answer) = (probe.clone(), answer.clone());
            async move {
                probe.runs.lock().push((arguments.clone(), context.clone()));
                let _ = probe.open.subscribe().wait_for(|open| *open).await;
                answer(&arguments, &context)
            }
        })
    }

    /// Makes handlers wait, once they have begun, until `release`.
    pub fn hold(&self) {
        self.open.send_replace(false);
    }

    pub fn release(&self) {
        self.open.send_replace(true);
    }

    pub fn runs(&self) -> usize {
        self.runs.lock().len()
    }

    /// The arguments and context of run number `number`, counted from 1, once it has begun.
    pub async fn run(&self, number: usize) -> (String, Context) {
        eventually("the handler begins", async || self.runs.lock().get(number - 1).cloned()).await
    }
}
