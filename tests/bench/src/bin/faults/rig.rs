//! The cluster, with a link that can be cut between any two parts.

use std::{collections::HashMap, fs, process::Command};

use futures_util::future::join_all;
use skillway_bench::{Server, client, status};
use skillway_sdk::Call;
use skillway_test_support::{Etcd, Process, Proxy, eventually, free_port};
use tempfile::TempDir;

use crate::{fault::Part, worker::RUNS_FILE};

/// A server, and its links to the part that it depends on.
pub struct Node {
    pub server: Server,
    pub uplinks: Vec<Proxy>,
}

pub struct WorkerNode {
    pub node: Node,
    /// Routers reach the worker through this.
    pub front: Proxy,
    pub folder: TempDir,
}

pub struct Rig {
    pub workers: Vec<WorkerNode>,
    pub routers: Vec<Node>,
    pub registries: Vec<Node>,
    pub etcd: Etcd,
}

/// A new link to each of the servers, and the links' URLs.
async fn links_to(urls: &str) -> (Vec<Proxy>, String) {
    let links = join_all(urls.split(',').map(Proxy::to)).await;
    let urls = links.iter().map(|link| link.url.as_str()).collect::<Vec<_>>().join(",");
    (links, urls)
}

fn urls(nodes: &[Node]) -> String {
    nodes.iter().map(|node| node.server.url.as_str()).collect::<Vec<_>>().join(",")
}

impl Rig {
    pub async fn start() -> anyhow::Result<Self> {
        let etcd = Etcd::start(Part::Etcd.count()).await;
        let mut rig = Self { workers: Vec::new(), routers: Vec::new(), registries: Vec::new(), etcd };
        // With the leader's true address, a router would go around its own links.
        let nowhere = format!("127.0.0.1:{}", free_port());
        for _ in 0..Part::Registry.count() {
            let (uplinks, etcd) = links_to(&rig.etcd.urls()).await;
            let server =
                Server::skillway(&["registry", "--etcd", &etcd, "--lease-ttl=3s", "--advertise", &nowhere]).await;
            rig.registries.push(Node { server, uplinks });
        }
        for _ in 0..Part::Worker.count() {
            let (uplinks, registries) = links_to(&urls(&rig.registries)).await;
            let (listen, folder) = (format!("127.0.0.1:{}", free_port()), tempfile::tempdir()?);
            let front = Proxy::to(&format!("http://{listen}")).await;
            let mut command = Command::new(std::env::current_exe()?);
            command.arg("worker").arg(folder.path()).env_clear().env("SKILLWAY_BUILD_ID", "faults");
            command
                .env("SKILLWAY_REGISTRY", registries)
                .env("SKILLWAY_LISTEN", listen)
                .env("SKILLWAY_ADVERTISE", &front.url);
            rig.workers.push(WorkerNode {
                node: Node { server: Server::start(command).await, uplinks },
                front,
                folder,
            });
        }
        for _ in 0..Part::Router.count() {
            let (uplinks, registries) = links_to(&urls(&rig.registries)).await;
            let server = Server::skillway(&["router", "--registry", &registries, "--model=none", "--cores=2"]).await;
            rig.routers.push(Node { server, uplinks });
        }
        rig.recovered().await;
        Ok(rig)
    }

    pub fn router_urls(&self) -> String {
        urls(&self.routers)
    }

    pub fn node(&mut self, part: Part, index: usize) -> Option<&mut Node> {
        match part {
            Part::Etcd => None,
            Part::Registry => Some(&mut self.registries[index]),
            Part::Router => Some(&mut self.routers[index]),
            Part::Worker => Some(&mut self.workers[index].node),
        }
    }

    pub fn process(&mut self, part: Part, index: usize) -> &mut Process {
        match part {
            Part::Etcd => &mut self.etcd.members[index].process,
            _ => &mut self.node(part, index).expect("not etcd").server.process,
        }
    }

    /// Waits until every router sees the whole mesh, and can store a key. A mesh that never gets there fails the run.
    pub async fn recovered(&self) {
        self.etcd.healthy().await;
        for node in &self.routers {
            let router = client(&node.server.url);
            let whole = async || {
                let seen = status(&router).await.ok()?;
                let registry = seen.registry?;
                let problems = [seen.registry_problem, seen.limits_problem, registry.store_problem];
                let sound = problems.iter().all(String::is_empty)
                    && self.routers.iter().all(|other| registry.routers.contains(&other.server.url))
                    && seen.workers.len() == self.workers.len()
                    && seen.workers.iter().all(|worker| !worker.lease_lapsed);
                sound.then_some(())?;
                router.invoke(Call::json("read", r#"{"id": 0}"#).key(fastrand::u64(..).to_string())).await.ok()
            };
            eventually("the mesh has recovered", whole).await;
        }
    }

    /// How often a handler began for each id.
    pub fn runs(&self) -> anyhow::Result<HashMap<u64, usize>> {
        let mut runs = HashMap::new();
        for worker in &self.workers {
            for line in fs::read_to_string(worker.folder.path().join(RUNS_FILE))?.lines() {
                *runs.entry(line.parse()?).or_default() += 1;
            }
        }
        Ok(runs)
    }
}
