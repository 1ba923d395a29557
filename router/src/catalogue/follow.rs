//! Following a registry, and carrying on without one.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use skillway_proto::{MeshError, Reason, v1};
use skillway_transport::backoff;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
};

use super::builder::Builder;
use crate::{coordinator, mesh::Mesh, workers::Worker};

/// A registry sends a sign of life every second, and the first message once it has written the router's lease.
const SILENCE: Duration = Duration::from_secs(4);
const FIRST_MESSAGE_PATIENCE: Duration = Duration::from_secs(8);

/// A worker that answers is kept past its lease until it has had this many seconds in which it could have registered.
const CHANCES_TO_REGISTER: u32 = 30;

/// A message, and whether it is the first of a new watch.
type Update = (v1::WatchCatalogueResponse, bool);

/// Keeps the catalogue up to date for good. While no registry answers, the last one stays.
pub(crate) async fn follow(mesh: Arc<Mesh>, address: String) {
    let (updates, inbox) = mpsc::channel(1);
    let follower = Follower {
        builder: Builder::new(mesh.clone()),
        mesh: mesh.clone(),
        listed: None,
        probes: JoinSet::new(),
        lapsed: HashMap::new(),
    };
    tokio::join!(keep_watching(&mesh, address, updates), follower.run(inbox));
}

async fn keep_watching(mesh: &Mesh, address: String, updates: mpsc::Sender<Update>) {
    let request = v1::WatchCatalogueRequest { router_id: mesh.router_id.clone(), address };
    let mut failures = 0;
    loop {
        let error = watch(mesh, &request, &updates).await;
        let was_following = mesh.catalogue.problem.lock().replace(error.message.clone()).is_none();
        failures = if was_following { 0 } else { failures + 1 };
        if failures % 30 == 2 {
            tracing::warn!("cannot follow a registry; keeping the last catalogue: {error}");
        }
        tokio::time::sleep(backoff(Duration::from_millis(10), Duration::from_secs(1), failures)).await;
    }
}

async fn watch(mesh: &Mesh, request: &v1::WatchCatalogueRequest, updates: &mpsc::Sender<Update>) -> MeshError {
    let registries = &mesh.coordinator.registries;
    let connection = match registries.connection().await {
        Ok(connection) => connection,
        Err(error) => return error,
    };
    let lost =
        |cause: &str| MeshError::new(Reason::Unavailable, format!("the registry at {} {cause}", connection.socket()));
    let read = async {
        let mut client = coordinator::client(connection.clone());
        let opened = tokio::time::timeout(SILENCE, client.watch_catalogue(request.clone())).await;
        let mut messages = opened.map_err(|_| lost("is silent"))??.into_inner();
        let (mut first, mut without_store) = (true, 0);
        // Another registry may still have the store.
        while without_store < 3 {
            let next =
                tokio::time::timeout(if first { FIRST_MESSAGE_PATIENCE } else { SILENCE }, messages.message()).await;
            let message = next.map_err(|_| lost("is silent"))??.ok_or_else(|| lost("ended the watch"))?;
            without_store = if message.store_reachable { 0 } else { without_store + 1 };
            *mesh.catalogue.problem.lock() =
                (!message.store_reachable).then(|| lost("has lost its store").message.clone());
            let _ = updates.send((message, std::mem::take(&mut first))).await;
        }
        Ok(lost("has lost its store"))
    };
    let error = read.await.unwrap_or_else(|error: MeshError| error);
    registries.abandon(&connection);
    error
}

struct Follower {
    mesh: Arc<Mesh>,
    builder: Builder,
    /// While a new watch sends the whole catalogue: the forms, workers and (after an `@`) rollouts that it has named.
    listed: Option<HashSet<String>>,
    probes: JoinSet<String>,
    lapsed: HashMap<String, AbortHandle>,
}

impl Follower {
    async fn run(mut self, mut inbox: mpsc::Receiver<Update>) {
        loop {
            tokio::select! {
                Some((message, first)) = inbox.recv() => self.apply(message, first),
                Some(probe) = self.probes.join_next_with_id() => {
                    if let Ok((task, id)) = probe && self.lapsed.get(&id).is_some_and(|current| current.id() == task) {
                        self.lapsed.remove(&id);
                        self.builder.remove_worker(&id);
                        if self.listed.is_none() {
                            self.builder.publish();
                        }
                    }
                }
                else => return,
            }
        }
    }

    fn apply(&mut self, mut message: v1::WatchCatalogueResponse, first: bool) {
        if first {
            self.listed = Some(HashSet::new());
        }
        if let Some(listed) = &mut self.listed {
            listed.extend(message.rollouts.iter().map(|rollout| format!("@{}", rollout.skill)));
            listed.extend(
                message
                    .forms
                    .iter()
                    .map(|form| form.id.clone())
                    .chain(message.workers.iter().map(|worker| worker.id.clone())),
            );
        }
        if let Some(listed) = self.listed.take_if(|_| message.synced) {
            let deleted = self.builder.rollouts().filter(|skill| !listed.contains(&format!("@{skill}")));
            message.rollouts.extend(deleted.map(|skill| v1::Rollout { skill: skill.clone(), ..Default::default() }));
            message.removed_forms.extend(self.builder.form_ids().filter(|id| !listed.contains(*id)).cloned());
            message.lapsed_workers.extend(self.builder.workers().keys().filter(|id| !listed.contains(*id)).cloned());
        }
        message.forms.into_iter().for_each(|form| self.builder.put_form(form));
        message.rollouts.into_iter().for_each(|rollout| self.builder.put_rollout(rollout));
        for record in message.workers {
            if let Some(probe) = self.lapsed.remove(&record.id) {
                probe.abort();
                self.builder.workers()[&record.id].lease_lapsed.store(false, Ordering::Relaxed);
            }
            self.builder.put_worker(record);
        }
        message.removed_forms.iter().for_each(|id| self.builder.remove_form(id));
        for id in message.lapsed_workers {
            if let Some(worker) = self.builder.workers().get(&id).filter(|_| !self.lapsed.contains_key(&id)) {
                worker.lease_lapsed.store(true, Ordering::Relaxed);
                let probe = self.probes.spawn(until_gone(self.mesh.clone(), worker.clone()));
                self.lapsed.insert(id, probe);
            }
        }
        if message.synced {
            self.mesh.catalogue.routers.store(message.routers.max(1), Ordering::Relaxed);
            self.builder.publish();
        }
    }
}

/// A lease also lapses when the control plane is away, so the worker itself is asked whether it is there.
async fn until_gone(mesh: Arc<Mesh>, worker: Arc<Worker>) -> String {
    let mut chances = CHANCES_TO_REGISTER;
    while chances > 0 && (worker.probe().await.is_ok() || worker.probe().await.is_ok()) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        chances = if mesh.catalogue.problem().is_none() { chances - 1 } else { CHANCES_TO_REGISTER };
    }
    worker.id.clone()
}
