//! A request for one thing: fill in the arguments, call through the usual path, and mend the arguments once.

use skillway_contract::{
    Contract, Level,
    json::{Json, pointer_steps},
};
use skillway_proto::{
    MeshError, Reason,
    v1::{self, AskOutcome},
};
use skillway_selection::{Missing, Rejection, Tokens};
use tower::Service;

use super::{Asking, Draft};
use crate::{
    path::{Call, Outcome},
    selecting::refusal,
};

impl Asking {
    pub(super) async fn carry_out(&mut self, contract: &Contract, is_doubtful: bool) -> Result<AskOutcome, MeshError> {
        if let Some(stopped) = self.fill(contract, None).await? {
            return Ok(stopped);
        }
        if is_doubtful && contract.level() > Level::Read {
            self.reply.question = format!("Do you want me to run {}?", contract.name);
            return Ok(AskOutcome::Question);
        }
        let mut outcome = self.call().await;
        if let Some(error) = invalid_arguments(&outcome) {
            let tried = self.reply.arguments_json.clone();
            let stopped = self.fill(contract, Some(Rejection { tried_json: &tried, message: &error.message })).await?;
            if stopped == Some(AskOutcome::Question) {
                return Ok(AskOutcome::Question);
            }
            if stopped.is_some() {
                self.reply.arguments_json = tried;
            } else if self.reply.arguments_json != tried {
                outcome = self.call().await;
            }
        }
        if let Some(error) = invalid_arguments(&outcome)
            && self.ask_again_for(&error.violations)
        {
            return Ok(AskOutcome::Question);
        }
        Ok(self.report(outcome))
    }

    /// Fills in the arguments, and returns how the Ask ends if they are not fit to call with.
    async fn fill(
        &mut self,
        contract: &Contract,
        rejected: Option<Rejection<'_>>,
    ) -> Result<Option<AskOutcome>, MeshError> {
        let selector = &self.path.mesh.selecting.selector;
        let filled = self.in_time(selector.fill(contract, &self.request, rejected)).await?.map_err(refusal)?;
        let notice = if selector.has_llm() { filled.notice } else { Some("the router has no LLM (--llm-url)".into()) };
        self.tokens += filled.tokens;
        self.reply.arguments_json = filled.arguments_json;
        if notice.is_none() || rejected.is_none() {
            self.need(filled.missing);
        }
        let stopped = match notice {
            Some(_) => Some(AskOutcome::Picked),
            None => (!self.reply.needs.is_empty()).then_some(AskOutcome::Question),
        };
        self.reply.notice = notice.unwrap_or_default();
        Ok(stopped)
    }

    /// Turns the fields that are still invalid into a question. False if the fault lies in no one field.
    fn ask_again_for(&mut self, violations: &[v1::Violation]) -> bool {
        let field = |violation: &v1::Violation| {
            Some(Missing { name: pointer_steps(&violation.path).next()?, description: violation.expected.clone() })
        };
        let mut needs: Vec<Missing> = violations.iter().filter_map(field).collect();
        needs.dedup_by(|a, b| a.name == b.name);
        if let Ok(Json::Object(mut members)) = Json::parse(&self.reply.arguments_json) {
            members.retain(|(name, _)| needs.iter().all(|need| need.name != *name));
            self.reply.arguments_json = Json::Object(members).to_string();
        }
        self.need(needs);
        !self.reply.needs.is_empty()
    }

    pub(super) async fn call(&mut self) -> Outcome {
        let (skill, arguments_json) = (self.reply.skill.clone(), self.reply.arguments_json.clone());
        self.remember(Draft::Call { skill: skill.clone(), arguments_json: arguments_json.clone() });
        let request = v1::InvokeRequest { skill, arguments_json, ..self.call.clone() };
        let call = Call::new(request, self.envelope.clone(), self.time_left(), None);
        self.path.call(call).await
    }

    pub(super) fn report(&mut self, outcome: Outcome) -> AskOutcome {
        let answer = outcome.unwrap_or_else(|error| v1::InvokeResponse {
            status: error.status,
            run_id: error.run_id.clone(),
            error: Some(error.into()),
            ..Default::default()
        });
        let v1::InvokeResponse { status, output_json, error, run_id, summary, served_by, deprecation, .. } = answer;
        let fallback_reason = answer.fallback.map(|fallback| fallback.reason).unwrap_or_default();
        let (spent, earlier) = (answer.token_use.unwrap_or_default(), std::mem::take(&mut self.reply));
        self.tokens += Tokens { input: spent.input, output: spent.output };
        self.reply = v1::AskResponse {
            status,
            output_json,
            error,
            run_id,
            summary,
            served_by,
            deprecation,
            fallback_reason,
            ..earlier
        };
        AskOutcome::Called
    }
}

fn invalid_arguments(outcome: &Outcome) -> Option<MeshError> {
    outcome.as_ref().err().filter(|error| error.is(Reason::InvalidArguments) && error.never_ran()).cloned()
}
