//! `Ask`: from a request in plain words to a call or a plan, or to a question.

mod several;
mod single;

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use prost::Message;
use skillway_contract::{Digest, Schema};
use skillway_proto::{
    MeshError, Reason,
    v1::{self, AskOutcome, AskResponse, Blame, Handler, NeededField},
};
use skillway_selection::{Missing, Request, Tokens};
use tokio::time::Instant;

use super::{is_ready, refusal, request_of, response, token_use};
use crate::{
    caller::{Caller, Envelope},
    path::CallPath,
};

const DRAFT_BYTES: u64 = 16 << 20;
/// As long as an idempotency key lasts.
const DRAFT_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// What was made of a request. An LLM may answer otherwise the next time, and a key or an approval binds the first.
#[derive(Clone)]
pub(super) enum Draft {
    Call { skill: String, arguments_json: String },
    Plan(String),
}

pub(super) type Drafts = Cache<[u8; 32], Draft>;

pub(super) fn drafts() -> Drafts {
    let bytes =
        |_: &[u8; 32], (Draft::Call { arguments_json: text, .. } | Draft::Plan(text)): &Draft| 300 + text.len() as u32;
    Cache::builder().max_capacity(DRAFT_BYTES).weigher(bytes).time_to_live(DRAFT_LIFETIME).build()
}

struct Asking {
    path: CallPath,
    envelope: Arc<Envelope>,
    request: Request,
    /// The same for every try of one request.
    identity: [u8; 32],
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
        credentials,
        labels,
        approval_id,
        timeout_ms,
    } = asked;
    let own_timeout = (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms.min(1 << 40)));
    let request = v1::SelectRequest { text, tags, turns, known_json, ..Default::default() };
    let identity = [&caller.principal.name, &caller.user_name(user.clone())?, &idempotency_key, &skill]
        .into_iter()
        .fold(Digest::default(), Digest::field);
    let mut asking = Asking {
        identity: identity.field([u8::from(caller.user.is_some())]).field(request.encode_to_vec()).bytes(),
        request: request_of(caller.clone(), request)?,
        call: v1::InvokeRequest {
            user,
            conversation,
            idempotency_key,
            credentials,
            labels,
            approval_id,
            ..Default::default()
        },
        deadline: own_timeout.into_iter().chain(front_timeout).min().map(|timeout| Instant::now() + timeout),
        tokens: Tokens::default(),
        reply: AskResponse { skill, ..Default::default() },
        path,
        envelope,
    };
    let outcome = match asking.earlier_draft() {
        Some(draft) => asking.repeat(draft).await?,
        None => asking.begin(&caller).await?,
    };
    Ok(AskResponse { outcome: outcome.into(), token_use: Some(token_use(asking.tokens)), ..asking.reply })
}

impl Asking {
    async fn begin(&mut self, caller: &Caller) -> Result<AskOutcome, MeshError> {
        let mut is_doubtful = false;
        if self.reply.skill.is_empty() {
            self.in_time(is_ready(&self.path.mesh)).await??;
            if let Some(outcome) = self.carry_out_plan().await? {
                return Ok(outcome);
            }
            let selection =
                self.in_time(self.path.mesh.selecting.selector.select(&self.request)).await?.map_err(refusal)?;
            is_doubtful = selection.close && !selection.by_llm;
            self.tokens += selection.tokens;
            self.reply.skill = selection.pick.clone().unwrap_or_default();
            self.reply.selection = Some(response(selection));
        }
        if self.reply.skill.is_empty() {
            return Ok(AskOutcome::NoSkill);
        }
        let contract = self.path.mesh.catalogue.find(&self.reply.skill, caller)?.form.contract.clone();
        let outcome = self.carry_out(&contract, is_doubtful).await?;
        if outcome != AskOutcome::Called {
            self.reply.input_schema_json = contract.input_schema.as_ref().map_or("{}", Schema::as_str).to_owned();
        }
        Ok(outcome)
    }

    /// For a second try: what the caller says the first was, or else what this router made of it.
    fn earlier_draft(&self) -> Option<Draft> {
        let has_approval = !self.call.approval_id.is_empty();
        if has_approval && !self.reply.skill.is_empty() && !self.request.known_json.is_empty() {
            return Some(Draft::Call {
                skill: self.reply.skill.clone(),
                arguments_json: self.request.known_json.clone(),
            });
        }
        let is_bound = has_approval || !self.call.idempotency_key.is_empty();
        self.path.mesh.selecting.drafts.get(&self.identity).filter(|_| is_bound)
    }

    async fn repeat(&mut self, draft: Draft) -> Result<AskOutcome, MeshError> {
        match draft {
            Draft::Call { skill, arguments_json } => {
                (self.reply.skill, self.reply.arguments_json) = (skill, arguments_json);
                let outcome = self.call().await;
                Ok(self.report(outcome))
            }
            Draft::Plan(plan_json) => {
                self.reply.plan_json = plan_json;
                self.run_plan().await
            }
        }
    }

    fn remember(&self, draft: Draft) {
        self.path.mesh.selecting.drafts.insert(self.identity, draft);
    }

    fn need(&mut self, fields: Vec<Missing>) {
        let needs: Vec<NeededField> =
            fields.into_iter().map(|Missing { name, description }| NeededField { name, description }).collect();
        let questions = needs.iter().map(|NeededField { name, description }| match description.trim_end_matches('.') {
            "" => format!("What is {name}?"),
            description => format!("What is {name} ({description})?"),
        });
        self.reply.question = questions.collect::<Vec<_>>().join(" ");
        self.reply.needs = needs;
    }

    fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T, MeshError> {
        let Some(deadline) = self.deadline else { return Ok(step.await) };
        tokio::time::timeout_at(deadline, step).await.map_err(|_| {
            let late = MeshError::new(Reason::Timeout, "the deadline passed before the call was ready");
            late.with_handler(Handler::NeverRan).with_blame(Blame::Mesh)
        })
    }
}
