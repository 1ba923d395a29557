//! The catalogue: an immutable snapshot, replaced on every change, that shares what the change leaves alone.

mod builder;
mod follow;
mod form;
mod providers;
mod skill;

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use arc_swap::ArcSwapOption;
pub(crate) use follow::follow;
pub(crate) use form::{Form, Prepared};
use imbl::{OrdMap, OrdSet};
use parking_lot::Mutex;
use providers::Providers;
pub(crate) use skill::Skill;
use skillway_contract::Level;
pub(crate) use skillway_contract::MAX_DEPENDENCY_DEPTH as MAX_NESTING;
use skillway_proto::{
    MeshError, Reason,
    v1::{Deprecation, Rollout},
};
use tokio::sync::watch;

use crate::{caller::Caller, workers::Worker};

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) skills: OrdMap<Arc<str>, Arc<Skill>>,
    pub(crate) workers: OrdMap<String, Arc<Worker>>,
    /// The skills that scale to zero.
    pub(crate) cold_starting: OrdMap<Arc<str>, Arc<Skill>>,
    pub(crate) rollouts: OrdMap<String, Arc<Rollout>>,
    /// The skills that only the canary group may call.
    pub(crate) unreleased: OrdSet<Arc<str>>,
    pub(crate) providers: Providers,
}

/// What a call to a skill runs, its dependencies included.
pub(crate) struct Reach {
    pub(crate) forms: Vec<Arc<Form>>,
    /// The highest among them.
    pub(crate) level: Level,
    /// Whether all of them are.
    pub(crate) idempotent: bool,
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

    /// A skill's stable version, whoever asks.
    pub(crate) fn get(&self, name: &str) -> Result<Arc<Skill>, MeshError> {
        self.current.load().as_ref().ok_or_else(not_ready)?.skills.get(name).cloned().ok_or_else(|| unknown_skill(name))
    }

    /// A skill's stable version. One that the caller may not call is no different from one that does not exist.
    pub(crate) fn find(&self, name: &str, caller: &Caller) -> Result<Arc<Skill>, MeshError> {
        Some(self.get(name)?).filter(|skill| caller.may_call(&skill.form.contract)).ok_or_else(|| unknown_skill(name))
    }

    /// Whether a message or a contract that is shown to the caller may mention this skill.
    pub(crate) fn may_know(&self, caller: &Caller, skill: &str) -> bool {
        let name = skill.split('@').next().unwrap_or_default();
        self.get(name).map_or(caller.principal.covers(name), |skill| caller.may_call(&skill.form.contract))
    }

    pub(crate) fn deprecation_for(&self, caller: &Caller, skill: &Skill) -> Option<Deprecation> {
        let notice = skill.deprecation()?.clone();
        Some(if self.may_know(caller, &notice.successor) {
            notice
        } else {
            Deprecation { successor: String::new(), ..notice }
        })
    }

    /// What has taken this version's place, if anything has: the same version afresh, or else the stable one.
    pub(crate) fn newer(&self, skill: &Arc<Skill>) -> Option<Arc<Skill>> {
        let stable = self.get(&skill.form.contract.name).ok()?;
        let now = stable.versions().find(|version| version.form.version == skill.form.version).unwrap_or(&stable);
        (!Arc::ptr_eq(now, skill)).then(|| now.clone())
    }

    /// It counts every version of a dependency that a call might get.
    pub(crate) fn reach(&self, skill: &Skill) -> Reach {
        let (mut forms, mut next) = (vec![skill.form.clone()], 0);
        while let Some(form) = forms.get(next).cloned() {
            for wanted in &form.contract.dependencies {
                let stable = self.get(&wanted.name).ok();
                for version in stable
                    .iter()
                    .flat_map(Skill::versions)
                    .filter(|version| version.barred.is_none() && wanted.admits(version.version()))
                {
                    if forms.iter().all(|known| !Arc::ptr_eq(known, &version.form)) {
                        forms.push(version.form.clone());
                    }
                }
            }
            next += 1;
        }
        let level = forms.iter().map(|form| form.contract.level()).max().unwrap_or(Level::Read);
        Reach { level, idempotent: forms.iter().all(|form| form.contract.is_idempotent()), forms }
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
