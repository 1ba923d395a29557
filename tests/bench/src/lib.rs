//! What the benchmarks and the fault run share.

pub mod table;

use std::{ffi::OsStr, process::Command};

use anyhow::{Context, ensure};
use serde_json::Value;
use skillway_sdk::{Address, Client, ClientOptions, Contract, MeshError, v1};
use skillway_test_support::{Process, free_port};

/// A server that has said that it is ready.
pub struct Server {
    /// The process.
    pub process: Process,
    /// Where it serves gRPC.
    pub url: String,
    /// Where it serves HTTP; empty if it does not.
    pub http: String,
}

impl Server {
    /// Runs a command that prints the JSON line of a ready server.
    pub async fn start(command: Command) -> Self {
        let mut process = Process::spawn(command);
        let ready = process.ready().await;
        let url = |name: &str| ready[name].as_str().unwrap_or_default().to_owned();
        Self { process, url: url("grpc"), http: url("http") }
    }

    /// Runs a server of [`skillway`], on a port that it keeps over restarts.
    pub async fn skillway(arguments: &[&str]) -> Self {
        let mut command = skillway(arguments);
        command.args(["--json", "--listen", &format!("127.0.0.1:{}", free_port())]);
        Self::start(command).await
    }
}

/// The addresses in a list that is separated by commas.
pub fn addresses(urls: &str) -> Vec<Address> {
    urls.split(',').map(|url| url.parse().expect("an address")).collect()
}

/// A client of the routers in such a list.
pub fn client(urls: &str) -> Client {
    Client::new(ClientOptions { routers: addresses(urls), ..Default::default() }).expect("no files to read")
}

/// A contract from its fields.
pub fn contract(fields: Value) -> Contract {
    Contract::from_json(&fields.to_string()).expect("a valid contract")
}

/// What an operator sees on a router.
pub async fn status(router: &Client) -> Result<v1::GetStatusResponse, MeshError> {
    let request = v1::GetStatusRequest::default();
    router.admin(request, |mut admin, request| async move { admin.get_status(request).await }).await
}

/// The `skillway` that was built beside this program, with none of the settings of whoever runs it.
pub fn skillway(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(std::env::current_exe().expect("a path").with_file_name("skillway"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SKILLWAY_")) {
        command.env_remove(name);
    }
    command.args(arguments);
    command
}

/// Runs a command that must succeed, and returns what it printed.
pub fn printed(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {output:?}");
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
