//! `list`, `show` and `read`.

use std::io::IsTerminal;

use clap::Args;
use serde::Serialize;
use serde_json::{json, value::RawValue};
use skillway_proto::v1;

use super::Connection;
use crate::output::{Output, embedded, indented, note, one_line, print_bytes, print_json, print_text, table};

#[derive(Args)]
pub struct List {
    /// Only the skills with this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Show {
    /// The skill, or NAME@RANGE for another of its versions
    name: String,
    /// Write its page in Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Read {
    /// The skill
    name: String,
    /// A path inside its folder; without one, its instructions
    file: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct SkillReport<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Option<Box<RawValue>>,
    output_schema: Option<Box<RawValue>>,
    version: Option<&'a str>,
    tags: &'a [String],
    level: u32,
    needs_approval: bool,
    workers: u32,
    fingerprint: &'a str,
    degraded: bool,
    deprecation: Option<&'a v1::Deprecation>,
    #[serde(skip_serializing_if = "str::is_empty")]
    unavailable: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    contract: Option<Box<RawValue>>,
}

impl<'a> From<&'a v1::Skill> for SkillReport<'a> {
    fn from(skill: &'a v1::Skill) -> Self {
        Self {
            name: &skill.name,
            description: &skill.description,
            input_schema: embedded(&skill.input_schema_json),
            output_schema: embedded(&skill.output_schema_json),
            version: Some(skill.version.as_str()).filter(|version| !version.is_empty()),
            tags: &skill.tags,
            level: skill.level,
            needs_approval: skill.needs_approval,
            workers: skill.workers,
            fingerprint: &skill.fingerprint,
            degraded: skill.degraded,
            deprecation: skill.deprecation.as_ref(),
            unavailable: &skill.unavailable,
            contract: None,
        }
    }
}

fn level(skill: &v1::Skill) -> String {
    let flags = [
        (skill.needs_approval, ", needs approval"),
        (skill.degraded, ", degraded"),
        (skill.deprecation.is_some(), ", deprecated"),
    ];
    flags.into_iter().filter(|(is_set, _)| *is_set).fold(skill.level.to_string(), |text, (_, flag)| text + flag)
}

impl List {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let skills = self.connection.client()?.list_skills(&self.tag).await?;
        let row = |skill: &v1::Skill| {
            [
                skill.name.clone(),
                skill.version.clone(),
                level(skill),
                skill.workers.to_string(),
                one_line(&skill.description, 80),
            ]
        };
        output.result(&skills.iter().map(SkillReport::from).collect::<Vec<_>>(), || {
            table(["NAME", "VERSION", "LEVEL", "WORKERS", "DESCRIPTION"], skills.iter().map(row))
        });
        Ok(())
    }
}

impl Show {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let response = self.connection.client()?.get_skill(&self.name).await?;
        let skill = response.skill.unwrap_or_default();
        if self.markdown {
            print_text(super::page::markdown(
                &skill,
                &skillway_contract::Contract::from_json(&response.contract_json)?,
            ));
            return Ok(());
        }
        if !skill.unavailable.is_empty() {
            note(format!("unavailable: {}", skill.unavailable));
        }
        output.result(
            &SkillReport { contract: embedded(&response.contract_json), ..SkillReport::from(&skill) },
            || {
                let facts = format!(
                    "level        {}\nworkers      {}\nfingerprint  {}",
                    level(&skill),
                    skill.workers,
                    skill.fingerprint
                );
                format!("{facts}\n\n{}", indented(&response.contract_json))
            },
        );
        Ok(())
    }
}

impl Read {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let content =
            self.connection.client()?.read_skill(&self.name, self.file.as_deref().unwrap_or_default()).await?;
        let text = std::str::from_utf8(&content.data).ok();
        if output.json {
            let bytes = text.is_none().then(|| hex::encode(&content.data));
            print_json(
                &json!({"name": self.name, "file": self.file, "text": text, "hex": bytes, "files": content.files}),
            );
            return Ok(());
        }
        if std::io::stdout().is_terminal() {
            print_text(
                text.ok_or_else(|| anyhow::anyhow!("the file is not text; redirect the output to save it"))?
                    .replace("\r\n", "\n")
                    .trim_end(),
            );
        } else {
            print_bytes(&content.data);
        }
        if !content.files.is_empty() {
            note(format!("\nFiles:\n  {}", content.files.join("\n  ")));
        }
        Ok(())
    }
}
