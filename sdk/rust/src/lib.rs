#![doc = include_str!("../README.md")]

mod client;
mod context;
mod failure;
mod skill;
mod worker;

pub use client::{Answer, Call, Client, ClientOptions, selecting::*};
pub use context::{Context, Reports};
pub use failure::SkillError;
pub use schemars;
pub use skill::{FileReader, Skill};
pub use skillway_contract::{self as contract, Contract};
pub use skillway_proto::{MeshError, Reason, v1};
pub use skillway_transport::{Address, Secret, SetupError, Tls};
pub use worker::{Refusal, RunningWorker, Worker, WorkerError, WorkerOptions};

/// The value of `SKILLWAY_<name>`, unless it is unset or empty.
fn setting(name: &str) -> Option<String> {
    std::env::var(format!("SKILLWAY_{name}")).ok().filter(|value| !value.is_empty())
}

fn switch(name: &str) -> Result<bool, SetupError> {
    let parse = |text: String| text.parse().map_err(|_| SetupError(format!("SKILLWAY_{name} must be true or false")));
    setting(name).map_or(Ok(false), parse)
}

fn addresses(name: &str, default: &str) -> Result<Vec<Address>, SetupError> {
    setting(name).as_deref().unwrap_or(default).split(',').map(str::parse).collect()
}

fn tls_settings() -> Result<Tls, SetupError> {
    let file = |name| setting(name).map(Into::into);
    Ok(Tls { ca: file("TLS_CA"), cert: file("TLS_CERT"), key: file("TLS_KEY"), mutual: switch("TLS_MUTUAL")? })
}
