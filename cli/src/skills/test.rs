//! `skillway test`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::bail;
use clap::Args;
use serde::Serialize;
use skillway_contract::{Level, Reason};
use skillway_sdk::{Call, Client};
use skillway_skill_worker::CheckedSkill;

use super::{
    SkillArgs,
    cases::{self, Case},
    generated, replay,
};
use crate::{
    conformance::{self, ConformanceArgs},
    output::{Output, note, print_text},
    serve::dev::{self, Mesh},
};

/// Whoever runs a case has approved it, and each case is a real run.
const MESH_FLAGS: [&str; 3] = ["--allow=*", "--model=none", "--cache-size=0"];
const LONGEST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(5);

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Skill folders, or folders of them. Each case gets an empty workspace, whatever --workspace says
    #[arg(value_name = "PATH", required_unless_present = "conformance")]
    paths: Vec<String>,
    #[command(flatten)]
    more: MoreCases,
    #[command(flatten)]
    skills: SkillArgs,
    #[command(flatten)]
    worker: ConformanceArgs,
}

/// The cases that nobody wrote.
#[derive(Args)]
struct MoreCases {
    /// Also try inputs made from each input schema, and the mistakes that LLMs make
    #[arg(long)]
    generate: bool,
    /// Also make the calls that a router's --run-log captured, and compare the results
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// A part of replayed results that may differ, such as /updated_at or /items/*/id
    #[arg(long, value_name = "POINTER", requires = "replay")]
    ignore: Vec<String>,
    /// Run generated and replayed calls even of skills that write or send
    #[arg(long)]
    with_side_effects: bool,
}

#[derive(Serialize)]
struct Report {
    skipped: usize,
    passed: usize,
    failed: usize,
    cases: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    skill: String,
    name: String,
    passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

/// Returns whether every case passed.
pub async fn run(Arguments { paths, more, mut skills, worker }: Arguments, output: Output) -> anyhow::Result<bool> {
    if worker.conformance {
        return conformance::run(worker, output).await;
    }
    let folder = tempfile::tempdir()?;
    let workspace = folder.path().join("workspace");
    skills.workspace = Some(workspace.clone());
    let checked = skillway_skill_worker::check(&skills.clone().options(paths.clone(), &[], Vec::new())?)?;
    if !checked.errors.is_empty() {
        bail!("{}", checked.errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
    let (planned, skipped) = plan(&checked.skills, &more)?;
    if skipped > 0 {
        note(format!("{skipped} generated or replayed calls would have side effects; --with-side-effects runs them"));
    }
    if planned.is_empty() {
        bail!("there is no case to run; write them in a {}, as `skillway new` does, or pass --generate", cases::FILE);
    }

    let mut settings = dev::Arguments::temporary(&MESH_FLAGS);
    (settings.paths, settings.skills) = (paths, skills);
    let mesh = Mesh::start_temporary(settings, Vec::new()).await?;
    let mut outcomes = Vec::new();
    for (skill, case) in planned {
        let failure = try_case(&mesh.client, &workspace, &skill, &case).await;
        if !output.json {
            let failed = |why| format!("FAIL  {skill}: {}\n      {why}", case.name);
            print_text(failure.as_ref().map_or_else(|| format!("ok    {skill}: {}", case.name), failed));
        }
        outcomes.push(Outcome { skill, name: case.name, passed: failure.is_none(), failure });
    }
    mesh.stop().await?;

    let failed = outcomes.iter().filter(|outcome| !outcome.passed).count();
    let passed = outcomes.len() - failed;
    output.result(&Report { skipped, passed, failed, cases: outcomes }, || format!("{passed} passed, {failed} failed"));
    Ok(failed == 0)
}

/// The cases to run, each with its skill's name, and how many were left out for their side effects.
fn plan(skills: &[CheckedSkill], more: &MoreCases) -> anyhow::Result<(Vec<(String, Case)>, usize)> {
    let (mut planned, mut unwritten) = (Vec::new(), Vec::new());
    for CheckedSkill { contract, origin, typed, .. } in skills {
        // Of several versions in one run, each gets its own cases.
        let name = contract
            .version
            .as_ref()
            .filter(|_| skills.iter().filter(|other| other.contract.name == contract.name).count() > 1);
        let name = name.map_or(contract.name.clone(), |version| format!("{}@={version}", contract.name));
        let written = cases::read(origin)?;
        if more.generate && *typed {
            let made = generated::cases(contract, written.iter().find(|case| case.error.is_none()))?;
            unwritten.extend(made.into_iter().map(|case| (name.clone(), case)));
        }
        planned.extend(written.into_iter().map(|case| (name.clone(), case)));
    }
    if let Some(log) = &more.replay {
        unwritten.extend(replay::cases(
            log,
            &skills.iter().map(|skill| skill.contract.name.as_str()).collect(),
            &more.ignore,
        )?);
    }
    let never_runs = |case: &Case| case.error.as_deref() == Some(Reason::InvalidArguments.name());
    let all = unwritten.len();
    unwritten.retain(|(name, case)| more.with_side_effects || never_runs(case) || only_reads(name, skills));
    let skipped = all - unwritten.len();
    planned.append(&mut unwritten);
    Ok((planned, skipped))
}

/// Whether the skill is level 1, and so is every skill that a call to it runs first.
fn only_reads(name: &str, skills: &[CheckedSkill]) -> bool {
    let (mut names, mut next) = (vec![name.split('@').next().unwrap_or(name)], 0);
    while let Some(name) = names.get(next).copied() {
        for CheckedSkill { contract, .. } in skills.iter().filter(|skill| skill.contract.name == name) {
            if contract.level() != Level::Read {
                return false;
            }
            let needed = contract.dependencies.iter().map(|needed| needed.name.as_str());
            let new: Vec<&str> = needed.filter(|needed| !names.contains(needed)).collect();
            names.extend(new);
        }
        next += 1;
    }
    true
}

/// Why the case fails, if it does.
async fn try_case(client: &Client, workspace: &Path, skill: &str, case: &Case) -> Option<String> {
    if let Err(error) = fill(workspace, case) {
        return Some(format!("cannot write its files: {error}"));
    }
    let call = Call::json(skill, case.arguments()).user(&case.user);
    let mut outcome = client.invoke(call.clone()).await;
    if let Some(limited) = outcome.as_ref().err().filter(|error| error.is(Reason::RateLimited)) {
        tokio::time::sleep(Duration::from_millis(limited.retry_after_ms + 1).min(LONGEST_RATE_LIMIT_WAIT)).await;
        outcome = client.invoke(call).await;
    }
    match &outcome {
        Ok(answer) if answer.fallback.is_some() && case.output.is_none() => {
            Some("it failed, and its fallback answered".to_owned())
        }
        outcome => case.difference(outcome.as_ref().map(|answer| answer.output_json.as_str())),
    }
}

/// The folder itself stays, because warm processes run in it.
fn fill(workspace: &Path, case: &Case) -> io::Result<()> {
    for entry in fs::read_dir(workspace)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }?;
    }
    case.files.iter().try_for_each(|(name, text)| {
        let file = workspace.join(name);
        fs::create_dir_all(file.parent().unwrap_or(workspace))?;
        fs::write(file, text)
    })
}
