//! The commands that talk to a router.

mod approvals;
mod bench;
mod call;
mod catalogue;
mod doctor;
mod graph;
mod page;
pub mod plan;
mod releases;
mod runs;

use std::path::PathBuf;

pub use call::{CallReport, OnBehalf};
use clap::{Args, Subcommand};
use skillway_sdk::{Client, ClientOptions};
use skillway_transport::{Address, Secret, SetupError, Tls};

use crate::output::Output;

#[derive(Args, Clone)]
pub struct TlsFlags {
    /// The authority that peers' certificates are checked against, in place of the system's
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// This process's certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

impl TlsFlags {
    pub fn tls(&self) -> Tls {
        Tls { ca: self.tls_ca.clone(), cert: self.tls_cert.clone(), key: self.tls_key.clone(), mutual: false }
    }
}

/// How to reach a router.
#[derive(Args, Clone)]
pub struct Connection {
    /// The routers; a name that resolves to several stands for them all
    #[arg(long, value_name = "URL,...", value_delimiter = ',', default_value = "http://127.0.0.1:7400")]
    router: Vec<Address>,
    /// A token or a JWT
    #[arg(long)]
    token: Option<Secret>,
    /// The JWT of the end user to act for
    #[arg(long, value_name = "JWT")]
    user_token: Option<Secret>,
    #[command(flatten)]
    tls: TlsFlags,
}

impl Connection {
    pub fn client(&self) -> Result<Client, SetupError> {
        let client = Client::new(ClientOptions {
            routers: self.router.clone(),
            token: self.token.clone(),
            tls: self.tls.tls(),
        })?;
        Ok(self.user_token.clone().map_or(client.clone(), |jwt| client.for_user(jwt)))
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// List the skills that you may call
    #[command(after_help = "Example:\n  skillway list --tag orders")]
    List(catalogue::List),
    /// Show a skill's contract
    #[command(after_help = "Example:\n  skillway show order_status")]
    Show(catalogue::Show),
    /// Print a skill's instructions, or one of its files
    #[command(after_help = "Example:\n  skillway read pdf scripts/fill_form.py")]
    Read(catalogue::Read),
    /// Call a skill by name
    #[command(after_help = "Example:\n  skillway call order_status '{\"order_id\": \"A1001\"}'")]
    Call(call::Arguments),
    /// Call a skill many times, and show the rate and percentiles
    #[command(after_help = "Example:\n  skillway bench word_count '{\"text\": \"one two\"}' --calls 10000")]
    Bench(bench::Arguments),
    /// List the calls that wait for an approval
    #[command(after_help = "Example:\n  skillway approvals --all")]
    Approvals(approvals::List),
    /// Let a call run once
    #[command(after_help = "Example:\n  skillway approve 6b37c2a41f0e9d8c7b6a")]
    Approve(approvals::Approve),
    /// Refuse a call, or withdraw an approval
    #[command(after_help = "Example:\n  skillway deny 6b37c2a41f0e9d8c7b6a")]
    Deny(approvals::Deny),
    /// Check and run several calls as one graph: written out, or worked back from the fields that you want
    #[command(after_help = "Example:\n  skillway plan --want reading_list --input '{\"topic\": \"tides\"}' --dry-run")]
    Plan(plan::Arguments),
    /// Draw a plan, dependencies or a state machine as Mermaid
    #[command(subcommand, after_help = "Example:\n  skillway graph states shelf_finder")]
    Graph(graph::Command),
    /// Show and steer which versions serve
    #[command(after_help = "Example:\n  skillway rollout wait order_status@2.0.0")]
    Rollout(releases::Arguments),
    /// Announce that a skill, or a version, will retire
    #[command(after_help = "Example:\n  skillway deprecate parcel_search --successor order_status")]
    Deprecate(releases::Deprecate),
    /// Show how each version has done lately, mesh-wide
    #[command(after_help = "Example:\n  skillway health order_status")]
    Health(runs::Health),
    /// Show the worst failures, error reasons, refusals and repeated calls of the last day
    #[command(after_help = "Example:\n  skillway review")]
    Review(Connection),
    /// Find a run on whichever router had it
    #[command(after_help = "Example:\n  skillway run 6f08907a6b391541be053634e3cf0c2a91d7e4b0")]
    Run(runs::Run),
    /// Check a deployment, and name what is wrong with it
    #[command(after_help = "Example:\n  skillway doctor --config mesh/operator.toml")]
    Doctor(Connection),
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        match self {
            Self::Call(arguments) => return call::run(arguments, output).await,
            Self::Bench(arguments) => return bench::run(arguments, output).await,
            Self::Doctor(connection) => return doctor::run(&connection, output).await,
            Self::Plan(arguments) => return plan::run(arguments, output).await,
            Self::Rollout(arguments) => return arguments.run(output).await,
            Self::Deprecate(arguments) => arguments.run(output).await,
            Self::Graph(command) => command.run(output).await,
            Self::Health(arguments) => arguments.run(output).await,
            Self::Review(connection) => runs::review(&connection, output).await,
            Self::Run(arguments) => arguments.run(output).await,
            Self::List(arguments) => arguments.run(output).await,
            Self::Show(arguments) => arguments.run(output).await,
            Self::Read(arguments) => arguments.run(output).await,
            Self::Approvals(arguments) => arguments.run(output).await,
            Self::Approve(arguments) => arguments.run(output).await,
            Self::Deny(arguments) => arguments.run(output).await,
        }
        .map(|()| true)
    }
}
