//! The `skillway` command: it parses, wires and prints.

mod client;
mod conformance;
mod expectation;
mod input;
mod logging;
mod output;
mod selection;
mod serve;
mod settings;
mod skills;
mod token;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use output::Output;
use skillway_transport::SetupError;
use tracing_subscriber::filter::Targets;

const USUAL_LOG: &str = "warn,skillway=info";

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A gRPC skill mesh for LLM agents.
#[derive(Parser)]
#[command(name = "skillway", version, after_help = "Example:\n  skillway demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print results as JSON, one value a line
    #[arg(long, global = true)]
    json: bool,
    /// A TOML file of settings, named as the flags are. Flags and SKILLWAY_* variables come first
    #[arg(long, global = true, value_name = "FILE", env = "SKILLWAY_CONFIG")]
    config: Option<PathBuf>,
    /// What to log: a level, or filters such as `warn,skillway_router=debug`
    #[arg(long, global = true, value_name = "FILTER", env = "SKILLWAY_LOG", default_value = USUAL_LOG)]
    #[arg(value_parser = logging::filter)]
    log: Targets,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Serve(Box<serve::Command>),
    #[command(flatten)]
    Client(Box<client::Command>),
    #[command(flatten)]
    Selection(Box<selection::Command>),
    #[command(flatten)]
    Skills(Box<skills::Command>),
    /// Make and revoke tokens, or set up a secured mesh
    #[command(subcommand, after_help = "Example:\n  skillway token init mesh")]
    Token(token::Command),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(skillway completions bash)")]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let command = settings::apply(Cli::command()).unwrap_or_else(|error| {
        output::note(format!("error: {error}"));
        std::process::exit(2)
    });
    let matches = command.get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Nobody operates the registry of a mesh that lasts for one command.
    if matches!(matches.subcommand_name(), Some("demo" | "test" | "eval"))
        && logging::filter(USUAL_LOG).as_ref() == Ok(&cli.log)
    {
        cli.log =
            cli.log.with_targets(["skillway_registry", "skillway::audit"].map(|part| (part, tracing::Level::WARN)));
    }
    logging::start(cli.log);
    let output = Output { json: cli.json };
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let outcome = runtime.block_on(run(cli.command, output));
    // A read of standard input may be blocking a thread for good.
    runtime.shutdown_background();
    ExitCode::from(match outcome {
        Ok(succeeded) => u8::from(!succeeded),
        Err(error) => {
            output.failure(&error);
            let worker_setup = matches!(error.downcast_ref(), Some(skillway_sdk::WorkerError::Setup(_)));
            if error.is::<SetupError>() || worker_setup { 2 } else { 1 }
        }
    })
}

/// False, which exits 1, is a failure that the command has reported itself. An error is printed and exits 1, or 2 if it
/// is a [`SetupError`].
async fn run(command: Command, output: Output) -> anyhow::Result<bool> {
    match command {
        Command::Serve(command) => command.run(output).await.map(|()| true),
        Command::Client(command) => command.run(output).await,
        Command::Selection(command) => command.run(output).await,
        Command::Skills(command) => command.run(output).await,
        Command::Token(command) => command.run(output).map(|()| true),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "skillway", &mut script);
            let script = String::from_utf8(script)?;
            output.result(&serde_json::json!({"script": script}), || &script);
            Ok(true)
        }
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    fn check(command: &clap::Command) {
        let example = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(example.contains("skillway "), "{} has no example", command.get_name());
        command.get_subcommands().for_each(check);
    }
    check(&Cli::command());
    Cli::command().debug_assert();
}
