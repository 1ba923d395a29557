//! The files in `deploy/observability`, checked by their own tools and run by a real Prometheus.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

fn deployed(file: &str) -> String {
    fs::read_to_string(repository().join("deploy/observability").join(file)).unwrap()
}

/// A mesh with tokens and TLS, as the Compose file has it, that serves mocks.
struct Mesh {
    folder: TempDir,
    /// The registry, the router and the worker.
    servers: Vec<Server>,
    etcd: Etcd,
}

impl Mesh {
    async fn start(contracts: &[Value]) -> Self {
        let mut mesh = Self { folder: tempfile::tempdir().unwrap(), servers: Vec::new(), etcd: Etcd::start(1).await };
        run(mesh.command(&["token", "init", "mesh", "--host", "localhost,127.0.0.1,router"]), "").await.ok();
        write(mesh.folder.path(), "skills.jsonl", contracts.iter().map(|it| format!("{it}\n")).collect::<String>());
        for role in [&["registry"][..], &["router"], &["worker", "skills.jsonl"]] {
            let mut command = mesh.command(role);
            command.args(["--listen", "127.0.0.1:0", "--config", &format!("mesh/{}.toml", role[0])]);
            command.env("SKILLWAY_HTTP", "127.0.0.1:0").env("SKILLWAY_ETCD", mesh.etcd.urls());
            command.envs(mesh.servers.first().map(|registry| ("SKILLWAY_REGISTRY", &registry.grpc)));
            mesh.servers.push(Server::start(command).await);
        }
        mesh
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = skillway(arguments);
        command.current_dir(&self.folder);
        command
    }

    async fn call(&self, skill: &str) -> bool {
        let arguments = ["call", skill, "--config", "mesh/operator.toml", "--router", &self.servers[1].grpc];
        run(self.command(&arguments), "").await.code == 0
    }

    /// Prometheus on the deployed settings, but for the router's address, the secrets' paths and the pace.
    async fn prometheus(&self, skills: &str) -> Prometheus {
        let create = ["token", "create", "prometheus", "--role", "operator", "--skills", skills];
        let token = run(self.command(&[&create[..], &["--config", "mesh/router.toml"]].concat()), "").await.ok().stdout;
        let settings = deployed("prometheus.yaml")
            .replace(r#"router-0:7401", "router-1:7401"#, self.servers[1].http.trim_start_matches("https://"))
            .replace("/run/secrets/mesh-ca", "mesh/ca.pem")
            .replace("/run/secrets/", "")
            .replace("15s", "500ms");
        for (file, text) in
            [("metrics-token", token), ("settings.yaml", settings), ("alerts.yaml", deployed("alerts.yaml"))]
        {
            write(self.folder.path(), file, text);
        }
        let (mut command, address) = (Command::new(tool("prometheus")), format!("127.0.0.1:{}", free_port()));
        command.args(["--config.file=settings.yaml", "--storage.tsdb.path=series", "--web.listen-address", &address]);
        command.current_dir(&self.folder);
        Prometheus { address, _process: Process::spawn(command) }
    }
}

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    /// The series that a query gives; `None` while Prometheus is starting.
    async fn query(&self, query: &str) -> Option<Vec<Value>> {
        let url = format!("http://{}/api/v1/query", self.address);
        let reply = reqwest::get(reqwest::Url::parse_with_params(&url, [("query", query)]).unwrap()).await.ok()?;
        let reply: Value = reply.json().await.ok()?;
        assert_ne!(reply["errorType"], "bad_data", "{query}: {reply}");
        reply["data"]["result"].as_array().cloned()
    }
}

#[tokio::test]
async fn prometheus_scrapes_a_secured_router_fills_the_dashboard_and_raises_an_alert() {
    let check = |severity| json!([{"name": "never", "expression": "false", "severity": severity}]);
    let mut contracts = [
        json!({"name": "shop.good", "version": "1.0.0", "cache": {"class": "pure"}, "cold_start": "5s"}),
        json!({"name": "shop.odd", "assertions": check("warning"), "cost": {"estimated_tokens": 5}}),
        json!({"name": "shop.wrong", "assertions": check("critical")}),
        json!({"name": "shop.strict", "input_schema": {"type": "object", "required": ["id"]}}),
        json!({"name": "payroll", "cold_start": "5s"}),
    ];
    contracts.iter_mut().for_each(|contract| contract["side_effects"] = json!([]));
    let mesh = Mesh::start(&contracts).await;
    let prometheus = mesh.prometheus("shop.*").await;
    eventually("the skills are served", async || mesh.call("payroll").await.then_some(())).await;

    write(mesh.folder.path(), "next.jsonl", r#"{"name": "shop.good", "version": "2.0.0", "side_effects": []}"#);
    let mut next = mesh.command(&["worker", "next.jsonl", "--listen", "127.0.0.1:0", "--config", "mesh/worker.toml"]);
    next.env("SKILLWAY_REGISTRY", &mesh.servers[0].grpc);
    let _canary = Server::start(next).await;

    let dashboard: Value = serde_json::from_str(&deployed("grafana/dashboard.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries =
        targets.map(|it| it["expr"].as_str().unwrap().replace("$skill", ".*").replace("$__rate_interval", "1m"));
    let alert = r#"ALERTS{alertname="SkillwayAssertionFailures", alertstate="firing", skill="shop.wrong"}"#;
    for query in queries.chain([alert.to_owned()]) {
        eventually(&format!("{query} gives something"), async || {
            if prometheus.query(&query).await.is_some_and(|series| !series.is_empty()) {
                return Some(());
            }
            for skill in ["shop.good", "shop.odd", "shop.wrong", "shop.strict"] {
                mesh.call(skill).await;
            }
            None
        })
        .await;
    }
    assert_eq!(prometheus.query(r#"ALERTS{skill!="shop.wrong"}"#).await.unwrap(), [] as [Value; 0]);
    assert_eq!(
        prometheus.query(r#"{skill="payroll"}"#).await.unwrap(),
        [] as [Value; 0],
        "its token covers only shop.*"
    );
}

#[tokio::test]
async fn each_alert_fires_when_it_should_and_only_then() {
    let mut promtool = Command::new(tool("promtool"));
    promtool.args(["test", "rules", "tests/process/telemetry/alerts.yaml"]).current_dir(repository());
    run(promtool, "").await.ok();
}

#[tokio::test]
async fn the_compose_overlay_points_the_routers_at_the_collector_and_mounts_files_that_exist() {
    let mut config = Command::new(tool("docker-compose"));
    config.args(["-f", "deploy/compose.yaml", "-f", "deploy/observability/compose.yaml", "config", "--format", "json"]);
    config.current_dir(repository()).envs(["OWNER", "GRAFANA_PASSWORD"].map(|name| (name, "1")));
    let project: Value = serde_json::from_str(&run(config, "").await.ok().stdout).unwrap();
    let services = &project["services"];
    for router in ["router-0", "router-1"] {
        assert_eq!(services[router]["environment"]["SKILLWAY_OTLP"], "http://collector:4317");
    }
    let volumes = ["collector", "prometheus", "grafana"].map(|name| services[name]["volumes"].as_array().unwrap());
    for mount in volumes.into_iter().flatten().filter(|mount| mount["type"] == "bind") {
        assert!(Path::new(mount["source"].as_str().unwrap()).is_file(), "{mount}");
    }
}
