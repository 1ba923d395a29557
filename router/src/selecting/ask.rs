//! `Ask`: select, fill in the arguments, call through the usual path, and mend the arguments once.

use std::{sync::Arc, time::Duration};

use skillway_contract::{
    Contract, Level, Schema,
    json::{Json, pointer_steps},
};
use skillway_proto::{
    MeshError, Reason,
    v1::{self, AskOutcome, AskResponse, Blame, Handler, NeededField},
};
use skillway_selection::{Rejection, Request, Tokens};
use tokio::time::Instant;
use tower::Service;

use super::{pick, refusal, request_of, response, token_use};
use crate::{
    caller::{Caller, Envelope},
    path::{Call, CallPath, Outcome},
};

struct Asking {
    path: CallPath,
    envelope: Arc<Envelope>,
    request: Request,
    /// The call, but for its skill and arguments.
    call: v1::InvokeRequest,
    deadline: Option<Instant>,
    tokens: Tokens,
    reply: AskResponse,
}

pub(crate) async fn ask(
    path: CallPath,
    caller: Caller,
    envelope: Arc<Envelope>,
    front_timeout: Option<Duration>,
    asked: v1::AskRequest,
) -> Result<AskResponse, MeshError> {
    let v1::AskRequest {
        text,
        tags,
        turns,
        known_json,
        skill,
        user,
        conversation,
        idempotency_key,
        timeout_ms,
        credentials,
    } = asked;
    let own_timeout = (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms.min(1 << 40)));
    let mut asking = Asking {
        request: request_of(caller.clone(), v1::SelectRequest { text, tags, turns, known_json })?,
        call: v1::InvokeRequest { user, conversation, idempotency_key, credentials, ..Default::default() },
        deadline: own_timeout.into_iter().chain(front_timeout).min().map(|timeout| Instant::now() + timeout),
        tokens: Tokens::default(),
        reply: AskResponse { outcome: AskOutcome::NoSkill.into(), skill, ..Default::default() },
        path,
        envelope,
    };
    let is_doubtful = asking.reply.skill.is_empty() && asking.select().await?;
    if !asking.reply.skill.is_empty() {
        let contract = asking.path.mesh.catalogue.find(&asking.reply.skill, &caller)?.form.contract.clone();
        let outcome = asking.carry_out(&contract, is_doubtful).await?;
        asking.reply.set_outcome(outcome);
        if outcome != AskOutcome::Called {
            asking.reply.input_schema_json = contract.input_schema.as_ref().map_or("{}", Schema::as_str).to_owned();
        }
    }
    Ok(AskResponse { token_use: Some(token_use(asking.tokens)), ..asking.reply })
}

impl Asking {
    /// Returns whether the pick is a close call that no LLM has settled.
    async fn select(&mut self) -> Result<bool, MeshError> {
        let selection = self.in_time(pick(&self.path.mesh, &self.request)).await??;
        let is_doubtful = selection.close && !selection.by_llm;
        self.tokens += selection.tokens;
        self.reply.skill = selection.pick.clone().unwrap_or_default();
        self.reply.selection = Some(response(selection));
        Ok(is_doubtful)
    }

    async fn carry_out(&mut self, contract: &Contract, is_doubtful: bool) -> Result<AskOutcome, MeshError> {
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
            let stopped =
                self.fill(contract, Some(Rejection { arguments_json: &tried, message: &error.message })).await?;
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
        let answer = outcome.unwrap_or_else(|error| v1::InvokeResponse {
            status: error.status,
            run_id: error.run_id.clone(),
            error: Some(error.into()),
            ..Default::default()
        });
        let spent = answer.token_use.unwrap_or_default();
        self.tokens += Tokens { input: spent.input, output: spent.output };
        let reply = &mut self.reply;
        (reply.status, reply.output_json, reply.error, reply.run_id) =
            (answer.status, answer.output_json, answer.error, answer.run_id);
        Ok(AskOutcome::Called)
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
            self.need(
                filled
                    .missing
                    .into_iter()
                    .map(|field| NeededField { name: field.name, description: field.description })
                    .collect(),
            );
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
            Some(NeededField { name: pointer_steps(&violation.path).next()?, description: violation.expected.clone() })
        };
        let mut needs: Vec<NeededField> = violations.iter().filter_map(field).collect();
        needs.dedup_by(|a, b| a.name == b.name);
        if let Ok(Json::Object(mut members)) = Json::parse(&self.reply.arguments_json) {
            members.retain(|(name, _)| needs.iter().all(|need| need.name != *name));
            self.reply.arguments_json = Json::Object(members).to_string();
        }
        self.need(needs);
        !self.reply.needs.is_empty()
    }

    fn need(&mut self, needs: Vec<NeededField>) {
        let questions = needs.iter().map(|NeededField { name, description }| match description.trim_end_matches('.') {
            "" => format!("What is {name}?"),
            description => format!("What is {name} ({description})?"),
        });
        self.reply.question = questions.collect::<Vec<_>>().join(" ");
        self.reply.needs = needs;
    }

    async fn call(&mut self) -> Outcome {
        let (skill, arguments_json) = (self.reply.skill.clone(), self.reply.arguments_json.clone());
        let request = v1::InvokeRequest { skill, arguments_json, ..self.call.clone() };
        let time_left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        self.path.call(Call::new(request, self.envelope.clone(), time_left, None)).await
    }

    async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T, MeshError> {
        let Some(deadline) = self.deadline else { return Ok(step.await) };
        tokio::time::timeout_at(deadline, step).await.map_err(|_| {
            let late = MeshError::new(Reason::Timeout, "the deadline passed before the call was ready");
            late.with_handler(Handler::NeverRan).with_blame(Blame::Mesh)
        })
    }
}

fn invalid_arguments(outcome: &Outcome) -> Option<MeshError> {
    outcome.as_ref().err().filter(|error| error.is(Reason::InvalidArguments) && error.never_ran()).cloned()
}
