use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use skillway_contract::manifest::FileError;
use skillway_proto::v1::{Example, ListFeedbackRequest, RemoveFeedbackRequest, TaskOutcome, Verdict};
use skillway_sdk::Client;
use skillway_selection::MAX_EXAMPLE_BYTES;

use super::cases::{self, Case};
use crate::{
    client::Connection,
    output::{Output, counted, note, one_line, table, time, unless_empty},
};

#[derive(Args)]
#[group(skip)]
#[command(group(ArgGroup::new("action").required(true).args(["file", "list", "remove"])))]
pub struct Arguments {
    /// Requests with their right skill, one a line. An empty `expect` means no skill
    file: Option<PathBuf>,
    /// List what was learned. Other callers' text is not shown
    #[arg(long)]
    list: bool,
    /// Remove these examples; with no ID, those that --skill, --caller or --all name
    #[arg(long, value_name = "ID", num_args = 0..)]
    remove: Option<Vec<String>>,
    /// Only this skill's examples
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    skill: Option<String>,
    /// Only the examples that this principal sent
    #[arg(long, value_name = "PRINCIPAL", conflicts_with = "file")]
    caller: Option<String>,
    /// With --remove: every example
    #[arg(long, conflicts_with_all = ["file", "list"])]
    all: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Arguments {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let client = self.connection.client()?;
        let (skill, caller) = (self.skill.unwrap_or_default(), self.caller.unwrap_or_default());
        if let Some(file) = self.file {
            return load(&file, &client, output).await;
        }
        if let Some(ids) = self.remove {
            let removed = client.remove_feedback(RemoveFeedbackRequest { ids, skill, caller, all: self.all }).await?;
            output.result(&json!({"removed": removed}), || format!("Removed {}.", counted(removed, "example")));
            return Ok(());
        }
        let mut examples = client.list_feedback(ListFeedbackRequest { skill, caller, ..Default::default() }).await?;
        examples.sort_by(|a, b| (&a.skill, a.stored_ms).cmp(&(&b.skill, b.stored_ms)));
        output.result(&examples.iter().map(example_json).collect::<Value>(), || describe(&examples));
        Ok(())
    }
}

/// The whole file is checked before any of it is stored.
async fn load(file: &Path, client: &Client, output: Output) -> anyhow::Result<()> {
    let cases = cases::read(file)?;
    let verdicts = cases.iter().map(|case| verdict(case).map_err(|cause| FileError::new(file, Some(case.line), cause)));
    let verdicts: Vec<Verdict> = verdicts.collect::<Result<_, _>>()?;
    if let Some(mistake) = cases::unknown_skills(file, &cases, client).await? {
        return Err(mistake.into());
    }
    let stored = client.feedback(&verdicts).await?;
    unless_empty(&stored.notice).into_iter().for_each(note);
    let count = stored.ids.len();
    output.result(&json!({"stored": count, "in_effect": stored.notice.is_empty()}), || {
        format!("Stored {}.", counted(count, "example"))
    });
    Ok(())
}

fn verdict(case: &Case) -> Result<Verdict, String> {
    if case.expect.len() > 1 {
        return Err(format!("`expect` names {} skills; feedback takes the one that is right", case.expect.len()));
    }
    if case.query.trim().len() > MAX_EXAMPLE_BYTES {
        return Err(format!("`query` takes {} bytes; the limit is {MAX_EXAMPLE_BYTES}", case.query.len()));
    }
    let outcome = case.completed.map(|done| if done { TaskOutcome::Done } else { TaskOutcome::NotDone });
    Ok(Verdict {
        text: case.query.clone(),
        skill: case.expect.first().cloned().unwrap_or_default(),
        no_skill: case.expect.is_empty(),
        outcome: outcome.unwrap_or_default().into(),
        picked: case.picked.clone().unwrap_or_default(),
        user: case.user.clone(),
        conversation: case.conversation.clone(),
    })
}

fn completed(example: &Example) -> Option<bool> {
    (example.outcome() != TaskOutcome::Unspecified).then(|| example.outcome() == TaskOutcome::Done)
}

fn example_json(example: &Example) -> Value {
    json!({
        "id": example.id,
        "query": unless_empty(&example.text),
        "expect": unless_empty(&example.skill).as_slice(),
        "completed": completed(example),
        "caller": example.caller,
        "stored": time(example.stored_ms),
    })
}

fn describe(examples: &[Example]) -> String {
    let row = |example: &Example| {
        [
            example.id.clone(),
            unless_empty(&example.skill).unwrap_or("(no skill)").to_owned(),
            one_line(&example.caller, 40),
            completed(example).map_or("", |done| if done { "yes" } else { "no" }).to_owned(),
            one_line(unless_empty(&example.text).unwrap_or("(another caller's)"), 80),
        ]
    };
    table(["ID", "SKILL", "CALLER", "DONE", "REQUEST"], examples.iter().map(row))
}
