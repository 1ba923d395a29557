use skillway_sdk::{Client, ClientOptions, RunningWorker, Skill, Worker, WorkerError, WorkerOptions};
use tempfile::TempDir;

use crate::harness::{Cluster, Etcd, Ran, has_worker, run, skillway, worker_options};

/// A cluster whose servers share a credentials file.
pub struct Secured {
    pub cluster: Cluster,
    pub folder: TempDir,
    pub operator: String,
    worker: String,
}

impl Secured {
    pub async fn start(routers: usize, router_arguments: &[&str], registry_arguments: &[&str]) -> Self {
        let (folder, cluster) = (tempfile::tempdir().unwrap(), Cluster::on(Etcd::start(1).await));
        let mut mesh = Self { cluster, folder, operator: String::new(), worker: String::new() };
        mesh.operator = mesh.create("operator", &["--role", "operator,approver", "--skills", "*"]).await;
        mesh.worker = mesh.create("worker", &["--role", "worker", "--skills", "*"]).await;
        let (token, credentials) = (mesh.create("router", &["--role", "router"]).await, mesh.credentials());
        mesh.cluster.add_registry(&[&["--credentials", &credentials], registry_arguments].concat()).await;
        for _ in 0..routers {
            mesh.cluster
                .add_router(&[&["--credentials", &credentials, "--token", &token], router_arguments].concat())
                .await;
        }
        mesh
    }

    pub fn credentials(&self) -> String {
        self.folder.path().join("credentials.toml").to_str().unwrap().to_owned()
    }

    pub async fn token_command(&self, arguments: &[&str]) -> Ran {
        run(skillway([&["token"], arguments, &["--credentials", &self.credentials()]].concat()), "").await.ok()
    }

    async fn create(&self, name: &str, grants: &[&str]) -> String {
        self.token_command(&[&["create", name], grants].concat()).await.stdout.trim().to_owned()
    }

    /// A new token, once every server has loaded it.
    pub async fn token(&self, name: &str, grants: &[&str]) -> String {
        let token = self.create(name, grants).await;
        self.loaded(&token).await;
        token
    }

    /// Waits until no server calls the token unknown.
    pub async fn loaded(&self, token: &str) {
        let methods = [
            (&self.cluster.routers, "/skillway.v1.Admin/GetStatus"),
            (&self.cluster.registries, "/skillway.v1.Registry/Heartbeat"),
        ];
        for (server, method) in
            methods.iter().flat_map(|(servers, method)| servers.iter().map(move |server| (server, method)))
        {
            let known = async || {
                (super::access::code_of(&server.grpc, method, Some(token)).await != tonic::Code::Unauthenticated)
                    .then_some(())
            };
            crate::harness::eventually("the token is loaded", known).await;
        }
    }

    /// A client of router number `router`.
    pub fn client(&self, router: usize, token: &str) -> Client {
        let routers = vec![self.cluster.routers[router].grpc.parse().unwrap()];
        Client::new(ClientOptions { routers, token: Some(token.into()), ..Default::default() }).unwrap()
    }

    /// A client of the first router, for a new caller of every skill.
    pub async fn caller(&self, name: &str, scopes: &str) -> Client {
        self.client(0, &self.token(name, &["--skills", "*", "--scope", scopes]).await)
    }

    pub async fn serve_as(
        &self,
        token: &str,
        skills: impl IntoIterator<Item = Skill>,
    ) -> Result<RunningWorker, WorkerError> {
        let options = WorkerOptions { token: Some(token.into()), ..worker_options(&self.cluster.registry_urls()) };
        let worker = Worker::new().skills(skills).start(options).await?;
        for router in 0..self.cluster.routers.len() {
            has_worker(&self.client(router, &self.operator), worker.url()).await;
        }
        Ok(worker)
    }

    pub async fn serve(&self, skills: impl IntoIterator<Item = Skill>) -> RunningWorker {
        self.serve_as(&self.worker, skills).await.unwrap()
    }
}
