//! The files in `deploy/`, checked by their own tools and then run as local processes.

mod helm;
mod site;

use std::{fs, process::Command};

use serde_json::Value;
use site::{Container, Site};

use crate::harness::*;

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}")).to_owned()
}

fn texts(list: &Value) -> Vec<String> {
    items(list).iter().map(text).collect()
}

/// The `NAME=VALUE` after `prefix` on each line that has one.
fn assignments(file: &str, prefix: &str) -> Vec<(String, String)> {
    let pairs = file.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn image_env() -> Vec<(String, String)> {
    assignments(&read("deploy/Dockerfile"), "ENV ")
}

#[test]
fn the_image_is_not_root_and_holds_the_model_that_a_router_would_download() {
    let (dockerfile, download) = (read("deploy/Dockerfile"), read("selection/src/encoder/download.rs"));
    let pins = |text: &str| -> std::collections::BTreeSet<String> {
        text.split(|c: char| !c.is_ascii_hexdigit()).filter(|word| word.len() >= 40).map(String::from).collect()
    };
    assert_eq!((pins(&dockerfile).len(), pins(&dockerfile)), (3, pins(&download)));
    let (_, model) = image_env().into_iter().find(|(name, _)| name == "SKILLWAY_MODEL").unwrap();
    assert!(dockerfile.contains(&format!("COPY --from=build /model {model}\n")) && dockerfile.contains("\nUSER 10001"));
}

#[tokio::test]
async fn the_compose_file_runs_a_cluster() {
    let site = Site::new("localhost,router,registry", "etcd-0,etcd-1,etcd-2").await;
    let mut config = Command::new(tool("docker-compose"));
    config.args(["-f", "deploy/compose.yaml", "config", "--format", "json"]).current_dir(repository());
    config.env("OWNER", "1000:1000").env("SECRETS", site.path("secrets")).env("SKILLS", site.path("skills"));
    let project: Value = serde_json::from_str(&run(config, "").await.ok().stdout.replace("$$", "$")).unwrap();
    let mut containers = Vec::new();
    for (name, service) in project["services"].as_object().unwrap() {
        let own_env =
            service["environment"].as_object().unwrap().iter().map(|(name, value)| (name.clone(), text(value)));
        let (binds, volumes): (Vec<_>, Vec<_>) = items(&service["volumes"]).iter().partition(|it| it["type"] == "bind");
        let in_memory = texts(&service["tmpfs"]).into_iter().map(|mount| mount.split(':').next().unwrap().to_owned());
        let container = Container {
            host: String::new(),
            aliases: [vec![name.clone()], texts(&service["networks"]["default"]["aliases"])].concat(),
            command: [texts(&service["entrypoint"]), texts(&service["command"])].concat(),
            env: image_env().into_iter().chain(own_env).collect(),
            mounts: binds.iter().map(|bind| (text(&bind["source"]).into(), text(&bind["target"]))).collect(),
            scratch: volumes.iter().map(|volume| text(&volume["target"])).chain(in_memory).collect(),
            probe: texts(&service["healthcheck"]["test"]).into_iter().skip(1).collect(),
        };
        let replicas = 0..service["deploy"]["replicas"].as_u64().unwrap_or(1);
        containers.extend(replicas.map(|n| Container { host: format!("skillway-{name}-{n}"), ..container.clone() }));
    }
    site.prove(&containers, "https://router:7400").await;
}

#[tokio::test]
async fn the_systemd_units_run_a_cluster() {
    let hosts = ["mesh-0", "mesh-1", "mesh-2"];
    let site = Site::new(&hosts.join(","), &hosts.join(",")).await;
    let mut containers = Vec::new();
    for host in hosts {
        for part in ["etcd", "registry", "router", "worker"] {
            let unit =
                read(&format!("deploy/systemd/skillway-{part}.service")).replace("\\\n", " ").replace("%H", host);
            let setting =
                |name: &str| unit.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap();
            let shared = read(&setting("EnvironmentFile").replace("/etc/skillway", "deploy/systemd"));
            let secrets =
                [part, "credentials"].map(|name| (site.path("secrets").join(name), format!("/etc/skillway/{name}")));
            containers.push(Container {
                host: host.to_owned(),
                command: setting("ExecStart").split_whitespace().map(String::from).collect(),
                env: [assignments(&unit, "Environment="), assignments(&shared, "")].concat(),
                mounts: secrets.into_iter().chain([(site.path("skills"), "/srv/skills".to_owned())]).collect(),
                scratch: vec![format!("/var/lib/{}", setting("StateDirectory")), "/tmp".to_owned()],
                ..Default::default()
            });
        }
    }
    site.prove(&containers, &hosts.map(|host| format!("https://{host}:7400")).join(",")).await;
}

/// Stops the script so that it can stop its processes, which a kill would leave running.
struct Script(Process);

impl Drop for Script {
    fn drop(&mut self) {
        self.0.signal(Signal::SIGTERM);
        while self.0.status().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }
}

#[tokio::test]
async fn the_local_cluster_script_runs_a_cluster_and_leaves_no_process() {
    let folder = tempfile::tempdir().unwrap();
    site::write_skill(folder.path());
    let mut command = Command::new(repository().join("deploy/local-cluster"));
    command.args(["my cluster", "skills"]).current_dir(folder.path()).env("SKILLWAY_MODEL", "none");
    command.env("SKILLWAY", env!("CARGO_BIN_EXE_skillway")).env("ETCD", tool("etcd"));
    // Above those of `free_port`, and below the kernel's.
    command.env("FIRST_PORT", fastrand::u16(30_000..32_000).to_string());
    let mut script = Script(Process::spawn(command));
    let exports =
        eventually("the cluster is ready", async || Some(script.0.stdout()).filter(|line| line.ends_with('\n'))).await;
    let operate = async |arguments: &str| {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("{exports}\"$0\" {arguments} --json"), env!("CARGO_BIN_EXE_skillway")]);
        run(shell, "").await
    };
    eventually("the doctor finds nothing wrong", async || site::is_sound(&operate("doctor").await.json(), 2, 2)).await;
    operate("call greet --key first").await.ok();

    assert!(script.0.stop().await.success());
    let log = script.0.stderr();
    let started: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once(": process ")?.1)).collect();
    assert_eq!(started.len(), 9);
    assert!(started.iter().all(|process| !fs::exists(format!("/proc/{process}")).unwrap()));
}
