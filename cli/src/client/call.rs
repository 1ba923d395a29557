use std::io::IsTerminal;

use anyhow::Context;
use clap::Args;
use skillway_contract::Period;
use skillway_proto::{
    MeshError, Reason,
    v1::{Decision, InvokeRequest, InvokeResponse},
};
pub use skillway_router::report::CallReport;
use skillway_sdk::{Call, Client};
use skillway_transport::SetupError;

use super::{Connection, approvals};
use crate::output::{Output, describe_error, indented, note, print_json, print_text, time};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    invocation: Invocation,
    /// Run once however often this key is sent in 24 hours
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// The approval that an earlier try was told to get
    #[arg(long, value_name = "ID")]
    approval: Option<String>,
    /// If the call needs an approval, wait this long for the decision
    #[arg(long, value_name = "DURATION")]
    wait: Option<Period>,
    #[command(flatten)]
    connection: Connection,
}

/// What to call, with what, and for whom.
#[derive(Args)]
pub struct Invocation {
    /// The skill, or NAME@RANGE to pin its version
    pub name: String,
    /// Its arguments, or `-` to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}", allow_negative_numbers = true)]
    arguments: String,
    /// A call's deadline, for all its attempts together
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    #[command(flatten)]
    on_behalf: OnBehalf,
}

/// Whom a call or a plan is for.
#[derive(Args)]
pub struct OnBehalf {
    /// The end user
    #[arg(long)]
    user: Option<String>,
    /// The conversation that this is part of
    #[arg(long)]
    conversation: Option<String>,
    /// A secret for skills that list it; with only a NAME, the environment variable of that name
    #[arg(long, value_name = "NAME[=SECRET]")]
    credential: Vec<String>,
    /// A fact about the user that variants can decide on
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    label: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}

impl OnBehalf {
    pub fn request(&self) -> Result<InvokeRequest, SetupError> {
        let from_variable = |name: &String| {
            Ok((
                name.clone(),
                std::env::var(name).map_err(|error| SetupError(format!("--credential {name}: {error}")))?,
            ))
        };
        Ok(InvokeRequest {
            user: self.user.clone().unwrap_or_default(),
            conversation: self.conversation.clone().unwrap_or_default(),
            credentials: self
                .credential
                .iter()
                .map(|given| pair(given).or_else(|_| from_variable(given)))
                .collect::<Result<_, _>>()?,
            labels: self.label.iter().cloned().collect(),
            ..Default::default()
        })
    }
}

impl Invocation {
    pub fn call(&self) -> anyhow::Result<Call> {
        let mut call = Call::from(InvokeRequest {
            skill: self.name.clone(),
            arguments_json: if self.arguments == "-" { crate::input::text()? } else { self.arguments.clone() },
            ..self.on_behalf.request()?
        });
        if let Some(timeout) = self.timeout {
            call = call.timeout(timeout.0);
        }
        Ok(call)
    }
}

impl Arguments {
    fn call(&self) -> anyhow::Result<Call> {
        let mut call = self.invocation.call()?;
        if let Some(key) = &self.key {
            call = call.key(key);
        }
        if let Some(id) = &self.approval {
            call = call.approval(id);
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

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<bool> {
    let (client, call) = (arguments.connection.client()?, arguments.call()?);
    let mut outcome = client.invoke_raw(call.clone()).await;
    if let Some(refusal) = outcome.as_ref().err().filter(|error| error.is(Reason::NeedsApproval) && arguments.can_ask())
    {
        let id = refusal.approval_id.clone();
        ask_for_approval(&client, &id).await?;
        outcome = client.invoke_raw(call.approval(id)).await;
    }
    outcome.iter().filter(|_| !output.json).flat_map(remarks).for_each(note);
    let error =
        outcome.as_ref().map_or_else(|error| Some(error.clone()), |answer| answer.error.clone().map(MeshError::from));
    match (&outcome, &error) {
        _ if output.json => print_json(&CallReport::from(outcome)),
        (_, Some(error)) => note(describe_error(error)),
        (answer, None) => print_text(indented(answer.as_ref().map_or("", |answer| &answer.output_json))),
    }
    Ok(error.is_none())
}

/// What a person should know beside the result.
fn remarks(answer: &InvokeResponse) -> impl Iterator<Item = String> {
    let source = if answer.served_by.is_empty() { "an expired cached result" } else { &answer.served_by };
    let deprecation = answer.deprecation.as_ref().map(|notice| {
        let advice = if notice.successor.is_empty() { String::new() } else { format!("; use {}", notice.successor) };
        format!("deprecated: it retires {}{advice}", time(notice.retires_at_ms))
    });
    let stand_in = match &answer.fallback {
        Some(fallback) => Some(format!("fallback: after {}, this comes from {source}", fallback.reason)),
        None => (!answer.served_by.is_empty()).then(|| format!("variant: this comes from {source}")),
    };
    [deprecation, stand_in, Some(answer.summary.clone()).filter(|summary| !summary.is_empty())].into_iter().flatten()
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
