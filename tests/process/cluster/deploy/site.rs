//! Runs containers and units as local processes. Each has its own address in 127.0.0.0/8, and bubblewrap gives it its
//! own mounts and host names, so paths, ports, DNS names and certificates are used as they are written.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::*;

/// Stands for a container's own address.
pub const OWN_ADDRESS: &str = "0.0.0.0";

#[derive(Clone, Default)]
pub struct Container {
    pub host: String,
    /// The other names that resolve to it.
    pub aliases: Vec<String>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub mounts: Vec<(PathBuf, String)>,
    /// The only folders that it may write in.
    pub scratch: Vec<String>,
    /// A command, or else one URL, that succeeds when it is ready.
    pub probe: Vec<String>,
}

pub struct Site {
    folder: TempDir,
    subnet: String,
}

impl Site {
    /// With one skill, and with the secrets for these names.
    pub async fn new(hosts: &str, etcd_hosts: &str) -> Self {
        let subnet = format!("127.{}.{}", fastrand::u8(1..255), fastrand::u8(..));
        let site = Self { folder: tempfile::tempdir().unwrap(), subnet };
        write_skill(site.folder.path());
        write(site.folder.path(), "etc/nsswitch.conf", "hosts: files\n");
        write(site.folder.path(), "etc/host.conf", "multi on\n");
        let mut make = Command::new(repository().join("deploy/make-secrets"));
        make.arg(site.path("secrets")).args([hosts, etcd_hosts]).env("SKILLWAY", env!("CARGO_BIN_EXE_skillway"));
        run(make, "").await.ok();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn address(&self, containers: &[Container], host: &str) -> String {
        format!("{}.{}", self.subnet, 1 + containers.iter().position(|other| other.host == host).unwrap_or(200))
    }

    fn command(&self, containers: &[Container], container: &Container, words: &[String]) -> Command {
        let localized = |text: &String| text.replace(OWN_ADDRESS, &self.address(containers, &container.host));
        let mut command = Command::new("bwrap");
        command.args(["--die-with-parent", "--unshare-uts", "--unshare-pid", "--hostname", &container.host]);
        for system in ["/usr", "/bin", "/lib", "/lib64"] {
            command.args(["--ro-bind-try", system, system]);
        }
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/usr/local/bin"]);
        let programs = [(env!("CARGO_BIN_EXE_skillway").into(), "skillway"), (tool("etcd"), "etcd")];
        let programs = programs.map(|(file, name)| (file, format!("/usr/local/bin/{name}")));
        let names =
            ["hosts", "nsswitch.conf", "host.conf"].map(|name| (self.path("etc").join(name), format!("/etc/{name}")));
        for (source, target) in programs.iter().chain(&names).chain(&container.mounts) {
            command.arg("--ro-bind").arg(source).arg(target);
        }
        for target in &container.scratch {
            let source = self.path(&format!("hosts/{}{target}", container.host));
            fs::create_dir_all(&source).unwrap();
            command.arg("--bind").arg(source).arg(target);
        }
        let home = container.env.iter().find(|(name, home)| name == "HOME" && container.scratch.contains(home));
        command.args(["--remount-ro", "/", "--chdir", home.map_or("/", |(_, home)| home), "--clearenv"]);
        for (name, value) in &container.env {
            command.args(["--setenv", name, &localized(value)]);
        }
        command.args(["--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin", "--setenv", "SKILLWAY_MODEL", "none"]);
        command.args(words.iter().map(localized));
        command
    }

    async fn is_ready(&self, containers: &[Container], container: &Container) -> bool {
        match &container.probe[..] {
            [] => true,
            [url] => {
                // As the kubelet does.
                let client =
                    reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
                let reply = client.get(url.replace(OWN_ADDRESS, &self.address(containers, &container.host))).send();
                reply.await.is_ok_and(|reply| reply.status().is_success())
            }
            words => run(self.command(containers, container, words), "").await.code == 0,
        }
    }

    /// Starts the containers, has the doctor check them, and makes calls while each router and registry is lost in turn.
    pub async fn prove(&self, containers: &[Container], routers: &str) {
        let line =
            |it: &Container| format!("{} {} {}\n", self.address(containers, &it.host), it.host, it.aliases.join(" "));
        let mut lines: Vec<String> = containers.iter().map(line).collect();
        lines.dedup();
        write(self.folder.path(), "etc/hosts", lines.concat());
        let mut processes: Vec<Process> =
            containers.iter().map(|it| Process::spawn(self.command(containers, it, &it.command))).collect();
        for container in containers {
            let ready = async || self.is_ready(containers, container).await.then_some(());
            eventually(&format!("{} is ready", container.host), ready).await;
        }

        let mounts = vec![(self.path("secrets/clients"), "/clients".to_owned())];
        let operator = Container { host: "operator".into(), mounts, ..Default::default() };
        let operate = async |arguments: &str| {
            let line = format!("skillway {arguments} --json --config /clients/operator.toml --router {routers}");
            run(self.command(containers, &operator, &line.split(' ').map(String::from).collect::<Vec<_>>()), "").await
        };
        let running = |role: &'static str| {
            (0..containers.len()).filter(move |at| containers[*at].command.contains(&role.to_owned()))
        };
        let sound =
            async || is_sound(&operate("doctor").await.json(), running("router").count(), running("worker").count());
        eventually("the doctor finds every part, and nothing wrong", sound).await;

        for index in running("registry").chain(running("router")) {
            processes[index].kill();
            let keyed = async || (operate(&format!("call greet --key key-{index}")).await.code == 0).then_some(());
            eventually("a keyed call gets past the lost server", keyed).await;
            processes[index].restart();
        }
    }
}

pub fn write_skill(folder: &Path) {
    write(folder, "skills/greet/SKILL.md", "---\nname: greet\ndescription: How to greet.\n---\nSay hello.\n");
}

pub fn is_sound(report: &Value, routers: usize, workers: usize) -> Option<()> {
    // Shown only if the test fails.
    println!("{report}");
    let findings = report["findings"].as_array().unwrap();
    let whole = findings.iter().filter(|finding| finding["message"] == format!("1 skill on {workers} workers"));
    (routers > 1 && whole.count() == routers && findings.iter().all(|finding| finding["severity"] == "ok"))
        .then_some(())
}
