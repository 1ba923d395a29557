//! Starts the worker, and keeps what it has registered in step with the disk and the MCP servers.

mod offer;
mod watch;

use std::{sync::Arc, time::Duration};

use anyhow::bail;
use offer::Offer;
use skillway_sdk::{Refusal, RunningWorker, Skill, Worker, WorkerOptions};
use tokio::time::{Instant, timeout_at};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use watch::Changes;

use crate::{
    Options,
    load::{Library, Scan},
    mcp::Servers,
    run::Machine,
};

/// How long a start waits for MCP servers. The tools of a slower one are served when it answers.
const MCP_START_WAIT: Duration = Duration::from_secs(3);
/// How many new skills have their Python parsed before they are served, at about 15 ms each.
const PARSES_ON_RELOAD: usize = 16;

/// A worker that is serving. Dropping it stops it without a drain.
pub struct SkillWorker {
    url: String,
    stop: CancellationToken,
    following: AbortOnDropHandle<anyhow::Result<()>>,
}

/// Serves the skills at `options.paths` along with `extra`, and returns once they are registered.
///
/// A broken skill is logged and skipped. A PATH that is missing, or has only mistakes, is an error.
pub async fn start(options: Options, worker: WorkerOptions, extra: Vec<Skill>) -> anyhow::Result<SkillWorker> {
    let (library, scan, machine) = open(options).await?;
    let changes = Changes::watch(library.paths(), machine.sandbox.workspace.clone());
    let mut servers = Servers::default();
    let mut offer = Offer::new(machine.clone(), extra);
    take_in(scan, &mut offer, &mut servers);
    let mut silent = servers.silent();
    let skills = offer.skills(servers.tools());
    let offered = skills.len();
    let worker = Worker::new().skills(skills).start(WorkerOptions { skip_refused: true, ..worker }).await?;
    if let Some(refusal) = worker.refusals().first().filter(|_| worker.refusals().len() == offered) {
        let error = anyhow::anyhow!("the registry refused {}: {}", refusal.skill, refusal.error.message);
        worker.stop().await?;
        return Err(error);
    }
    report(worker.refusals());

    let mut serving = Serving { worker, offer, servers, machine };
    let deadline = Instant::now() + MCP_START_WAIT;
    while !silent.is_empty() && timeout_at(deadline, serving.servers.changed()).await.is_ok() {
        silent = serving.servers.silent();
        serving.publish().await;
    }
    for server in silent {
        tracing::warn!("the MCP server {server} has not answered yet; its tools are served when it does");
    }

    let (url, stop) = (serving.worker.url().to_owned(), CancellationToken::new());
    let following = AbortOnDropHandle::new(tokio::spawn(serving.run(library, changes, stop.clone())));
    Ok(SkillWorker { url, stop, following })
}

/// The skills of the folders and catalogues at `options.paths`, for a program that serves or calls them itself. They
/// are not reloaded, and no MCP server is started.
pub async fn load(options: Options) -> anyhow::Result<Vec<Skill>> {
    let (_, scan, machine) = open(options).await?;
    let mut offer = Offer::new(machine, Vec::new());
    offer.on_disk = scan.definitions;
    Ok(offer.skills(Vec::new()))
}

async fn open(options: Options) -> anyhow::Result<(Library, Scan, Arc<Machine>)> {
    let read = move || {
        let mut library = Library::open(&options)?;
        let scan = library.scan(0);
        if let Some(error) = scan.fatal.first() {
            bail!("{error}");
        }
        let machine = Machine::new(options, library.paths())?;
        Ok((library, scan, machine))
    };
    tokio::task::spawn_blocking(read).await?
}

impl SkillWorker {
    /// Where the worker listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Leaves the mesh, lets the running calls finish, and ends every process that it started.
    pub async fn stop(self) -> anyhow::Result<()> {
        self.stop.cancel();
        self.following.await?
    }
}

struct Serving {
    worker: RunningWorker,
    offer: Offer,
    servers: Servers,
    machine: Arc<Machine>,
}

impl Serving {
    async fn run(mut self, library: Library, changes: Changes, stop: CancellationToken) -> anyhow::Result<()> {
        let followed = stop.run_until_cancelled(self.follow(library, changes)).await;
        let stopped = self.worker.stop().await;
        drop(self.offer);
        self.servers.stop().await;
        self.machine.stop();
        followed.unwrap_or(Ok(())).and(stopped.map_err(Into::into))
    }

    async fn follow(&mut self, mut library: Library, changes: Changes) -> anyhow::Result<()> {
        let mut _preparing = AbortOnDropHandle::new(tokio::spawn(self.offer.prepare()));
        loop {
            tokio::select! {
                () = self.servers.changed() => {}
                () = changes.settled() => {
                    let scan;
                    (scan, library) = tokio::task::spawn_blocking(move || (library.scan(PARSES_ON_RELOAD), library)).await?;
                    take_in(scan, &mut self.offer, &mut self.servers);
                    _preparing = AbortOnDropHandle::new(tokio::spawn(self.offer.prepare()));
                }
            }
            self.publish().await;
        }
    }

    async fn publish(&mut self) {
        let skills = self.offer.skills(self.servers.tools());
        if !self.offer.has_changed() {
            return;
        }
        let count = skills.len();
        match self.worker.replace_skills(skills).await {
            Ok(refusals) => {
                report(&refusals);
                tracing::info!("the skills have changed; there are {count}");
            }
            Err(error) => tracing::error!("cannot register the changed skills, so the old ones stay: {error}"),
        }
    }
}

fn take_in(scan: Scan, offer: &mut Offer, servers: &mut Servers) {
    for error in &scan.errors {
        tracing::error!("{error}");
    }
    for warning in &scan.warnings {
        tracing::warn!("{warning}");
    }
    offer.on_disk = scan.definitions;
    servers.run_only(scan.servers);
}

fn report(refusals: &[Refusal]) {
    for Refusal { skill, error } in refusals {
        tracing::error!("the registry refused {skill}: {}", error.message);
    }
}
