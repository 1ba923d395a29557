//! Runs one case.

use std::time::{Duration, Instant};

use skillway_proto::{
    MeshError,
    v1::{self, AskOutcome, AskRequest, RunStatus, SelectResponse, TokenUse},
};
use skillway_sdk::{Call, Client};

use crate::{
    expectation,
    selection::{
        ask::{ask_request, outcome_label},
        cases::Case,
    },
};

pub struct Trial<'a> {
    pub case: &'a Case,
    pub selection: SelectResponse,
    pub latency: Duration,
    /// For a case that goes on to a call: whether that ended as expected, or else how it did.
    pub completion: Option<Result<(), String>>,
    /// What the call spent, beyond the selection.
    pub call_tokens: Option<TokenUse>,
}

impl Trial<'_> {
    pub fn is_hit(&self) -> bool {
        self.case.expect.contains(&self.selection.pick)
    }
}

/// How a call or an Ask ended.
struct Ending {
    label: String,
    error: Option<v1::Error>,
    output_json: String,
    tokens: Option<TokenUse>,
}

pub async fn run<'a>(case: &'a Case, client: &Client) -> Result<Trial<'a>, MeshError> {
    let started = Instant::now();
    let selection = client.select_with(case.request()).await?;
    let mut trial = Trial { case, selection, latency: started.elapsed(), completion: None, call_tokens: None };
    if case.expect.is_empty() || case.arguments.is_none() && case.outcome.is_none() && case.output.is_none() {
        return Ok(trial);
    }
    // A wrongly picked skill is never run.
    trial.completion = Some(Err("the skill was not picked".into()));
    if trial.is_hit() {
        let ending = carry_out(case, &trial.selection.pick, client).await?;
        (trial.completion, trial.call_tokens) = (Some(judge(case, &ending)), ending.tokens);
    }
    Ok(trial)
}

async fn carry_out(case: &Case, skill: &str, client: &Client) -> Result<Ending, MeshError> {
    let Some(arguments) = &case.arguments else {
        let answer = client.ask(AskRequest { skill: skill.into(), ..ask_request(case.request()) }).await?;
        let label = match answer.outcome() {
            AskOutcome::Called => answer.status().label(),
            other => outcome_label(other).into(),
        };
        return Ok(Ending { label, error: answer.error, output_json: answer.output_json, tokens: answer.token_use });
    };
    Ok(match client.invoke_raw(Call::json(skill, arguments.get())).await {
        Ok(answer) => Ending {
            label: answer.status().label(),
            error: answer.error,
            output_json: answer.output_json,
            tokens: answer.token_use,
        },
        Err(error) => Ending {
            label: error.status().label(),
            error: Some(error.into()),
            output_json: String::new(),
            tokens: None,
        },
    })
}

fn judge(case: &Case, ending: &Ending) -> Result<(), String> {
    let wanted = case.outcome.clone().unwrap_or_else(|| RunStatus::Success.label());
    let reason = ending.error.as_ref().map_or("", |error| &error.reason);
    if !wanted.eq_ignore_ascii_case(&ending.label) && !wanted.eq_ignore_ascii_case(reason) {
        return Err(format!("ended in {}, not {wanted}", format!("{} {reason}", ending.label).trim_end()));
    }
    let difference =
        case.output.as_ref().and_then(|expected| expectation::difference(expected.get(), &ending.output_json));
    difference.map_or(Ok(()), Err)
}
