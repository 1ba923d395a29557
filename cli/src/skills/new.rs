//! `skillway new`.

use std::{fs, path::PathBuf};

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde_json::json;
use skillway_contract::{Contract, compile};
use skillway_transport::SetupError;

use crate::output::Output;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The folder to make; the skill is named after it
    #[arg(value_name = "PATH", default_value = "word_count")]
    folder: PathBuf,
    /// What the skill is written in
    #[arg(long, value_enum, default_value = "python")]
    language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// A function, in a warm process
    Python,
    /// A script for Node.js
    Javascript,
}

pub fn run(Arguments { folder, language }: Arguments, output: Output) -> anyhow::Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    compile(&Contract::named(name.clone())).map_err(|problem| SetupError(problem.message))?;
    if fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(SetupError(format!("{} is not empty, so nothing was written", folder.display())).into());
    }
    let (run, file, code) = match language {
        Language::Python => ("skill.py:main", "skill.py", include_str!("templates/skill.py")),
        Language::Javascript => ("main.mjs", "main.mjs", include_str!("templates/main.mjs")),
    };
    let manifest = format!("name: {}\n{}run: {run}\n", json!(name), include_str!("templates/contract.yaml"));
    let files =
        [("skill.yaml", manifest.as_str()), (file, code), (super::cases::FILE, include_str!("templates/tests.yaml"))];
    fs::create_dir_all(&folder)
        .and_then(|()| files.iter().try_for_each(|(file, text)| fs::write(folder.join(file), text)))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let (shown, files) = (folder.display().to_string(), files.map(|(file, _)| file));
    output.result(&json!({"name": name, "folder": shown, "files": files}), || {
        format!("Wrote {} in {shown}. Next:\n  skillway test {shown}\n  skillway dev {shown}", files.join(", "))
    });
    Ok(())
}
