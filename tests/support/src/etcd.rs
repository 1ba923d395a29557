use std::{path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Process, eventually, free_port, tool};

/// A real etcd cluster on loopback.
pub struct Etcd {
    /// The members.
    pub members: Vec<EtcdMember>,
    /// What `etcdctl` needs beyond the endpoints, such as certificates.
    pub client_arguments: Vec<String>,
    _data: TempDir,
}

/// One etcd process.
pub struct EtcdMember {
    /// The process.
    pub process: Process,
    /// Where clients reach it.
    pub url: String,
    data: PathBuf,
    /// The flags that place it in its cluster, which a restore needs too.
    identity: Vec<String>,
}

impl Etcd {
    /// Starts `size` members and waits until all answer.
    pub async fn start(size: usize) -> Self {
        Self::start_with(size, "http", &[], &[]).await
    }

    /// The same with a scheme and more flags for the members, and for `etcdctl`.
    pub async fn start_with(
        size: usize,
        scheme: &str,
        server_arguments: &[String],
        client_arguments: &[String],
    ) -> Self {
        let data = tempfile::tempdir().expect("a temporary folder");
        let peers: Vec<String> = (0..size).map(|_| format!("http://127.0.0.1:{}", free_port())).collect();
        let cluster: Vec<String> = peers.iter().enumerate().map(|(index, peer)| format!("m{index}={peer}")).collect();
        let members = peers.iter().enumerate().map(|(index, peer)| {
            let (url, folder) = (format!("{scheme}://127.0.0.1:{}", free_port()), data.path().join(index.to_string()));
            let identity = vec![
                format!("--name=m{index}"),
                format!("--data-dir={}", folder.display()),
                format!("--initial-advertise-peer-urls={peer}"),
                format!("--initial-cluster={}", cluster.join(",")),
            ];
            let mut command = Command::new(tool("etcd"));
            command.args(&identity).args(server_arguments).args(["--listen-peer-urls", peer]);
            command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
            EtcdMember { process: Process::spawn(command), url, data: folder, identity }
        });
        let etcd = Self { members: members.collect(), client_arguments: client_arguments.to_vec(), _data: data };
        etcd.healthy().await;
        etcd
    }

    /// The members' URLs, separated by commas.
    pub fn urls(&self) -> String {
        self.members.iter().map(|member| member.url.as_str()).collect::<Vec<_>>().join(",")
    }

    /// Waits until every member answers.
    pub async fn healthy(&self) {
        eventually("etcd listens", async || {
            let listens = |member: &EtcdMember| {
                member.url.split_once("://").is_some_and(|(_, socket)| std::net::TcpStream::connect(socket).is_ok())
            };
            self.members.iter().all(listens).then_some(())
        })
        .await;
        eventually("etcd is healthy", async || self.try_control(&["endpoint", "health"]).await.ok()).await;
    }

    /// Runs `etcdctl`, and returns what it printed, or its error.
    pub async fn try_control(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = tokio::process::Command::new(tool("etcdctl"));
        command
            .env("ETCDCTL_API", "3")
            // After an election a member can hold reads for seven seconds, and the default is five.
            .arg("--command-timeout=20s")
            .args(&self.client_arguments)
            .arg(format!("--endpoints={}", self.urls()))
            .args(arguments);
        let output = command.output().await.expect("etcdctl is installed beside etcd");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Runs `etcdctl`, which must succeed.
    pub async fn control(&self, arguments: &[&str]) -> String {
        self.try_control(arguments).await.unwrap_or_else(|error| panic!("etcdctl {arguments:?}: {error}"))
    }

    /// The index of the member that leads.
    pub async fn leader(&self) -> usize {
        eventually("etcd has a leader", async || {
            let members = self.try_control(&["endpoint", "status", "-w", "json"]).await.ok()?;
            let members: Vec<Value> = serde_json::from_str(&members).expect("JSON");
            let leads = |member: &&Value| member["Status"]["leader"] == member["Status"]["header"]["member_id"];
            let leader = members.iter().find(leads)?;
            self.members.iter().position(|member| leader["Endpoint"] == member.url)
        })
        .await
    }

    /// What etcd says of the keys under `prefix`: the `header` and, if there are any, the `kvs`.
    pub async fn keys(&self, prefix: &str) -> Value {
        serde_json::from_str(&self.control(&["get", "--prefix", prefix, "-w", "json"]).await).expect("JSON")
    }

    /// Kills every member, and brings the cluster back from a snapshot file.
    pub async fn restore(&mut self, snapshot: &str) {
        self.members.iter_mut().for_each(|member| member.process.kill());
        // etcd 3.6 moved the command to etcdutl, which 3.4 does not have.
        let restorer = if Command::new(tool("etcdutl")).output().is_ok() { "etcdutl" } else { "etcdctl" };
        for member in &mut self.members {
            std::fs::remove_dir_all(&member.data).expect("the member's data");
            let restored =
                Command::new(tool(restorer)).args(["snapshot", "restore", snapshot]).args(&member.identity).output();
            assert!(restored.as_ref().is_ok_and(|output| output.status.success()), "{restored:?}");
            member.process.restart();
        }
        self.healthy().await;
    }
}
