//! The flags and commands for skill folders.

mod breaking;
mod cases;
mod check;
mod generated;
mod new;
mod replay;
mod serving;
mod test;

use clap::Subcommand;
pub use serving::SkillArgs;

use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Write a working skill, with its test cases, in a new folder
    #[command(after_help = "Example:\n  skillway new skills/word_count")]
    New(new::Arguments),
    /// List the mistakes in skills, with file and line, without running them
    #[command(after_help = "Example:\n  skillway check examples/skills")]
    Check(check::Arguments),
    /// Run the cases in each skill's tests.yaml, through a mesh of its own
    #[command(
        after_help = "Example:\n  skillway test examples/skills\n  skillway test --conformance -- python worker.py"
    )]
    Test(test::Arguments),
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        match self {
            Self::New(arguments) => new::run(arguments, output).map(|()| true),
            Self::Check(arguments) => check::run(arguments, output),
            Self::Test(arguments) => test::run(arguments, output).await,
        }
    }
}
