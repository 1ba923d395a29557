//! The catalogue: an immutable snapshot, replaced on every change, that shares what the change leaves alone.

mod builder;
mod follow;
mod form;

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use arc_swap::ArcSwapOption;
pub(crate) use follow::follow;
pub(crate) use form::{Form, Prepared};
use imbl::OrdMap;
use parking_lot::Mutex;
use skillway_proto::{MeshError, Reason};
use tokio::sync::watch;

use crate::{
    caller::Caller,
    workers::{Slot, Worker},
};

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) skills: OrdMap<Arc<str>, Arc<Skill>>,
    pub(crate) workers: OrdMap<String, Arc<Worker>>,
    /// The skills that scale to zero.
    pub(crate) cold_starting: OrdMap<Arc<str>, Arc<Skill>>,
}

/// The form of a skill that serves, and the workers that have its fingerprint.
pub(crate) struct Skill {
    pub(crate) form: Arc<Form>,
    pub(crate) slots: Vec<Arc<Slot>>,
}

impl Skill {
    /// Whether it is listed and selected. One that has lost its workers is still known, so that a call is told so.
    pub(crate) fn is_offered(&self) -> bool {
        !self.slots.is_empty() || self.form.contract.cold_start.is_some()
    }
}

/// By identity, which lets a comparison of two snapshots skip what they share.
impl PartialEq for Skill {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub(crate) struct Catalogue {
    current: ArcSwapOption<Snapshot>,
    changed: watch::Sender<()>,
    /// Why the catalogue may be out of date.
    problem: Mutex<Option<String>>,
    routers: AtomicU32,
}

impl Default for Catalogue {
    fn default() -> Self {
        let problem = Mutex::new(Some("no registry has answered yet".to_owned()));
        Self { current: ArcSwapOption::empty(), changed: watch::Sender::new(()), problem, routers: AtomicU32::new(1) }
    }
}

fn not_ready() -> MeshError {
    MeshError::new(Reason::Unavailable, "the router has no catalogue yet; it is waiting for a registry")
}

impl Catalogue {
    pub(crate) fn snapshot(&self) -> Result<Arc<Snapshot>, MeshError> {
        self.current.load_full().ok_or_else(not_ready)
    }

    /// The skill as it stands now. One that the caller may not call is no different from one that does not exist.
    pub(crate) fn find(&self, name: &str, caller: &Caller) -> Result<Arc<Skill>, MeshError> {
        let current = self.current.load();
        let skill = current
            .as_ref()
            .ok_or_else(not_ready)?
            .skills
            .get(name)
            .filter(|skill| caller.may_call(&skill.form.contract));
        skill.cloned().ok_or_else(|| unknown_skill(name))
    }

    /// The skill's successor, if it has been replaced.
    pub(crate) fn newer(&self, skill: &Arc<Skill>) -> Option<Arc<Skill>> {
        self.current
            .load()
            .as_ref()?
            .skills
            .get(skill.form.contract.name.as_str())
            .filter(|now| !Arc::ptr_eq(now, skill))
            .cloned()
    }

    /// Waits for a snapshot that fits.
    pub(crate) async fn wait_for(&self, fits: impl Fn(&Arc<Snapshot>) -> bool) -> Arc<Snapshot> {
        let mut changed = self.changed.subscribe();
        loop {
            if let Some(snapshot) = self.current.load_full().filter(&fits) {
                return snapshot;
            }
            let _ = changed.changed().await;
        }
    }

    pub(crate) fn problem(&self) -> Option<String> {
        self.problem.lock().clone()
    }

    /// How many routers the mesh had when this one last heard.
    pub(crate) fn routers(&self) -> u32 {
        self.routers.load(Ordering::Relaxed)
    }

    fn publish(&self, snapshot: Snapshot) {
        self.current.store(Some(Arc::new(snapshot)));
        self.changed.send_replace(());
    }
}

pub(crate) fn unknown_skill(name: &str) -> MeshError {
    let name: String = name.chars().take(128).collect();
    MeshError::new(Reason::UnknownSkill, format!("there is no skill named {name:?} that you may call"))
}
