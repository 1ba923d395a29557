//! `skillway check`.

use std::{collections::HashMap, path::PathBuf};

use clap::Args;
use serde_json::{Value, json};
use skillway_contract::manifest::FileError;
use skillway_skill_worker::{CheckedSkill, Options};

use super::cases;
use crate::output::Output;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Skill folders, folders of them, `mcpServers` files, `.jsonl` catalogues, or git libraries as URL@TAG
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Where git libraries are kept [default: among the user's caches]
    #[arg(long, value_name = "DIR")]
    skill_cache: Option<PathBuf>,
}

/// Returns whether the skills pass.
pub fn run(arguments: Arguments, output: Output) -> anyhow::Result<bool> {
    let options = Options { paths: arguments.paths, cache: arguments.skill_cache, ..Options::default() };
    let mut checked = skillway_skill_worker::check(&options)?;
    for skill in &checked.skills {
        checked.errors.extend(cases::read(&skill.origin).err());
        checked.warnings.extend(omissions(skill).map(|message| skill.note(message)));
    }
    let by_name: HashMap<_, _> = checked.skills.iter().map(|skill| (&skill.contract.name, skill)).collect();
    let wording = skillway_selection::review(checked.skills.iter().map(|skill| &skill.contract)).into_iter();
    checked.warnings.extend(
        wording
            .filter_map(|found| Some(by_name.get(&found.skill)?.note(format!("{}: {}", found.skill, found.message)))),
    );
    let found = checked.skills.len() + checked.servers.len();
    let passed = found > 0 && checked.errors.is_empty() && (!arguments.strict || checked.warnings.is_empty());

    let listed = |all: &[FileError]| -> Value {
        all.iter()
            .map(|one| json!({"file": one.file.to_string_lossy(), "line": one.line, "message": one.message}))
            .collect()
    };
    let skills = checked
        .skills
        .iter()
        .map(|skill| json!({"name": skill.contract.name, "description": skill.contract.description}));
    let report = json!({
        "ok": passed,
        "skills": skills.collect::<Value>(),
        "mcp_servers": checked.servers,
        "errors": listed(&checked.errors),
        "warnings": listed(&checked.warnings),
    });
    output.result(&report, || {
        let errors = checked.errors.iter().map(|error| format!("error: {error}\n"));
        let lines: String =
            errors.chain(checked.warnings.iter().map(|warning| format!("warning: {warning}\n"))).collect();
        let (skills, servers) = (checked.skills.len(), checked.servers.len());
        let (errors, warnings) = (checked.errors.len(), checked.warnings.len());
        format!("{lines}skills: {skills}, MCP servers: {servers}, errors: {errors}, warnings: {warnings}")
    });
    Ok(passed)
}

/// What a contract may leave out, but serves agents worse without.
fn omissions(skill: &CheckedSkill) -> impl Iterator<Item = String> {
    let contract = &skill.contract;
    let lacks = [
        (contract.input_schema.is_none(), "`input_schema`, so an agent has to guess its arguments"),
        (contract.output_schema.is_none(), "`output_schema`, so its results go unchecked"),
        (contract.side_effects.is_none(), "`side_effects`, so every call needs an approval"),
    ];
    let lacks = lacks.into_iter().filter(|(lacking, _)| skill.typed && *lacking);
    lacks.map(|(_, what)| format!("{} has no {what}", contract.name))
}
