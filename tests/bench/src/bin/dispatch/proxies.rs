//! The proxies that the router is compared with.

use std::{fs, path::Path, process::Command};

use serde_json::json;
use skillway_bench::printed;
use skillway_test_support::{Process, eventually, free_port, tool};

use crate::{
    rig::{Middle, Rig, pinned},
    worker::CALL_TOKEN,
};

/// HAProxy, then Envoy if it is on the PATH.
pub async fn start(rig: &Rig) -> anyhow::Result<Vec<Middle>> {
    let (processor, worker_port) =
        (&rig.processors[0], rig.worker.address.rsplit(':').next().unwrap_or_default().parse()?);
    let mut proxies = vec![haproxy(processor, rig.folder.path(), worker_port).await?];
    if let Ok(version) = printed(Command::new("envoy").arg("--version")) {
        proxies.push(envoy(processor, &version, worker_port).await?);
    }
    Ok(proxies)
}

async fn proxy(name: String, command: Command, port: u16) -> anyhow::Result<Middle> {
    let process = Process::spawn(command);
    eventually("the proxy listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    Ok(Middle {
        name,
        process,
        address: format!("http://127.0.0.1:{port}"),
        http: String::new(),
        token: CALL_TOKEN.into(),
    })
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
    let mut command = pinned(processor, &Command::new(tool("haproxy")));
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
    let mut command = pinned(processor, &Command::new("envoy"));
    command.args(["--concurrency", "1", "--disable-hot-restart", "--config-yaml", &settings.to_string()]);
    proxy(format!("Envoy {}", version.split('/').nth(1).unwrap_or_default()), command, port).await
}
