//! The commands that run servers.

mod bridge;
mod demo;
pub mod dev;
mod mcp;
mod options;
mod ports;
mod registry;
mod router;
mod telemetry;
mod worker;

use clap::Subcommand;
use serde_json::{Value, json};
use skillway_transport::on_stop_signal;

use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Run the whole mesh on bundled skills, with a short tour of real calls
    #[command(after_help = "Example:\n  skillway demo")]
    Demo(demo::Arguments),
    /// Run a registry, a router and a worker in one process, with no etcd
    #[command(after_help = "Example:\n  skillway dev examples/skills")]
    Dev(dev::Arguments),
    /// Serve MCP on standard input and output: the skills at the paths, or else those of a router
    #[command(after_help = "Example:\n  skillway mcp examples/skills")]
    Mcp(Box<mcp::Arguments>),
    /// Run a registry on etcd
    #[command(after_help = "Example:\n  skillway registry --listen 127.0.0.1:7410 --etcd http://127.0.0.1:2379")]
    Registry(registry::Arguments),
    /// Run a router
    #[command(after_help = "Example:\n  skillway router --listen 127.0.0.1:7400 --registry http://127.0.0.1:7410")]
    Router(router::Arguments),
    /// Serve skill folders, MCP servers and catalogues of mocks
    #[command(after_help = "Example:\n  skillway worker examples/skills --registry http://127.0.0.1:7410")]
    Worker(worker::Arguments),
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Demo(arguments) => demo::run(arguments, output).await,
            Self::Dev(arguments) => dev::run(arguments, output).await,
            Self::Mcp(arguments) => mcp::run(*arguments).await,
            Self::Registry(arguments) => registry::run(arguments, output).await,
            Self::Router(arguments) => router::run(arguments, output).await,
            Self::Worker(arguments) => worker::run(arguments, output).await,
        }
    }
}

/// A server, and its URLs by name.
type Started<S> = (S, Vec<(&'static str, String)>);

/// Starts a server, says that it is ready, and returns it at SIGTERM or SIGINT; `None` if that comes during the start.
async fn until_signal<S>(
    output: Output,
    start: impl Future<Output = anyhow::Result<Started<S>>>,
) -> anyhow::Result<Option<S>> {
    let stop = on_stop_signal()?;
    let Some((server, urls)) = stop.run_until_cancelled(start).await.transpose()? else { return Ok(None) };
    announce(output, &urls);
    stop.cancelled().await;
    tracing::info!("draining");
    Ok(Some(server))
}

fn announce(output: Output, urls: &[(&str, String)]) {
    let fields = urls.iter().map(|(name, url)| (*name, json!(url)));
    output.result(&std::iter::once(("ready", json!(true))).chain(fields).collect::<Value>(), || {
        format!("ready: {}", urls.iter().map(|(name, url)| format!("{name} {url}")).collect::<Vec<_>>().join(", "))
    });
}
