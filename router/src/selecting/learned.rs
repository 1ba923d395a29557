//! This router's copy of the learned examples, which it passes on to selection.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use imbl::OrdMap;
use skillway_proto::{
    MeshError, Reason,
    v1::{self, Example, TaskOutcome},
};
use skillway_selection::Selector;
use skillway_transport::backoff;
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::coordinator::{self, Coordinator};

/// Three of the registry's beats.
const SILENCE: Duration = Duration::from_secs(15);
/// How long after a start selections wait for the examples.
const FIRST_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub(super) struct View {
    pub(super) examples: OrdMap<String, Example>,
    pub(super) revision: i64,
    heard: bool,
}

pub(super) struct Learned {
    view: watch::Receiver<View>,
    started: Instant,
    _task: AbortOnDropHandle<()>,
}

impl Learned {
    pub(super) fn follow(coordinator: Coordinator, selector: Selector) -> Self {
        let (published, view) = watch::channel(View::default());
        let follower =
            Follower { selector, published, view: View::default(), by_skill: HashMap::new(), changed: HashSet::new() };
        Self { view, started: Instant::now(), _task: AbortOnDropHandle::new(tokio::spawn(follower.run(coordinator))) }
    }

    pub(super) async fn until(&self, condition: impl Fn(&View) -> bool) {
        let _ = self.view.clone().wait_for(condition).await;
    }

    /// Waits briefly, and only after a start, for the first full list.
    pub(super) async fn first_heard(&self) {
        let _ = tokio::time::timeout_at(self.started + FIRST_WAIT, self.until(|view| view.heard)).await;
    }

    pub(super) async fn view(&self) -> Result<View, MeshError> {
        self.first_heard().await;
        let view = Some(self.view.borrow().clone()).filter(|view| view.heard);
        view.ok_or_else(|| MeshError::new(Reason::Unavailable, "no registry has sent the learned examples yet"))
    }
}

struct Follower {
    selector: Selector,
    published: watch::Sender<View>,
    view: View,
    by_skill: HashMap<String, BTreeSet<String>>,
    /// The skills whose examples selection has yet to be told.
    changed: HashSet<String>,
}

impl Follower {
    /// While no registry answers, the examples that were last heard stay in effect.
    async fn run(mut self, coordinator: Coordinator) {
        let mut failures = 0;
        loop {
            let began = Instant::now();
            if let Err(error) = self.watch(&coordinator).await {
                tracing::debug!("cannot follow the learned examples: {error}");
            }
            failures = if began.elapsed() > SILENCE { 0 } else { failures + 1 };
            tokio::time::sleep(backoff(Duration::from_millis(10), Duration::from_secs(1), failures)).await;
        }
    }

    async fn watch(&mut self, coordinator: &Coordinator) -> Result<(), MeshError> {
        let silent = |_| MeshError::new(Reason::Unavailable, "the registry is silent");
        let mut registry = coordinator::client(coordinator.registries.connection().await?);
        let opened = tokio::time::timeout(SILENCE, registry.watch_examples(v1::WatchExamplesRequest {})).await;
        let mut messages = opened.map_err(silent)??.into_inner();
        // What the first full list does not name was removed while we were not watching.
        let mut unlisted: HashSet<String> = self.view.examples.keys().cloned().collect();
        while let Some(message) = tokio::time::timeout(SILENCE, messages.message()).await.map_err(silent)?? {
            for example in message.stored {
                unlisted.remove(&example.id);
                self.insert(example);
            }
            message.removed.iter().for_each(|id| self.remove(id));
            if message.synced {
                unlisted.drain().for_each(|id| self.remove(&id));
                self.publish(message.revision);
            }
        }
        Ok(())
    }

    fn insert(&mut self, example: Example) {
        self.remove(&example.id);
        self.changed.insert(example.skill.clone());
        self.by_skill.entry(example.skill.clone()).or_default().insert(example.id.clone());
        self.view.examples.insert(example.id.clone(), example);
    }

    fn remove(&mut self, id: &str) {
        let Some(Example { skill, .. }) = self.view.examples.remove(id) else { return };
        if self.by_skill.get_mut(&skill).is_some_and(|ids| ids.remove(id) && ids.is_empty()) {
            self.by_skill.remove(&skill);
        }
        self.changed.insert(skill);
    }

    fn publish(&mut self, revision: i64) {
        for skill in self.changed.drain() {
            let examples = self.by_skill.get(&skill).into_iter().flatten().filter_map(|id| self.view.examples.get(id));
            let confirmed = examples.filter(|example| example.outcome() != TaskOutcome::NotDone);
            let texts: BTreeSet<&String> = confirmed.map(|example| &example.text).collect();
            self.selector.learn(Some(&*skill).filter(|name| !name.is_empty()), texts.into_iter().cloned().collect());
        }
        (self.view.revision, self.view.heard) = (revision, true);
        self.published.send_replace(self.view.clone());
    }
}
