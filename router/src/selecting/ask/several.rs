//! A request for several things: have the LLM write a plan, mend it once, and run it.

use std::sync::Arc;

use serde_json::Value;
use skillway_contract::Level;
use skillway_proto::{
    MeshError, Reason,
    v1::{self, AskOutcome},
};
use skillway_selection::{Planned, Rejection, Step};

use super::{Asking, Draft};
use crate::{plan::Plan, selecting::refusal};

impl Asking {
    /// `None` if the request is for one thing after all.
    pub(super) async fn carry_out_plan(&mut self) -> Result<Option<AskOutcome>, MeshError> {
        let planned = self.plan(None).await?;
        if planned.steps.len() < 2 && planned.notice.is_none() {
            return Ok(None);
        }
        if let Some(stopped) = self.adopt(planned) {
            return Ok(Some(stopped));
        }
        match self.run_plan().await {
            Err(error) if error.is(Reason::InvalidPlan) || error.is(Reason::InvalidArguments) => {
                let tried = self.reply.plan_json.clone();
                let mended = self.plan(Some(Rejection { tried_json: &tried, message: &error.message })).await?;
                if mended.steps.is_empty() {
                    return Err(error);
                }
                match self.adopt(mended) {
                    Some(stopped) => Ok(Some(stopped)),
                    None => self.run_plan().await.map(Some),
                }
            }
            outcome => outcome.map(Some),
        }
    }

    async fn plan(&mut self, rejected: Option<Rejection<'_>>) -> Result<Planned, MeshError> {
        let planning = self.path.mesh.selecting.selector.plan(&self.request, rejected);
        let planned = self.in_time(planning).await?.map_err(refusal)?;
        self.tokens += planned.tokens;
        Ok(planned)
    }

    /// Takes the plan into the reply, and returns how the Ask ends if it is not fit to run.
    fn adopt(&mut self, planned: Planned) -> Option<AskOutcome> {
        // To do just one of the things would pass for having done them all.
        if let Some(notice) = planned.notice {
            self.reply.notice = notice;
            return Some(AskOutcome::Picked);
        }
        self.reply.plan_json = plan_json(&planned.steps);
        self.need(planned.missing);
        (!self.reply.needs.is_empty()).then_some(AskOutcome::Question)
    }

    pub(super) async fn run_plan(&mut self) -> Result<AskOutcome, MeshError> {
        let v1::InvokeRequest { idempotency_key, user, conversation, credentials, labels, .. } = self.call.clone();
        let plan_json = self.reply.plan_json.clone();
        let request = v1::RunPlanRequest {
            plan_json,
            idempotency_key,
            user,
            conversation,
            credentials,
            labels,
            ..Default::default()
        };
        let plan = Plan::check(&self.path, self.envelope.clone(), self.time_left(), request).await?;
        self.remember(Draft::Plan(self.reply.plan_json.clone()));
        self.reply.plan = Some(plan.run(Arc::new(drop)).await);
        Ok(AskOutcome::PlanRan)
    }
}

/// If any step changes something, they run in the order that they were asked for.
fn plan_json(steps: &[Step]) -> String {
    let in_order = steps.iter().any(|step| step.contract.level() > Level::Read);
    let step = |(place, step): (usize, &Step)| {
        let after: Value = steps[..place].last().filter(|_| in_order).map(|earlier| &*earlier.id).into_iter().collect();
        let (id, skill) = (Value::from(&*step.id), Value::from(&*step.contract.name));
        format!(r#"{{"id":{id},"skill":{skill},"arguments":{},"after":{after}}}"#, step.arguments)
    };
    format!(r#"{{"steps":[{}]}}"#, steps.iter().enumerate().map(step).collect::<Vec<_>>().join(","))
}
