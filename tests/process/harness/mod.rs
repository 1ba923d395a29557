//! Starts meshes, and runs commands against them.

mod cluster;
mod probe;
pub mod unary;

use std::{
    ffi::OsStr,
    path::Path,
    process::{Command, Stdio},
};

pub use cluster::Cluster;
pub use probe::Probe;
use serde_json::Value;
use skillway_sdk::{Call, Client, ClientOptions, MeshError, RunningWorker, Skill, Worker, WorkerOptions};
pub use skillway_test_support::{Etcd, PATIENCE, Process, Proxy, Signal, eventually, free_port, repository, tool};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

/// The binary, with none of the settings of whoever runs the tests, and with no model unless a test asks for one.
pub fn skillway(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skillway"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("SKILLWAY_")) {
        command.env_remove(name);
    }
    command.env("SKILLWAY_MODEL", "none").env("SKILLWAY_CORES", "2").env_remove("RUST_BACKTRACE").args(arguments);
    command
}

/// What a command printed, and how it exited.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The last line of its output.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap_or_default())
            .unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Asserts that it exited 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:?}");
        self
    }
}

/// Runs a command to its end with `input` on its standard input.
pub async fn run(command: Command, input: impl AsRef<[u8]>) -> Ran {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let feed = async move { stdin.write_all(input.as_ref()).await };
    let both = tokio::time::timeout(3 * PATIENCE, async { tokio::join!(feed, child.wait_with_output()) });
    let output = both.await.unwrap_or_else(|_| panic!("{command:?} does not end")).1.unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A server that has said that it is ready.
pub struct Server {
    pub process: Process,
    pub grpc: String,
    /// Empty for a server without one.
    pub http: String,
    /// Under `dev`: where workers register.
    pub registry: String,
}

impl Server {
    pub async fn start(mut command: Command) -> Self {
        command.arg("--json");
        let mut process = Process::spawn(command);
        let ready = process.ready().await;
        let url = |name: &str| ready[name].as_str().unwrap_or_default().to_owned();
        Self { process, grpc: url("grpc"), http: url("http"), registry: url("registry") }
    }

    /// Starts it again after a kill, if it is still running, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.process.ready().await;
    }

    pub fn client(&self) -> Client {
        client(&self.grpc)
    }

    /// Runs a client command against this router, with `--json`.
    pub async fn cli(&self, arguments: &[&str]) -> Ran {
        self.cli_with_input(arguments, "").await
    }

    pub async fn cli_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run(skillway(arguments.iter().chain(&["--json", "--router", &self.grpc])), input).await
    }
}

/// `skillway dev` in a folder of its own, which is its current folder.
pub struct Dev {
    server: Server,
    pub folder: TempDir,
}

impl std::ops::Deref for Dev {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl std::ops::DerefMut for Dev {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.server
    }
}

impl Dev {
    pub async fn start(arguments: &[&str]) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), arguments, |_| {}).await
    }

    /// For a test that has put files in `folder`, or that changes the command.
    pub async fn start_in(folder: TempDir, arguments: &[&str], change: impl FnOnce(&mut Command)) -> Self {
        let (listen, registry) = (format!("127.0.0.1:{}", free_port()), format!("127.0.0.1:{}", free_port()));
        let mut command = skillway(["dev", "--listen", &listen, "--registry-listen", &registry, "--data", ".data"]);
        change(command.args(arguments).current_dir(folder.path()));
        Self { server: Server::start(command).await, folder }
    }

    /// Serves `skills` from this process, and waits until the router has the worker.
    pub async fn serve(&self, skills: impl IntoIterator<Item = Skill>) -> RunningWorker {
        let worker = Worker::new().skills(skills).start(worker_options(&self.registry)).await.unwrap();
        has_worker(&self.client(), worker.url()).await;
        worker
    }
}

pub fn client(routers: &str) -> Client {
    Client::new(ClientOptions {
        routers: routers.split(',').map(|url| url.parse().unwrap()).collect(),
        ..Default::default()
    })
    .unwrap()
}

pub fn worker_options(registries: &str) -> WorkerOptions {
    let registries = registries.split(',').map(|url| url.parse().unwrap()).collect();
    WorkerOptions { registries, build_id: Some("test".into()), ..Default::default() }
}

/// What an operator sees on the router that `client` is connected to.
pub async fn status(client: &Client) -> Result<skillway_sdk::v1::GetStatusResponse, MeshError> {
    client
        .admin(skillway_sdk::v1::GetStatusRequest::default(), |mut admin, request| async move {
            admin.get_status(request).await
        })
        .await
}

pub async fn has_worker(client: &Client, url: &str) {
    let listed = async || status(client).await.ok()?.workers.iter().any(|worker| worker.address == url).then_some(());
    eventually("the router has the worker", listed).await;
}

/// Calls a skill, and reads its result.
pub async fn call(client: &Client, skill: &str, arguments: Value) -> Result<Value, MeshError> {
    client.invoke(Call::json(skill, arguments.to_string())).await?.output()
}

/// Writes a file, and the folders above it.
pub fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) {
    let file = folder.join(name);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, contents).unwrap();
}

/// Asserts that `outcome` is an error with this reason, and returns it.
#[track_caller]
pub fn refused<T: std::fmt::Debug>(outcome: Result<T, MeshError>, reason: skillway_sdk::Reason) -> MeshError {
    let error = outcome.expect_err(reason.name());
    assert!(error.is(reason), "expected {}, got {error}", reason.name());
    error
}
