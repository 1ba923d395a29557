use skillway_sdk::{Client, RunningWorker, Skill, Worker};

use super::{Etcd, Server, eventually, free_port, has_worker, skillway, status, worker_options};

/// Separate registries and routers on a real etcd. Each keeps its port when it is restarted.
pub struct Cluster {
    pub routers: Vec<Server>,
    pub registries: Vec<Server>,
    pub etcd: Etcd,
}

impl Cluster {
    /// One etcd member and one registry.
    pub async fn with_routers(routers: usize, router_arguments: &[&str]) -> Self {
        let mut cluster = Self::on(Etcd::start(1).await);
        cluster.add_registry(&[]).await;
        for _ in 0..routers {
            cluster.add_router(router_arguments).await;
        }
        cluster
    }

    pub fn on(etcd: Etcd) -> Self {
        Self { routers: Vec::new(), registries: Vec::new(), etcd }
    }

    pub async fn add_registry(&mut self, arguments: &[&str]) {
        let mut command = skillway(["registry", "--listen", &format!("127.0.0.1:{}", free_port())]);
        command.env("SKILLWAY_ETCD", self.etcd.urls()).env("SKILLWAY_LEASE_TTL", "3s").args(arguments);
        self.registries.push(Server::start(command).await);
    }

    pub async fn add_router(&mut self, arguments: &[&str]) {
        let mut command = skillway(["router", "--listen", &format!("127.0.0.1:{}", free_port())]);
        command.env("SKILLWAY_REGISTRY", self.registry_urls()).args(arguments);
        self.routers.push(Server::start(command).await);
    }

    pub fn registry_urls(&self) -> String {
        urls(&self.registries)
    }

    pub fn router_urls(&self) -> String {
        urls(&self.routers)
    }

    /// Serves `skills` from this process, and waits until every router has the worker.
    pub async fn serve(&self, skills: impl IntoIterator<Item = Skill>) -> RunningWorker {
        let worker = Worker::new().skills(skills).start(worker_options(&self.registry_urls())).await.unwrap();
        for router in &self.routers {
            has_worker(&router.client(), worker.url()).await;
        }
        worker
    }

    /// Waits until every router follows a registry and shares limits with the one that leads.
    pub async fn settled(&self) {
        for router in &self.routers {
            Self::in_step(&router.client()).await;
        }
    }

    /// The same for the one router that an operator's client is connected to.
    pub async fn in_step(operator: &Client) {
        let in_step = async || {
            let status = status(operator).await.ok()?;
            (status.registry_problem.is_empty() && status.limits_problem.is_empty()).then_some(())
        };
        eventually("the router is in step with the control plane", in_step).await;
    }
}

fn urls(servers: &[Server]) -> String {
    servers.iter().map(|server| server.grpc.as_str()).collect::<Vec<_>>().join(",")
}
