//! The flags and commands for selection.

mod ask;
mod cases;
mod eval;
mod feedback;
mod flags;
mod select;

use clap::Subcommand;
pub use flags::SelectionArgs;

use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Find the skill for a request in plain words
    #[command(after_help = "Example:\n  skillway select 'where is my package?'")]
    Select(select::Arguments),
    /// Find the skill, fill in its arguments with the router's LLM, and call it
    #[command(after_help = "Example:\n  skillway ask 'where is order A1001?'")]
    Ask(ask::Arguments),
    /// Teach the mesh the right skill for requests, or list and remove what it has learned
    #[command(after_help = "Example:\n  skillway feedback picks.jsonl\n\n\
        A line of the file:\n  {\"query\": \"has it shipped yet?\", \"expect\": [\"order_status\"]}")]
    Feedback(feedback::Arguments),
    /// Run a regression set of requests against skills or a live mesh
    #[command(after_help = "Example:\n  skillway eval cases.jsonl examples/skills --baseline baseline.json\n\n\
        A line of the file:\n  {\"query\": \"has it shipped yet?\", \"expect\": [\"order_status\"]}")]
    Eval(Box<eval::Arguments>),
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        match self {
            Self::Select(arguments) => arguments.run(output).await,
            Self::Ask(arguments) => arguments.run(output).await,
            Self::Feedback(arguments) => arguments.run(output).await.map(|()| true),
            Self::Eval(arguments) => arguments.run(output).await,
        }
    }
}
