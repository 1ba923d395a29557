//! A skill's versions, and which of them may serve.

use std::sync::{Arc, atomic::Ordering};

use semver::Version;
use skillway_contract::Requirement;
use skillway_proto::{
    MeshError, Reason,
    v1::{Deprecation, Rollout},
};

use super::{Form, Snapshot};
use crate::{caller::Caller, workers::Slot};

/// One version of a skill in the form that serves, and the workers that have its fingerprint.
///
/// A snapshot lists the stable version, which holds the others.
pub(crate) struct Skill {
    pub(crate) form: Arc<Form>,
    pub(crate) slots: Vec<Arc<Slot>>,
    pub(crate) rollout: Option<Arc<Rollout>>,
    pub(crate) barred: Option<Barred>,
    /// The other live versions, highest first.
    pub(crate) others: Vec<Arc<Skill>>,
}

/// Why a version takes no calls.
#[derive(Clone, PartialEq)]
pub(crate) enum Barred {
    Disabled,
    RolledBack,
    Retired { successor: String },
    Lacks(Requirement),
}

/// By identity, which lets a comparison of two snapshots skip what they share.
impl PartialEq for Skill {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Skill {
    /// Picks each version's form and the stable version, from all that is known under one name.
    pub(super) fn of(
        forms: &[Arc<Form>],
        slots: &[Arc<Slot>],
        rollout: Option<&Arc<Rollout>>,
        snapshot: &Snapshot,
    ) -> Option<Self> {
        let version_of = |form: &Arc<Form>| {
            let fits =
                |slot: &&Arc<Slot>| slot.form.fingerprint == form.fingerprint && slot.form.version == form.version;
            let barred = barred(form, rollout.map(|rollout| &**rollout), snapshot);
            Self {
                form: form.clone(),
                slots: slots.iter().filter(fits).cloned().collect(),
                rollout: rollout.cloned(),
                barred,
                others: Vec::new(),
            }
        };
        let mut versions: Vec<Self> =
            latest_of_each_version(slots.iter().map(|slot| &slot.form)).into_iter().map(version_of).collect();
        if versions.iter().all(|version| version.barred.is_some()) {
            // A version that scales to zero can still serve; and with no worker at all, the skill is still known.
            let stored = latest_of_each_version(forms.iter())
                .into_iter()
                .map(version_of)
                .filter(|version| version.slots.is_empty());
            let stored: Vec<Self> = stored.filter(|version| versions.is_empty() || version.is_offered()).collect();
            versions.extend(stable_among(&stored).and_then(|index| stored.into_iter().nth(index)));
        }
        let stable = versions.remove(stable_among(&versions)?);
        Some(Self { others: versions.into_iter().map(Arc::new).collect(), ..stable })
    }

    /// Whether it is listed and selected. One that has lost its workers is still known, so that a call is told so.
    pub(crate) fn is_offered(&self) -> bool {
        self.barred.is_none() && (!self.slots.is_empty() || self.form.contract.cold_start.is_some())
    }

    /// This version, then the others.
    pub(crate) fn versions(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> + Clone {
        std::iter::once(self).chain(&self.others)
    }

    pub(crate) fn version(&self) -> Option<&Version> {
        self.form.contract.version.as_ref()
    }

    pub(crate) fn is_canary(&self) -> bool {
        self.rollout.as_ref().is_some_and(|rollout| !rollout.canary.is_empty() && rollout.canary == self.form.version)
    }

    pub(crate) fn is_degraded(&self) -> bool {
        self.rollout.as_ref().is_some_and(|rollout| rollout.degraded.contains(&self.form.version))
    }

    pub(crate) fn deprecation(&self) -> Option<&Deprecation> {
        deprecation(self.rollout.as_ref()?, &self.form)
    }

    /// The error for a call to a version that is barred. It names no skill that is hidden from the caller.
    pub(crate) fn refusal(&self, caller: &Caller, may_know: impl Fn(&Caller, &str) -> bool) -> Option<MeshError> {
        let name = format!("{} {}", self.form.contract.name, self.form.version);
        let name = name.trim_end();
        Some(match self.barred.as_ref()? {
            Barred::Disabled => {
                MeshError::new(Reason::Disabled, format!("an operator has disabled {}", self.form.contract.name))
            }
            Barred::RolledBack => MeshError::new(
                Reason::Disabled,
                format!("{name} was rolled back, and serves again only on an operator's word"),
            ),
            Barred::Retired { successor } if !successor.is_empty() && may_know(caller, successor) => {
                MeshError::new(Reason::Retired, format!("{name} has been retired; use {successor}"))
            }
            Barred::Retired { .. } => MeshError::new(Reason::Retired, format!("{name} has been retired")),
            Barred::Lacks(dependency) => {
                let which = if may_know(caller, &dependency.name) {
                    dependency.to_string()
                } else {
                    "another skill".to_owned()
                };
                MeshError::new(
                    Reason::DependencyUnavailable,
                    format!("{name} depends on {which}, which is not available"),
                )
            }
        })
    }
}

/// For each version, highest first, the form that was first seen latest.
fn latest_of_each_version<'a>(forms: impl Iterator<Item = &'a Arc<Form>>) -> Vec<&'a Arc<Form>> {
    let mut forms: Vec<&Arc<Form>> = forms.collect();
    forms.dedup_by_key(|form| Arc::as_ptr(form));
    let rank = |form: &'a Form| (&form.contract.version, form.first_seen.load(Ordering::Relaxed));
    forms.sort_by(|left, right| rank(right).cmp(&rank(left)));
    forms.dedup_by(|later, kept| later.version == kept.version);
    forms
}

/// Of versions that come highest first: the highest that may serve and has been promoted; failing that the canary, to
/// which calls then spill; failing that any.
fn stable_among(versions: &[Skill]) -> Option<usize> {
    let is_promoted = |skill: &Skill| {
        skill.rollout.as_ref().is_none_or(|rollout| skill.version() <= rollout.stable.parse().ok().as_ref())
    };
    let rank = |skill: &Skill| (skill.barred.is_some(), skill.is_canary() || !is_promoted(skill), !skill.is_canary());
    (0..versions.len()).min_by_key(|index| rank(&versions[*index]))
}

fn deprecation<'a>(rollout: &'a Rollout, form: &Form) -> Option<&'a Deprecation> {
    let notices =
        rollout.deprecations.iter().filter(|notice| notice.version.is_empty() || notice.version == form.version);
    notices.min_by_key(|notice| notice.retires_at_ms)
}

fn barred(form: &Form, rollout: Option<&Rollout>, snapshot: &Snapshot) -> Option<Barred> {
    if let Some(rollout) = rollout {
        if let Some(notice) = deprecation(rollout, form).filter(|notice| notice.retired) {
            return Some(Barred::Retired { successor: notice.successor.clone() });
        }
        if rollout.disabled {
            return Some(Barred::Disabled);
        }
        if rollout.rolled_back.contains(&form.version) {
            return Some(Barred::RolledBack);
        }
    }
    let is_met = |wanted: &&Requirement| {
        let mut versions = snapshot.skills.get(wanted.name.as_str()).into_iter().flat_map(Skill::versions);
        versions.any(|version| version.is_offered() && wanted.admits(version.version()))
    };
    form.contract.dependencies.iter().find(|wanted| !is_met(wanted)).cloned().map(Barred::Lacks)
}
