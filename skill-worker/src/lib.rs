//! The ready-made worker: serves skill folders, MCP servers and mocks.
#![allow(dead_code)]

mod bundled;
mod mock;
mod options;
mod paths;
mod schema;

pub use bundled::bundled;
pub use options::{ByPattern, Grant, Options};
use skillway_sdk::{RunningWorker, Skill, Worker, WorkerOptions};

/// A worker that is serving.
pub struct SkillWorker(RunningWorker);

/// Serves the skills at `options.paths` along with `extra`, and returns once they are registered.
pub async fn start(options: Options, worker: WorkerOptions, mut extra: Vec<Skill>) -> anyhow::Result<SkillWorker> {
    for path in &options.paths {
        for contract in skillway_contract::manifest::read_catalogue(path.as_ref())? {
            extra.push(mock::skill(contract?));
        }
    }
    Ok(SkillWorker(Worker::new().skills(extra).start(worker).await?))
}

impl SkillWorker {
    /// Where the worker listens.
    pub fn url(&self) -> &str {
        self.0.url()
    }

    /// Leaves the mesh, lets the running calls finish, and stops.
    pub async fn stop(self) -> anyhow::Result<()> {
        Ok(self.0.stop().await?)
    }
}
