//! A mesh with tokens: etcd, a registry, the echo worker and a router.

use std::{fs, path::PathBuf, process::Command, thread::available_parallelism};

use anyhow::{Context, ensure};
use serde_json::json;
use skillway_bench::{Server, printed, skillway};
use skillway_sdk::{Client, ClientOptions, Secret, Tls};
use skillway_test_support::{Etcd, Process};
use tempfile::TempDir;

use crate::{collector::Collector, worker::CALL_TOKEN};

/// What the load is sent to.
pub struct Middle {
    pub name: String,
    pub process: Process,
    pub address: String,
    /// Empty for all but a router.
    pub http: String,
    pub token: Secret,
}

#[derive(Clone, Copy, Default)]
pub struct Setup {
    /// The router may also use the core of the worker and the load.
    pub both_cores: bool,
    /// On both of a call's hops.
    pub tls: bool,
    /// Every call is traced, to a collector in this process.
    pub otlp: bool,
}

pub struct Rig {
    pub router: Middle,
    pub worker: Middle,
    /// The middle process's own, and the one for all else.
    pub processors: [String; 2],
    /// The authority of every certificate, with TLS on.
    pub authority: Option<PathBuf>,
    pub collector: Collector,
    client: Client,
    _control: (Process, Etcd),
    pub folder: TempDir,
}

/// Moves this process, and those that it starts, to the second of two processors. Returns both.
pub fn leave_a_processor_free() -> anyhow::Result<[String; 2]> {
    let processors = processors()?;
    printed(Command::new("taskset").args(["-a", "-p", "-c", &processors[1], &std::process::id().to_string()]))?;
    Ok(processors)
}

/// The first two processors that this process may use.
fn processors() -> anyhow::Result<[String; 2]> {
    ensure!(available_parallelism()?.get() >= 2, "the benchmark needs two cores");
    let status = fs::read_to_string("/proc/self/status").context("the benchmark needs Linux")?;
    let list =
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).context("no list of processors")?;
    let mut all = list.trim().split(',').flat_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        (first.parse().unwrap_or(0_u32)..=last.parse().unwrap_or(0)).map(|number| number.to_string())
    });
    all.next().zip(all.next()).map(Into::into).context("the benchmark needs two cores")
}

pub fn pinned(processors: &str, command: &Command) -> Command {
    let mut pinned = Command::new("taskset");
    pinned.args(["-c", processors]).arg(command.get_program()).args(command.get_args());
    for (removed, _) in command.get_envs() {
        pinned.env_remove(removed);
    }
    pinned
}

impl Rig {
    pub async fn start(processors: &[String; 2], setup: Setup) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let file = |name: &str| folder.path().join("mesh").join(name);
        printed(skillway(["token", "init"]).arg(file("")))?;
        let credentials = format!("--credentials={}", file("credentials.toml").display());
        let token = |role: &str| {
            let name = format!("bench-{role}");
            printed(&mut skillway([
                "token",
                "create",
                &name,
                "--role",
                role,
                "--skills=*",
                "--scope=echo",
                &credentials,
            ]))
        };
        let [worker_token, router_token, caller_token] = [token("worker")?, token("router")?, token("caller")?];
        let certified = |holder: &str| {
            let files =
                [("CA", "ca.pem".to_owned()), ("CERT", format!("{holder}.pem")), ("KEY", format!("{holder}.key"))];
            files
                .map(|(setting, name)| (format!("SKILLWAY_TLS_{setting}"), file(&name)))
                .into_iter()
                .filter(|_| setup.tls)
        };

        let etcd = Etcd::start(1).await;
        let registry = Server::skillway(&["registry", "--etcd", &etcd.urls(), &credentials]).await;

        let mut command = Command::new(std::env::current_exe()?);
        command.arg("worker").env("SKILLWAY_REGISTRY", &registry.url).env("SKILLWAY_TOKEN", worker_token);
        command.envs(certified("server"));
        let worker = Middle::of("the worker", Server::start(command).await, CALL_TOKEN.into());

        let (collector, own) = (Collector::start().await?, &processors[..1 + usize::from(setup.both_cores)]);
        let mut command =
            pinned(&own.join(","), &skillway(["router", "--json", "--listen=127.0.0.1:0", "--model=none"]));
        command.args(["--registry", &registry.url, &credentials]).env("SKILLWAY_TOKEN", router_token);
        command.envs(certified("server")).envs(setup.otlp.then_some(("SKILLWAY_OTLP", &collector.url)));
        let router = Middle::of("Skillway", Server::start(command).await, caller_token.into());

        let authority = setup.tls.then(|| file("ca.pem"));
        let (client, processors) = (router.client(authority.clone())?, processors.clone());
        Ok(Self {
            router,
            worker,
            processors,
            authority,
            collector,
            client,
            _control: (registry.process, etcd),
            folder,
        })
    }

    /// How often the worker's handlers have run.
    pub async fn worker_runs(&self) -> anyhow::Result<u64> {
        Ok(self.client.call("runs", &json!({})).await?)
    }
}

impl Middle {
    fn of(name: &str, Server { process, url, http }: Server, token: Secret) -> Self {
        Self { name: name.to_owned(), process, address: url, http, token }
    }

    pub fn client(&self, ca: Option<PathBuf>) -> anyhow::Result<Client> {
        let (routers, token) = (vec![self.address.parse()?], Some(self.token.clone()));
        Ok(Client::new(ClientOptions { routers, token, tls: Tls { ca, ..Tls::default() } })?)
    }
}
