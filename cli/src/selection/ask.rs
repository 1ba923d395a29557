use clap::Args;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use skillway_contract::Period;
use skillway_proto::{
    MeshError,
    v1::{AskOutcome, AskRequest, AskResponse, InvokeRequest, PlanStatus, RunStatus, SelectRequest},
};

use super::select::{Context, selection_json, tokens_json};
use crate::{
    client::{Connection, OnBehalf, plan},
    output::{Output, describe_error, embedded, error_json, indented, note, print_json, print_text, unless_empty},
};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The request, or the answer to a question
    text: String,
    #[command(flatten)]
    context: Context,
    /// Use this skill, and select none
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Run once however often this key is sent in 24 hours
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// The approval that an earlier try was told to get
    #[arg(long, value_name = "ID")]
    approval: Option<String>,
    #[command(flatten)]
    on_behalf: OnBehalf,
    /// The deadline for selecting, filling in and calling together
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    #[command(flatten)]
    connection: Connection,
}

/// An Ask as `--json` prints it.
#[derive(Serialize)]
struct Report<'a> {
    outcome: &'static str,
    pick: Option<&'a str>,
    arguments: Option<Box<RawValue>>,
    needs: Value,
    question: Option<&'a str>,
    input_schema: Option<Box<RawValue>>,
    status: Option<String>,
    output: Option<Box<RawValue>>,
    error: Option<Value>,
    run_id: Option<&'a str>,
    summary: Option<&'a str>,
    fallback_reason: Option<&'a str>,
    served_by: Option<&'a str>,
    plan: Option<Box<RawValue>>,
    report: Option<plan::Report<'a>>,
    notice: Option<&'a str>,
    tokens: Value,
    selection: Option<Value>,
}

pub fn outcome_label(outcome: AskOutcome) -> &'static str {
    match outcome {
        AskOutcome::Unspecified | AskOutcome::NoSkill => "no_skill",
        AskOutcome::Picked => "picked",
        AskOutcome::Question => "question",
        AskOutcome::Called => "called",
        AskOutcome::PlanRan => "plan_ran",
    }
}

pub fn ask_request(SelectRequest { text, tags, turns, known_json, .. }: SelectRequest) -> AskRequest {
    AskRequest { text, tags, turns, known_json, ..Default::default() }
}

impl Arguments {
    /// False only if a call or plan was run and did not succeed.
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        let InvokeRequest { user, conversation, credentials, labels, .. } = self.on_behalf.request()?;
        let request = AskRequest {
            skill: self.skill.unwrap_or_default(),
            user,
            conversation,
            credentials,
            labels,
            approval_id: self.approval.unwrap_or_default(),
            idempotency_key: self.key.unwrap_or_default(),
            timeout_ms: self.timeout.map_or(0, |timeout| timeout.0.as_millis().clamp(1, 1 << 40) as u64),
            ..ask_request(self.context.request(self.text))
        };
        let answer = self.connection.client()?.ask(request).await?;
        if output.json {
            print_json(&report(&answer))
        } else {
            describe(&answer)
        }
        Ok(match &answer.plan {
            Some(report) => report.status() == PlanStatus::Success,
            None => answer.outcome() != AskOutcome::Called || answer.status() == RunStatus::Success,
        })
    }
}

fn report(answer: &AskResponse) -> Report<'_> {
    Report {
        outcome: outcome_label(answer.outcome()),
        pick: unless_empty(&answer.skill),
        arguments: embedded(&answer.arguments_json),
        needs: answer.needs.iter().map(|need| json!({"name": need.name, "description": need.description})).collect(),
        question: unless_empty(&answer.question),
        input_schema: embedded(&answer.input_schema_json),
        status: (answer.outcome() == AskOutcome::Called).then(|| answer.status().label()),
        output: embedded(&answer.output_json),
        error: answer.error.as_ref().map(error_json),
        run_id: unless_empty(&answer.run_id),
        summary: unless_empty(&answer.summary),
        fallback_reason: unless_empty(&answer.fallback_reason),
        served_by: unless_empty(&answer.served_by),
        plan: embedded(&answer.plan_json),
        report: answer.plan.as_ref().map(Into::into),
        notice: unless_empty(&answer.notice),
        tokens: tokens_json(answer.token_use),
        selection: answer.selection.as_ref().map(selection_json),
    }
}

fn describe(answer: &AskResponse) {
    answer.selection.iter().filter_map(|selection| unless_empty(&selection.notice)).for_each(note);
    let call = unless_empty(&answer.plan_json)
        .map_or_else(|| format!("{} {}", answer.skill, answer.arguments_json), String::from);
    match answer.outcome() {
        AskOutcome::Unspecified | AskOutcome::NoSkill => print_text("No skill fits."),
        AskOutcome::Picked => {
            note(format!("Not called: {}.", answer.notice));
            print_text(format!("{call}\n{}", answer.question).trim_end());
        }
        AskOutcome::Question => {
            note(call);
            print_text(&answer.question);
        }
        AskOutcome::PlanRan => answer.plan.iter().map(plan::describe).for_each(print_text),
        AskOutcome::Called => {
            note(call);
            if let Some(reason) = unless_empty(&answer.fallback_reason) {
                let source = unless_empty(&answer.served_by).unwrap_or("an expired cache entry");
                note(format!("After {reason}, this is a fallback from {source}."));
            }
            match answer.error.clone() {
                Some(error) => note(describe_error(&MeshError::from(error))),
                None => print_text(indented(&answer.output_json)),
            }
        }
    }
}
