//! The flags and commands for skill folders.

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Subcommand};
use skillway_transport::SetupError;

use crate::output::Output;

/// How skill folders are served.
#[derive(Args)]
pub struct SkillArgs {
    /// Where scripts run
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
}

impl SkillArgs {
    /// `declared` is the operator's `--declare`; `hidden` names files and folders that no script may see.
    pub fn options(self, paths: Vec<String>, declared: &[String], hidden: Vec<PathBuf>) -> anyhow::Result<skillway_skill_worker::Options> {
        let declared = declared.iter().map(|text| text.parse()).collect::<Result<_, _>>().map_err(SetupError)?;
        Ok(skillway_skill_worker::Options { paths, workspace: self.workspace, declared, hidden, ..Default::default() })
    }
}

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, _: Output) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
