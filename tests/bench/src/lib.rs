//! What the benchmarks and the fault run share.

use std::process::Command;

use serde_json::Value;
use skillway_sdk::{Address, Client, ClientOptions, Contract, MeshError, v1};
use skillway_test_support::{Process, free_port};

/// A server that has said that it is ready.
pub struct Server {
    /// The process.
    pub process: Process,
    /// Where it serves gRPC.
    pub url: String,
}

impl Server {
    /// Runs a command that prints the JSON line of a ready server.
    pub async fn start(command: Command) -> Self {
        let mut process = Process::spawn(command);
        let url = process.ready().await["grpc"].as_str().expect("a server's URL").to_owned();
        Self { process, url }
    }

    /// Runs a server of the `skillway` that was built beside this program, on a port that it keeps over restarts.
    pub async fn skillway(arguments: &[&str]) -> Self {
        let mut command = Command::new(std::env::current_exe().expect("a path").with_file_name("skillway"));
        command.env_clear().args(arguments).args(["--json", "--listen", &format!("127.0.0.1:{}", free_port())]);
        command.envs(std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"SKILLWAY_")));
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
