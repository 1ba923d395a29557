//! The whole mesh in one process. The parts are the same and speak the same gRPC; only the store differs.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf, sync::Arc};

use anyhow::Context;
use clap::{Args, FromArgMatches};
use skillway_contract::Digest;
use skillway_registry::{Registry, store::EmbeddedStore};
use skillway_router::Router;
use skillway_sdk::{Client, ClientOptions, Skill, WorkerOptions};
use skillway_skill_worker::SkillWorker;
use skillway_transport::{Address, Connector, Listener, auth::Authenticator};
use tempfile::TempDir;

use super::{
    options::{Keeping, Routing},
    ports::{DEFAULT_HTTP, DEFAULT_REGISTRY, DEFAULT_ROUTER, beside, bind, closed_to_scripts},
    until_signal,
};
use crate::{
    output::{Output, counted, note},
    skills::SkillArgs,
};

const NAMES_SHOWN: usize = 20;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Skill folders, folders of them, `mcpServers` files, `.jsonl` catalogues, or git libraries as URL@TAG
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    /// Where the router serves gRPC; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_ROUTER)]
    pub listen: String,
    /// Where it serves HTTP [default: 127.0.0.1:7401 with the default --listen, or else a free port]
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,
    /// Where other workers register [default: 127.0.0.1:7410 with the default --listen, or else a free port]
    #[arg(long, value_name = "ADDRESS")]
    registry_listen: Option<String>,
    /// The folder for the store [default: one for the current folder, among the user's data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    pub skills: SkillArgs,
    #[command(flatten)]
    pub routing: Routing,
    #[command(flatten)]
    keeping: Keeping,
}

impl Arguments {
    /// The settings of a mesh that lasts for one command: free ports, these flags, and otherwise the defaults.
    pub fn temporary(flags: &[&str]) -> Self {
        let words = ["dev", "--listen=127.0.0.1:0"].iter().chain(flags);
        let matches = Self::augment_args(clap::Command::new("dev")).get_matches_from(words);
        Self::from_arg_matches(&matches).expect("the flags are valid")
    }
}

/// A running mesh.
pub struct Mesh {
    /// A client of its router.
    pub client: Client,
    /// Its URLs, named `grpc`, `http` and `registry`.
    pub urls: Vec<(&'static str, String)>,
    registry: Registry,
    router: Router,
    worker: Option<SkillWorker>,
    temporary_store: Option<TempDir>,
}

/// Outside the current folder, where a script could write itself an approval.
fn default_data() -> anyhow::Result<PathBuf> {
    let project = Digest::default().field(std::env::current_dir()?.as_os_str().as_encoded_bytes()).short_hex();
    Ok(dirs::data_local_dir()
        .context("there is no folder for the user's data; pass --data")?
        .join("skillway/dev")
        .join(project))
}

async fn loopback(flag: &str, address: &str) -> anyhow::Result<Listener> {
    let listener = bind(flag, address, None).await?;
    listener.check_exposure(
        Some("start `skillway registry` and `skillway router` with its files; `dev` is for one machine"),
        false,
    )?;
    Ok(listener)
}

impl Mesh {
    /// Returns once the skills at the paths, and `extra`, can be called.
    pub async fn start(arguments: Arguments, extra: Vec<Skill>) -> anyhow::Result<Self> {
        let Arguments { paths, listen, http, registry_listen, data, skills, routing, keeping } = arguments;
        let grpc = loopback("--listen", &listen).await?;
        let http = loopback("--http", beside(&listen, http.as_deref(), DEFAULT_HTTP)).await?;
        let registry_port =
            loopback("--registry-listen", beside(&listen, registry_listen.as_deref(), DEFAULT_REGISTRY)).await?;
        let urls = vec![("grpc", grpc.url()), ("http", http.url()), ("registry", registry_port.url())];
        let registries: Vec<Address> = vec![registry_port.url().parse()?];
        let client = Client::new(ClientOptions { routers: vec![grpc.url().parse()?], ..ClientOptions::default() })?;

        let data = data.map_or_else(default_data, Ok)?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&data)
            .with_context(|| format!("cannot make {}", data.display()))?;
        let store = Arc::new(EmbeddedStore::open(&data.join("store.redb"))?);
        let has_skills = !paths.is_empty() || !extra.is_empty();
        let mut skills = skills.options(
            paths,
            &routing.declare,
            crate::settings::config_path().into_iter().chain([data]).chain(routing.run_log.clone()).collect(),
        )?;
        skills.closed_ports = closed_to_scripts([&grpc, &http, &registry_port].map(|port| port.socket().port()));
        let worker_options =
            WorkerOptions { registries: registries.clone(), drain_time: routing.drain_time.0, ..Default::default() };
        let router_options = routing.options(registries, Connector::default(), Connector::default())?;

        let open = Authenticator::new(None)?;
        let registry_options = skillway_registry::Options { allow_changes: true, ..keeping.options() };
        let registry = Registry::start(store, registry_port, open.clone(), registry_options).await;
        let router = Router::start(grpc, http, open, router_options).await?;
        let worker =
            if has_skills { Some(skillway_skill_worker::start(skills, worker_options, extra).await?) } else { None };
        match &worker {
            Some(worker) => router.has_worker(worker.url()).await,
            None => router.ready().await,
        }
        Ok(Self { client, urls, registry, router, worker, temporary_store: None })
    }

    /// Like [`Mesh::start`], but unless `--data` names a place, the store lasts only as long as the mesh.
    pub async fn start_temporary(mut arguments: Arguments, extra: Vec<Skill>) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        arguments.data.get_or_insert_with(|| folder.path().to_owned());
        Ok(Self { temporary_store: Some(folder), ..Self::start(arguments, extra).await? })
    }

    /// The one of its URLs with this name.
    pub fn url(&self, name: &str) -> &str {
        self.urls.iter().find(|(known, _)| *known == name).map_or("", |(_, url)| url)
    }

    /// Lets the running calls finish, and stops.
    pub async fn stop(self) -> anyhow::Result<()> {
        drop(self.client);
        self.router.stop().await;
        if let Some(worker) = self.worker {
            worker.stop().await?;
        }
        self.registry.stop().await;
        drop(self.temporary_store);
        Ok(())
    }

    async fn list_gated_skills(&self) -> anyhow::Result<()> {
        let skills = self.client.list_skills(&[]).await?;
        let gated: Vec<&str> =
            skills.iter().filter(|skill| skill.needs_approval).map(|skill| skill.name.as_str()).collect();
        let (skills, http) = (counted(skills.len(), "skill"), self.url("http"));
        note(format!("Serving {skills}. The console is at {http}, and MCP at {http}/mcp"));
        if !gated.is_empty() {
            let (shown, rest) = gated.split_at(gated.len().min(NAMES_SHOWN));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            note(format!(
                "These need an approval for each call: {}{more}.\n`skillway call` asks for one on a terminal; --allow NAME skips it.",
                shown.join(", ")
            ));
        }
        Ok(())
    }
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let start = async {
        let mesh = Mesh::start(arguments, Vec::new()).await?;
        mesh.list_gated_skills().await?;
        let urls = mesh.urls.clone();
        Ok((mesh, urls))
    };
    match until_signal(output, start).await? {
        Some(mesh) => mesh.stop().await,
        None => Ok(()),
    }
}
