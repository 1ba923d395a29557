//! The changes that operators and newly registered versions make to a rollout.

use futures_util::{StreamExt, TryStreamExt, stream};
use skillway_proto::{
    MeshError, Reason,
    v1::{Deprecation, Rollout, RolloutAction, RolloutChange},
};
use skillway_transport::unix_ms;

use super::Releases;
use crate::catalogue::{Contents, StoredForm, rank};

/// How many rolled-back versions and deprecations one skill remembers, so that its record stays small.
const MAX_REMEMBERED: usize = 200;

fn end_trial(rollout: &mut Rollout) {
    (rollout.canary, rollout.percent, rollout.held, rollout.stable_workers) = Default::default();
}

pub(super) fn promote(rollout: &mut Rollout, version: &str) {
    rollout.rolled_back.retain(|other| other != version);
    rollout.stable = version.to_owned();
    end_trial(rollout);
}

pub(super) fn roll_back(rollout: &mut Rollout, version: &str) {
    if rollout.canary == version {
        end_trial(rollout);
    }
    rollout.rolled_back.retain(|other| other != version);
    rollout.rolled_back.drain(..rollout.rolled_back.len().saturating_sub(MAX_REMEMBERED - 1));
    rollout.rolled_back.push(version.to_owned());
}

fn start_trial(rollout: &mut Rollout, contents: &Contents, version: &str) {
    // The stable version may be gone or rolled back. An older one is then serving, or else an earlier canary.
    let is_promoted = |live: &str| rank(live) <= rank(&rollout.stable);
    let serving = contents.live_versions(&rollout.skill).filter(|live| {
        *live != version
            && (is_promoted(live) || rank(live) < rank(version))
            && !rollout.rolled_back.iter().any(|other| other == live)
    });
    if let Some(serving) = serving.max_by_key(|live| (is_promoted(live), rank(live))) {
        rollout.stable = serving.to_owned();
    }
    end_trial(rollout);
    rollout.rolled_back.retain(|other| other != version);
    rollout.canary = version.to_owned();
    rollout.stable_workers = contents.workers_of(&rollout.skill, &rollout.stable) as u32;
}

fn is_new(rollout: &Rollout, version: &str) -> bool {
    rank(version) > rank(&rollout.stable).max(rank(&rollout.canary))
        && !rollout.rolled_back.iter().any(|other| other == version)
}

impl Releases {
    /// Records what must be decided before a worker with these forms becomes visible: a new version beside another one
    /// starts as a canary.
    pub(crate) async fn before_serving(&self, forms: Vec<&StoredForm>) -> Result<(), MeshError> {
        let concerned: Vec<&StoredForm> = {
            let contents = self.catalogue.contents();
            let is_concerned = |form: &&StoredForm| match contents.rollouts.get(&form.name) {
                Some(rollout) => is_new(rollout, &form.version),
                None => contents.live_versions(&form.name).any(|live| live != form.version),
            };
            forms.into_iter().filter(is_concerned).collect()
        };
        let changes = concerned.into_iter().map(|form| {
            self.catalogue.change_rollout(&form.name, |rollout, contents| {
                if !is_new(rollout, &form.version) {
                    // Written down, so that it holds in whatever order workers come back after an outage.
                    return Ok(rollout.note.is_empty().then(|| format!("{} is the stable version", rollout.stable)));
                }
                start_trial(rollout, contents, &form.version);
                Ok(Some(format!("{} starts as a canary, for the canary group", form.version)))
            })
        });
        stream::iter(changes.collect::<Vec<_>>()).buffer_unordered(32).try_collect::<Vec<_>>().await.map(drop)
    }

    pub(crate) async fn steer(&self, change: &RolloutChange, operator: &str) -> Result<Rollout, MeshError> {
        let steered = self.catalogue.change_rollout(&change.skill, |rollout, contents| {
            if !change.version.is_empty() && contents.forms_of(&change.skill, &change.version).next().is_none() {
                return Err(MeshError::new(
                    Reason::NotFound,
                    format!("{} has no version {:.64}", change.skill, change.version),
                ));
            }
            Ok(steer(rollout, contents, change)?.map(|what| format!("{operator} {what}")))
        });
        steered.await
    }
}

fn steer(rollout: &mut Rollout, contents: &Contents, change: &RolloutChange) -> Result<Option<String>, MeshError> {
    let invalid = |message: &str| Err(MeshError::new(Reason::InvalidRequest, message));
    let version = if change.version.is_empty() { rollout.canary.clone() } else { change.version.clone() };
    let subject = if change.version.is_empty() { "the skill" } else { &change.version };
    Ok(Some(match change.action() {
        RolloutAction::Unspecified => return invalid("the action is not set"),
        RolloutAction::Set | RolloutAction::Resume | RolloutAction::Promote | RolloutAction::RollBack
            if version.is_empty() =>
        {
            return invalid("there is no canary; name the version");
        }
        RolloutAction::Set if change.percent > 100 => return invalid("the share is from 0 to 100 percent"),
        RolloutAction::Set => {
            if version != rollout.canary {
                start_trial(rollout, contents, &version);
            }
            if rollout.stable == version {
                return invalid("that is the stable version, and no older one is live to share calls with");
            }
            (rollout.percent, rollout.held) = (change.percent, true);
            format!("holds {version} at {}%", change.percent)
        }
        RolloutAction::Resume => {
            rollout.held = false;
            format!("lets {} step up by itself", rollout.canary)
        }
        RolloutAction::Promote => {
            promote(rollout, &version);
            // Or the next of their workers to register would start a trial.
            let passed_over: Vec<&str> =
                contents.live_versions(&change.skill).filter(|live| rank(live) > rank(&version)).collect();
            passed_over.into_iter().for_each(|higher| roll_back(rollout, higher));
            format!("made {version} the stable version")
        }
        RolloutAction::RollBack => {
            roll_back(rollout, &version);
            format!("rolled {version} back")
        }
        RolloutAction::Disable => {
            rollout.disabled = true;
            "disabled the skill".to_owned()
        }
        RolloutAction::Enable => {
            (rollout.disabled, rollout.canary_group_only) = (false, false);
            "enabled the skill".to_owned()
        }
        RolloutAction::Deprecate if change.successor.len() > 600 || rollout.deprecations.len() >= MAX_REMEMBERED => {
            return invalid("the successor's name is too long, or the skill has 200 deprecations already");
        }
        RolloutAction::Deprecate => {
            let retires_at_ms = unix_ms().saturating_add(change.period_ms);
            rollout.deprecations.retain(|notice| notice.version != change.version);
            let (version, successor) = (change.version.clone(), change.successor.clone());
            rollout.deprecations.push(Deprecation {
                version,
                successor,
                retires_at_ms,
                retired: change.period_ms == 0,
            });
            format!("deprecated {subject}")
        }
        RolloutAction::Reinstate => {
            if rollout.deprecations.extract_if(.., |notice| notice.version == change.version).count() == 0 {
                return Ok(None);
            }
            format!("reinstated {subject}")
        }
    }))
}
