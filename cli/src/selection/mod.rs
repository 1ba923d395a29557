//! The flags and commands for selection.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use skillway_router::SelectionOptions;

use crate::output::Output;

/// How a router picks skills.
#[derive(Args)]
pub struct SelectionArgs {
    /// The encoder, or `none`
    #[arg(long)]
    model: Option<String>,
}

impl SelectionArgs {
    pub fn options(self) -> anyhow::Result<SelectionOptions> {
        Ok(SelectionOptions::default())
    }
}

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, _: Output) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
