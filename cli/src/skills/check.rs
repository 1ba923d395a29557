//! `skillway check`.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use clap::Args;
use serde_json::{Value, json};
use skillway_contract::manifest::FileError;
use skillway_skill_worker::{Checked, CheckedSkill, Options};

use super::{
    breaking,
    cases::{self, Case},
};
use crate::output::Output;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Skill folders, folders of them, `mcpServers` files, `.jsonl` catalogues, or git libraries as URL@TAG
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    /// The skills as they were released, as a PATH or URL@TAG: a change that breaks callers needs a new major version
    #[arg(long, value_name = "PATH")]
    against: Option<String>,
    /// Also demand a fallback, a check on results, and test cases that include a boundary
    #[arg(long)]
    release: bool,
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
        match cases::read(&skill.origin) {
            Ok(cases) if arguments.release => {
                checked.errors.extend(unready(skill, &cases).map(|message| skill.note(message)))
            }
            outcome => checked.errors.extend(outcome.err()),
        }
        checked.warnings.extend(omissions(skill).map(|message| skill.note(message)));
    }
    if let Some(released) = arguments.against {
        compare(skillway_skill_worker::check(&Options { paths: vec![released], ..options })?, &mut checked)?;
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

/// What a skill lacks for a release.
fn unready(skill: &CheckedSkill, cases: &[Case]) -> impl Iterator<Item = String> {
    let contract = &skill.contract;
    let is_checked = contract.output_schema.is_some() && (skill.validated || !contract.assertions.is_empty());
    let needs = [
        (contract.fallback.is_none(), "a `fallback`"),
        (!is_checked, "an `output_schema`, and `assertions` or `validators`"),
        (cases.iter().all(|case| case.output.is_none()), "a case in tests.yaml that expects an `output`"),
        (
            !cases.iter().any(|case| case.boundary || case.error.is_some()),
            "a case that expects an `error`, or has `boundary: true`",
        ),
    ];
    let needs = needs.into_iter().filter(|(lacking, _)| skill.typed && *lacking);
    needs.map(|(_, what)| format!("for a release, {} needs {what}", contract.name))
}

/// Compares the highest version of each skill with the highest that was released.
fn compare(released: Checked, checked: &mut Checked) -> anyhow::Result<()> {
    fn highest(skills: &[CheckedSkill]) -> BTreeMap<&str, &CheckedSkill> {
        let mut ascending: Vec<_> = skills.iter().collect();
        ascending.sort_by_key(|skill| &skill.contract.version);
        ascending.into_iter().map(|skill| (skill.contract.name.as_str(), skill)).collect()
    }
    if let Some(error) = released.errors.first() {
        anyhow::bail!("--against: {error}");
    }
    anyhow::ensure!(!released.skills.is_empty(), "--against: there is no skill there");
    let now = highest(&checked.skills);
    for (name, old) in highest(&released.skills) {
        let Some(new) = now.get(name) else {
            checked.warnings.push(old.note(format!("{name} is gone; `skillway deprecate` warns its callers first")));
            continue;
        };
        let objections = breaking::objections(&old.contract, &new.contract).into_iter();
        checked.errors.extend(objections.map(|objection| new.note(format!("{name} {objection}"))));
    }
    Ok(())
}
