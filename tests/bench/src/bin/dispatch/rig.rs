//! The processes: etcd, a registry, the worker, the router and the proxies.

use std::{ffi::OsStr, fs, path::Path, process::Command, thread::available_parallelism};

use anyhow::{Context, ensure};
use serde_json::json;
use skillway_bench::Server;
use skillway_sdk::{Address, Client, ClientOptions, Secret};
use skillway_test_support::{Etcd, Process, eventually, free_port, tool};
use tempfile::TempDir;

use crate::worker::CALL_TOKEN;

/// What stands between the load and the worker.
pub struct Middle {
    pub name: String,
    pub process: Process,
    pub address: Address,
    pub token: Secret,
}

pub struct Rig {
    pub router: Middle,
    /// HAProxy first.
    pub proxies: Vec<Middle>,
    pub idle_router_bytes: u64,
    client: Client,
    _others: ([Process; 2], Etcd, TempDir),
}

/// The first two processors that this process may use.
fn processors() -> anyhow::Result<(String, String)> {
    ensure!(available_parallelism()?.get() >= 2, "the benchmark needs two cores");
    let status = fs::read_to_string("/proc/self/status").context("the benchmark needs Linux")?;
    let list =
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).context("no list of processors")?;
    let mut all = list.trim().split(',').flat_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        (first.parse().unwrap_or(0_u32)..=last.parse().unwrap_or(0)).map(|number| number.to_string())
    });
    all.next().zip(all.next()).context("the benchmark needs two cores")
}

fn pinned(processor: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", processor]).arg(program);
    command
}

fn printed(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

impl Rig {
    pub async fn start() -> anyhow::Result<Self> {
        let (middle_core, load_core) = processors()?;
        printed(Command::new("taskset").args(["-a", "-p", "-c", &load_core, &std::process::id().to_string()]))?;
        let (this, folder) = (std::env::current_exe()?, tempfile::tempdir()?);
        let (skillway, credentials) = (this.with_file_name("skillway"), folder.path().join("credentials.toml"));
        let token = |role: &str| {
            let mut create = Command::new(&skillway);
            printed(
                create
                    .args([
                        "token",
                        "create",
                        role,
                        "--role",
                        role,
                        "--skills",
                        "*",
                        "--scope",
                        "echo",
                        "--credentials",
                    ])
                    .arg(&credentials),
            )
        };
        let (worker_token, router_token, caller_token) =
            (token("worker")?, token("router")?, Secret::from(token("caller")?));

        let etcd = Etcd::start(1).await;
        let mut command = Command::new(&skillway);
        command
            .args(["registry", "--json", "--listen", "127.0.0.1:0", "--etcd", &etcd.urls(), "--credentials"])
            .arg(&credentials);
        let Server { process: registry, url: registry_url } = Server::start(command).await;

        let mut command = Command::new(&this);
        command.arg("worker").env("SKILLWAY_REGISTRY", &registry_url).env("SKILLWAY_TOKEN", worker_token);
        let Server { process: worker, url: worker_url } = Server::start(command).await;

        let mut command = pinned(&middle_core, &skillway);
        command.args(["router", "--json", "--listen", "127.0.0.1:0", "--model", "none", "--registry", &registry_url]);
        command.env("SKILLWAY_TOKEN", router_token).arg("--credentials").arg(&credentials);
        let Server { process, url } = Server::start(command).await;
        let router = Middle { name: "Skillway".to_owned(), process, address: url.parse()?, token: caller_token };
        let client = Client::new(ClientOptions {
            routers: vec![router.address.clone()],
            token: Some(router.token.clone()),
            ..Default::default()
        })?;

        let worker_port = worker_url.rsplit(':').next().unwrap_or_default().parse()?;
        let mut proxies = vec![haproxy(&middle_core, folder.path(), worker_port).await?];
        if let Ok(version) = printed(Command::new("envoy").arg("--version")) {
            proxies.push(envoy(&middle_core, &version, worker_port).await?);
        }
        Ok(Self {
            idle_router_bytes: router.process.memory_bytes(),
            router,
            proxies,
            client,
            _others: ([worker, registry], etcd, folder),
        })
    }

    /// How often the worker's handler has run.
    pub async fn worker_runs(&self) -> anyhow::Result<u64> {
        Ok(self.client.call("runs", &json!({})).await?)
    }
}

async fn proxy(name: String, command: Command, port: u16) -> anyhow::Result<Middle> {
    let process = Process::spawn(command);
    eventually("the proxy listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    Ok(Middle { name, process, address: format!("127.0.0.1:{port}").parse()?, token: CALL_TOKEN.into() })
}

/// One thread, no log, and all calls on shared connections to the worker.
async fn haproxy(processor: &str, folder: &Path, worker_port: u16) -> anyhow::Result<Middle> {
    let (port, file) = (free_port(), folder.join("haproxy.cfg"));
    let settings = [
        "global\n nbthread 1\n maxconn 1000",
        "listen grpc\n mode http\n no log\n http-reuse always\n timeout connect 5s\n timeout client 1m\n timeout server 1m",
        &format!(" bind 127.0.0.1:{port} proto h2\n server worker 127.0.0.1:{worker_port} proto h2\n"),
    ];
    fs::write(&file, settings.join("\n"))?;
    let version = printed(Command::new(tool("haproxy")).arg("-v"))?;
    let mut command = pinned(processor, tool("haproxy"));
    command.arg("-db").arg("-f").arg(file);
    proxy(format!("HAProxy {}", version.split([' ', '-']).nth(2).unwrap_or_default()), command, port).await
}

/// One thread, and none of the statistics, request ids or circuit breakers that would slow it.
async fn envoy(processor: &str, version: &str, worker_port: u16) -> anyhow::Result<Middle> {
    let port = free_port();
    let socket = |port: u16| json!({"socket_address": {"address": "127.0.0.1", "port_value": port}});
    let kind = |name: &str| format!("type.googleapis.com/envoy.extensions.{name}");
    let routes = json!([{"match": {"prefix": "/"}, "route": {"cluster": "worker", "timeout": "0s"}}]);
    let forwarding =
        json!({"@type": kind("filters.http.router.v3.Router"), "dynamic_stats": false, "suppress_envoy_headers": true});
    let manager = json!({
        "@type": kind("filters.network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": "bench", "codec_type": "HTTP2", "generate_request_id": false, "stream_idle_timeout": "0s",
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": routes}]},
        "http_filters": [{"name": "router", "typed_config": forwarding}]
    });
    let http2 = json!({"@type": kind("upstreams.http.v3.HttpProtocolOptions"), "explicit_http_config": {"http2_protocol_options": {}}});
    let cluster = json!({
        "name": "worker", "connect_timeout": "5s",
        "circuit_breakers": {"thresholds": [{"max_requests": 1_000_000, "max_pending_requests": 1_000_000}]},
        "typed_extension_protocol_options": {"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": http2},
        "load_assignment": {"cluster_name": "worker", "endpoints": [{"lb_endpoints": [{"endpoint": {"address": socket(worker_port)}}]}]}
    });
    let listener =
        json!({"address": socket(port), "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}]});
    let settings = json!({
        "stats_config": {"stats_matcher": {"reject_all": true}},
        "static_resources": {"listeners": [listener], "clusters": [cluster]}
    });
    let mut command = pinned(processor, "envoy");
    command.args(["--concurrency", "1", "--disable-hot-restart", "--config-yaml", &settings.to_string()]);
    proxy(format!("Envoy {}", version.split('/').nth(1).unwrap_or_default()), command, port).await
}
