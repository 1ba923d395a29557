use std::{
    io::{IsTerminal, Read},
    process::ExitCode,
};

use anyhow::Context;
use clap::Args;
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use skillway_contract::Period;
use skillway_proto::{
    MAX_PAYLOAD_BYTES, MeshError, Reason,
    v1::{Decision, InvokeRequest, InvokeResponse},
};
use skillway_sdk::{Call, Client};
use skillway_transport::SetupError;

use super::{Connection, approvals};
use crate::output::{Output, embedded, error_json, indented, note, print_json, print_text};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The skill
    name: String,
    /// Its arguments, or `-` to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}", allow_negative_numbers = true)]
    arguments: String,
    /// Run once however often this key is sent in 24 hours
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// The approval that an earlier try was told to get
    #[arg(long, value_name = "ID")]
    approval: Option<String>,
    /// If the call needs an approval, wait this long for the decision
    #[arg(long, value_name = "DURATION")]
    wait: Option<Period>,
    /// The end user that the call is for
    #[arg(long)]
    user: Option<String>,
    /// The conversation that it is part of
    #[arg(long)]
    conversation: Option<String>,
    /// The deadline for all attempts together
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    /// A secret for the skill; with only a NAME, the environment variable of that name
    #[arg(long, value_name = "NAME[=SECRET]")]
    credential: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

/// A call's outcome as `--json` prints it.
#[derive(Serialize)]
pub struct CallReport {
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
    run_id: String,
    #[serde(flatten)]
    answered: Option<Answered>,
}

#[derive(Serialize)]
struct Answered {
    cached: bool,
    attempts: u32,
    replayed: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
}

impl From<Result<InvokeResponse, MeshError>> for CallReport {
    fn from(outcome: Result<InvokeResponse, MeshError>) -> Self {
        match outcome {
            Ok(answer) => Self {
                status: answer.status().label(),
                output: embedded(&answer.output_json),
                error: answer.error.as_ref().map(error_json),
                run_id: answer.run_id,
                answered: Some(Answered {
                    cached: answer.cached,
                    attempts: answer.attempts,
                    replayed: answer.replayed,
                    version: answer.version,
                }),
            },
            Err(error) => Self {
                status: error.status().label(),
                output: None,
                error: Some(error_json(&error)),
                run_id: error.run_id.clone(),
                answered: None,
            },
        }
    }
}

impl Arguments {
    fn call(&self) -> anyhow::Result<Call> {
        let mut arguments_json = self.arguments.clone();
        if arguments_json == "-" {
            // One byte past the most that any router takes is enough for it to refuse the call.
            let mut bytes = Vec::new();
            std::io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            arguments_json = skillway_contract::manifest::decode_text("standard input".as_ref(), &bytes)?;
        }
        let credentials = self.credential.iter().map(|given| match given.split_once('=') {
            Some((name, secret)) => Ok((name.to_owned(), secret.to_owned())),
            None => Ok((
                given.clone(),
                std::env::var(given).map_err(|error| SetupError(format!("--credential {given}: {error}")))?,
            )),
        });
        let mut call = Call::from(InvokeRequest {
            skill: self.name.clone(),
            arguments_json,
            user: self.user.clone().unwrap_or_default(),
            conversation: self.conversation.clone().unwrap_or_default(),
            idempotency_key: self.key.clone().unwrap_or_default(),
            approval_id: self.approval.clone().unwrap_or_default(),
            credentials: credentials.collect::<Result<_, SetupError>>()?,
            ..Default::default()
        });
        if let Some(timeout) = self.timeout {
            call = call.timeout(timeout.0);
        }
        if let Some(wait) = self.wait {
            call = call.wait_for_approval(wait.0);
        }
        Ok(call.on_progress(|progress| match progress.total > 0.0 {
            true => note(format!("[{}/{}] {}", progress.done, progress.total, progress.message)),
            false => note(format!("[{}] {}", progress.done, progress.message)),
        }))
    }

    /// Without credentials the person at the terminal is the mesh's one user, and so its approver.
    fn can_ask(&self) -> bool {
        self.connection.token.is_none() && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<ExitCode> {
    let (client, call) = (arguments.connection.client()?, arguments.call()?);
    let mut outcome = client.invoke_raw(call.clone()).await;
    if let Some(refusal) = outcome.as_ref().err().filter(|error| error.is(Reason::NeedsApproval) && arguments.can_ask())
    {
        let id = refusal.approval_id.clone();
        ask_for_approval(&client, &id).await?;
        outcome = client.invoke_raw(call.approval(id)).await;
    }
    let error =
        outcome.as_ref().map_or_else(|error| Some(error.clone()), |answer| answer.error.clone().map(MeshError::from));
    match (&outcome, &error) {
        _ if output.json => print_json(&CallReport::from(outcome)),
        (_, Some(error)) => {
            let details = [("For the user", &error.fallback_message), ("Run", &error.run_id)];
            let details =
                details.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("\n{label}: {text}"));
            note(format!("error: {error}{}", details.collect::<String>()));
        }
        (answer, None) => print_text(indented(answer.as_ref().map_or("", |answer| &answer.output_json))),
    }
    Ok(ExitCode::from(u8::from(error.is_some())))
}

async fn ask_for_approval(client: &Client, id: &str) -> anyhow::Result<()> {
    note(approvals::describe(&client.wait_approval(id, std::time::Duration::ZERO).await?));
    eprint!("Run it? [y]es, [n]o, or [a]lways for this skill: ");
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next())
        .await?
        .transpose()
        .context("cannot read the answer")?;
    let decision = match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Decision::Approve,
        "a" | "always" => Decision::Always,
        _ => Decision::Deny,
    };
    client.decide_approval(id, decision).await?;
    Ok(())
}
