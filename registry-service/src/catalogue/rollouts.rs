//! Storing what is decided about a skill's versions.

use semver::Version;
use skillway_proto::{MeshError, Reason, v1::Rollout};
use skillway_transport::unix_ms;

use super::{Catalogue, mirror::Contents, records::ROLLOUTS};
use crate::{
    record::{self, until_committed},
    store::Transaction,
};

/// A skill without a version sorts below all that have one.
pub(crate) fn rank(version: &str) -> Option<Version> {
    version.parse().ok()
}

/// The rollout that a skill has when nothing has been decided: its highest live version serves.
fn undecided(contents: &Contents, skill: &str) -> Result<Rollout, MeshError> {
    let stored = contents.by_name.get(skill).into_iter().flatten().map(|form| form.stored.version.as_str());
    let stable = contents
        .live_versions(skill)
        .max_by_key(|version| rank(version))
        .or(stored.max_by_key(|version| rank(version)));
    let stable = stable.ok_or_else(|| MeshError::new(Reason::UnknownSkill, "there is no such skill"))?;
    Ok(Rollout { skill: skill.to_owned(), stable: stable.to_owned(), ..Default::default() })
}

/// Adds to the transaction that stores a skill's first form a rollout that lets only the canary group call it.
pub(super) fn start_disabled(transaction: Transaction, skill: &str, version: &str) -> Transaction {
    let (key, note) =
        (format!("{ROLLOUTS}{skill}"), "a new skill, open to the canary group until an operator enables it".to_owned());
    let rollout = Rollout {
        skill: skill.to_owned(),
        stable: version.to_owned(),
        canary_group_only: true,
        note,
        changed_at_ms: unix_ms(),
        ..Default::default()
    };
    transaction.guard(&key, None).put(key, record::encode(&rollout))
}

impl Catalogue {
    /// Applies `change` to the stored rollout. It returns a note on what it did, or `None` to write nothing.
    pub(crate) async fn change_rollout(
        &self,
        skill: &str,
        change: impl Fn(&mut Rollout, &Contents) -> Result<Option<String>, MeshError>,
    ) -> Result<Rollout, MeshError> {
        let key = format!("{ROLLOUTS}{skill:.128}");
        until_committed(|| async {
            let (stored, modified) = record::read::<Rollout>(&*self.store, &key).await?.unzip();
            let mut rollout = stored.map_or_else(|| undecided(&self.contents(), skill), Ok)?;
            let Some(note) = change(&mut rollout, &self.contents())? else { return Ok(Some(rollout)) };
            let is_news = std::mem::replace(&mut rollout.note, note) != rollout.note;
            rollout.changed_at_ms = unix_ms();
            let commit =
                self.store.commit(Transaction::default().guard(&key, modified).put(&key, record::encode(&rollout)));
            let Some(revision) = commit.await? else { return Ok(None) };
            if is_news {
                tracing::info!(target: "skillway::audit", skill, "{}", rollout.note);
            }
            self.follower.reach(revision).await;
            Ok(Some(rollout))
        })
        .await
    }
}
