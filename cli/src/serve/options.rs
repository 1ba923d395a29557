//! The flags that several servers share.

use std::{num::NonZeroUsize, path::PathBuf};

use bytesize::ByteSize;
use clap::Args;
use skillway_contract::Period;
use skillway_proto::MAX_PAYLOAD_BYTES;
use skillway_router::{Allowance, Declaration};
use skillway_transport::{Address, Connector, Listener, Secret, SetupError, Tls};

use super::{ports::DEFAULT_REGISTRY, telemetry::TelemetryArgs};
use crate::{client::TlsFlags, selection::SelectionArgs};

/// How a server secures its own port.
#[derive(Args)]
pub struct Security {
    #[command(flatten)]
    files: TlsFlags,
    /// Take only clients with a certificate from --tls-ca
    #[arg(long)]
    tls_mutual: bool,
    /// Listen beyond loopback without TLS, where a proxy or the network encrypts
    #[arg(long)]
    pub allow_plaintext: bool,
}

impl Security {
    pub fn tls(&self) -> Tls {
        Tls { mutual: self.tls_mutual, ..self.files.tls() }
    }

    /// Refuses a port that is open to other machines without credentials or TLS.
    pub fn check(&self, listener: &Listener, credentials: Option<&PathBuf>, role: &str) -> Result<(), SetupError> {
        let remedy = format!("start this with --config DIR/{role}.toml");
        listener.check_exposure(credentials.is_none().then_some(&remedy), self.allow_plaintext)
    }
}

/// How a router or a worker reaches a registry.
#[derive(Args)]
pub struct Registries {
    /// The registries; a name that resolves to several stands for them all
    #[arg(long, value_name = "URL,...", value_delimiter = ',', default_value = DEFAULT_REGISTRY)]
    pub registry: Vec<Address>,
    /// The token to present to them
    #[arg(long)]
    pub token: Option<Secret>,
}

/// How a router treats calls.
#[derive(Args)]
pub struct Routing {
    /// Let level-3 skills run without an approval: SKILLS for everyone, or SKILLS=PRINCIPAL,... Both may have `*`
    #[arg(long, value_name = "SKILLS[=PRINCIPALS]", value_delimiter = ';')]
    allow: Vec<Allowance>,
    /// Give side effects to skills that declare none, as in 'weather.*=read:network'
    #[arg(long, value_name = "SKILLS=EFFECTS", value_delimiter = ';', value_parser = declaration)]
    pub declare: Vec<String>,
    /// The largest arguments or result, up to 64MiB
    #[arg(long, value_name = "SIZE", default_value = "4MiB", value_parser = payload_size)]
    max_payload: usize,
    /// How many calls each core carries at once. Every 64 KiB of arguments counts as one more
    #[arg(long, value_name = "COUNT", default_value = "4096")]
    max_calls: NonZeroUsize,
    /// The memory for cached results
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    cache_size: ByteSize,
    /// How many threads serve calls [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    cores: Option<NonZeroUsize>,
    /// How long a stop waits for running calls
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    pub drain_time: Period,
    /// The principals and users who get every canary and new skill first; may have `*`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    canary_group: Vec<String>,
    /// The LLM tokens that one conversation may spend before costly skills give way; 0 for no limit
    #[arg(long, value_name = "TOKENS", default_value = "1000000")]
    conversation_budget: u64,
    /// Add every run's record to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    pub run_log: Option<PathBuf>,
    /// Put the redacted arguments and results of these skills in their runs' records; may have `*`
    #[arg(long, value_name = "SKILLS,...", value_delimiter = ',')]
    capture: Vec<String>,
    /// The names by which the HTTP port is reached, beside addresses and `localhost`; may have `*`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    http_host: Vec<String>,
    /// The most skills that an MCP client is shown as tools. Past it, the client gets tools that find and call them
    #[arg(long, value_name = "COUNT", default_value = "40")]
    mcp_max_tools: usize,
    /// The skills that are MCP tools even past --mcp-max-tools; may have `*`
    #[arg(long, value_name = "SKILLS,...", value_delimiter = ',')]
    mcp_pin: Vec<String>,
    #[command(flatten)]
    telemetry: TelemetryArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

fn declaration(text: &str) -> Result<String, String> {
    text.parse::<Declaration>().map(|_| text.to_owned())
}

fn payload_size(text: &str) -> Result<usize, String> {
    let bytes = usize::try_from(text.parse::<ByteSize>()?.0).ok();
    bytes
        .filter(|bytes| (1024..=MAX_PAYLOAD_BYTES).contains(bytes))
        .ok_or_else(|| "it must be from 1KiB to 64MiB".to_owned())
}

impl Routing {
    pub fn options(
        self,
        registries: Vec<Address>,
        registry_connector: Connector,
        worker_connector: Connector,
    ) -> anyhow::Result<skillway_router::Options> {
        Ok(skillway_router::Options {
            registries,
            registry_connector,
            worker_connector,
            cores: self.cores.map_or_else(std::thread::available_parallelism, Ok)?,
            max_payload_bytes: self.max_payload,
            max_calls: self.max_calls.get(),
            cache_bytes: self.cache_size.0,
            drain_time: self.drain_time.0,
            allow: self.allow,
            declare: self.declare.iter().map(|text| text.parse()).collect::<Result<_, _>>().map_err(SetupError)?,
            selection: self.selection.options()?,
            canary_group: self.canary_group,
            conversation_budget: self.conversation_budget,
            run_log: self.run_log,
            capture: self.capture,
            http_hosts: self.http_host,
            mcp_max_tools: self.mcp_max_tools,
            mcp_pin: self.mcp_pin,
            telemetry: self.telemetry.options()?,
        })
    }
}

/// What a registry keeps, and for how long.
#[derive(Args)]
pub struct Keeping {
    /// How long a silent worker or router stays registered, from 2s
    #[arg(long, value_name = "DURATION", default_value = "6s", value_parser = lease_ttl)]
    lease_ttl: Period,
    /// How long an approval waits for its decision, and then for its call
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    approval_ttl: Period,
    /// The room in the store for idempotency records (three quarters) and approvals (one quarter)
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    ledger_budget: ByteSize,
    /// How long a healthy canary stays at each share before it gets more
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    rollout_step: Period,
    /// How far back a version's health is counted, from 1s
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    health_window: Period,
    /// Let only the canary group call a new skill until an operator enables it
    #[arg(long)]
    new_skills_disabled: bool,
}

fn lease_ttl(text: &str) -> Result<Period, String> {
    Some(text.parse::<Period>()?)
        .filter(|ttl| ttl.0.as_secs() >= 2)
        .ok_or_else(|| "etcd's shortest lease is 2s".to_owned())
}

impl Keeping {
    pub fn options(&self) -> skillway_registry::Options {
        skillway_registry::Options {
            advertise: None,
            allow_changes: false,
            lease_ttl: self.lease_ttl.0,
            approval_ttl: self.approval_ttl.0,
            ledger_budget_bytes: self.ledger_budget.0,
            compact: true,
            releases: skillway_registry::ReleaseOptions {
                step_time: self.rollout_step.0,
                health_window: self.health_window.0.max(std::time::Duration::from_secs(1)),
                new_skills_disabled: self.new_skills_disabled,
            },
        }
    }
}
