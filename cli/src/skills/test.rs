//! `skillway test`.

use std::{fs, io, path::Path};

use anyhow::bail;
use clap::{Args, FromArgMatches};
use serde::Serialize;
use skillway_sdk::{Call, Client};

use super::{
    SkillArgs,
    cases::{self, Case},
};
use crate::{
    conformance::{self, ConformanceArgs},
    output::{Output, print_text},
    serve::dev::{self, Mesh},
};

/// Whoever runs a case has approved it, and each case is a real run.
const MESH_FLAGS: [&str; 5] = ["dev", "--listen=127.0.0.1:0", "--allow=*", "--model=none", "--cache-size=0"];

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Skill folders, or folders of them. Each case gets an empty workspace, whatever --workspace says
    #[arg(value_name = "PATH", required_unless_present = "conformance")]
    paths: Vec<String>,
    #[command(flatten)]
    skills: SkillArgs,
    #[command(flatten)]
    worker: ConformanceArgs,
}

#[derive(Serialize)]
struct Report {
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
pub async fn run(Arguments { paths, mut skills, worker }: Arguments, output: Output) -> anyhow::Result<bool> {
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
    let mut planned = Vec::new();
    for skill in &checked.skills {
        planned.extend(cases::read(&skill.origin)?.into_iter().map(|case| (skill.contract.name.clone(), case)));
    }
    if planned.is_empty() {
        bail!("no skill here has cases in a {}; `skillway new` writes an example", cases::FILE);
    }

    let flags = dev::Arguments::augment_args(clap::Command::new("dev")).try_get_matches_from(MESH_FLAGS)?;
    let mut settings = dev::Arguments::from_arg_matches(&flags)?;
    (settings.paths, settings.skills, settings.data) = (paths, skills, Some(folder.path().join("data")));
    let mesh = Mesh::start(settings, Vec::new()).await?;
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
    output.result(&Report { passed, failed, cases: outcomes }, || format!("{passed} passed, {failed} failed"));
    Ok(failed == 0)
}

/// Why the case fails, if it does.
async fn try_case(client: &Client, workspace: &Path, skill: &str, case: &Case) -> Option<String> {
    if let Err(error) = fill(workspace, case) {
        return Some(format!("cannot write its files: {error}"));
    }
    let call = Call::json(skill, case.arguments.as_ref().map_or("{}", |arguments| arguments.get())).user(&case.user);
    case.difference(client.invoke(call).await.as_ref().map(|answer| answer.output_json.as_str()))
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
