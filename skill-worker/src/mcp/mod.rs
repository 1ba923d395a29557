//! MCP servers as skills: keeps each server running, and its list of tools current.

mod config;
mod connection;
mod digits;
mod tool;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Context;
pub(crate) use config::{ServerConfig, read as read_config};
use connection::Connection;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
pub(crate) use tool::Tool;

use crate::definition::Definition;

/// Long enough for a launcher such as npx to download the server.
const START_TIME: Duration = Duration::from_secs(60);
const LIST_TIME: Duration = Duration::from_secs(30);
/// The list is read this often even with no notice of a change, which also finds a server that has hung.
const LIST_EVERY: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A session that lasted this long did not end because the server cannot start.
const STEADY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Servers {
    running: Vec<(Arc<Server>, AbortOnDropHandle<()>)>,
    changed: Arc<Notify>,
    stop: CancellationToken,
}

struct Server {
    config: ServerConfig,
    connection: watch::Sender<Option<Arc<Connection>>>,
    /// `None` until the first attempt to start it has ended.
    tools: Mutex<Option<Vec<Arc<Definition>>>>,
    changed: Arc<Notify>,
}

impl Servers {
    /// Starts the servers that are new or changed, and ends the others once their calls have.
    pub(crate) fn run_only(&mut self, configs: Vec<ServerConfig>) {
        self.running.retain(|(server, _)| configs.contains(&server.config));
        for config in configs {
            if self.running.iter().all(|(server, _)| server.config != config) {
                let (connection, changed) = (watch::Sender::new(None), self.changed.clone());
                let server = Arc::new(Server { config, connection, tools: Mutex::default(), changed });
                let task = AbortOnDropHandle::new(tokio::spawn(Supervised(server.clone()).run(self.stop.clone())));
                self.running.push((server, task));
            }
        }
    }

    pub(crate) fn tools(&self) -> Vec<Arc<Definition>> {
        self.running.iter().flat_map(|(server, _)| server.tools.lock().clone().unwrap_or_default()).collect()
    }

    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }

    /// The names of the servers that have neither answered nor failed yet.
    pub(crate) fn silent(&self) -> Vec<String> {
        let silent = self.running.iter().filter(|(server, _)| server.tools.lock().is_none());
        silent.map(|(server, _)| server.config.name.clone()).collect()
    }

    pub(crate) async fn stop(self) {
        self.stop.cancel();
        futures_util::future::join_all(self.running.into_iter().map(|(_, task)| task)).await;
    }
}

/// Lets go of the connection however its task ends, since the server's tools outlive that task.
struct Supervised(Arc<Server>);

impl Drop for Supervised {
    fn drop(&mut self) {
        self.0.connection.send_replace(None);
    }
}

impl Supervised {
    async fn run(self, stop: CancellationToken) {
        stop.run_until_cancelled(self.0.keep_running()).await;
        if let Some(connection) = self.0.connection.send_replace(None).and_then(Arc::into_inner) {
            connection.close().await;
        }
    }
}

impl Server {
    async fn keep_running(&self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let Err(error) = self.session().await;
            let was_serving = self.connection.send_replace(None).is_some();
            // Its tools stay listed through one restart, and their calls wait for it.
            if !was_serving {
                self.publish(Vec::new());
            }
            pause =
                if was_serving && started.elapsed() > STEADY { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            let cause = self.config.without_secrets(&format!("{error:#}"));
            tracing::error!(cause, "the MCP server {} failed, and is tried again in {pause:?}", self.config.name);
            sleep(pause).await;
        }
    }

    async fn session(&self) -> anyhow::Result<Infallible> {
        let opened = timeout(START_TIME, Connection::open(&self.config)).await.context("it does not answer")?;
        let connection = Arc::new(opened?);
        tokio::select! {
            () = connection.ended() => anyhow::bail!("it has stopped"),
            failed = self.follow_tools(&connection) => failed,
        }
    }

    async fn follow_tools(&self, connection: &Arc<Connection>) -> anyhow::Result<Infallible> {
        let mut listed = None;
        loop {
            let tools = timeout(LIST_TIME, connection.list_tools()).await.context("it does not list its tools")??;
            self.connection.send_replace(Some(connection.clone()));
            if listed.as_ref() != Some(&tools) {
                self.publish(
                    tools
                        .iter()
                        .filter_map(|tool| tool::define(&self.config, tool, self.connection.subscribe()))
                        .collect(),
                );
                listed = Some(tools);
            }
            let _ = timeout(LIST_EVERY, connection.tools_changed()).await;
        }
    }

    fn publish(&self, tools: Vec<Arc<Definition>>) {
        *self.tools.lock() = Some(tools);
        self.changed.notify_one();
    }
}
