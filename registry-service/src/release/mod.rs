//! Releasing versions: what routers report of them, and what is decided from that.

mod decide;
mod health;
mod lookups;
mod spending;
mod steer;

use std::{collections::HashMap, sync::Arc, time::Duration};

use decide::{Trial, Verdict};
use health::Health;
use lookups::Lookups;
use parking_lot::Mutex;
use skillway_proto::{MeshError, Reason, v1};
use spending::Spending;
use tokio::time::Instant;

use crate::{catalogue::Catalogue, leader::Leadership};

const DECISION_INTERVAL: Duration = Duration::from_millis(250);

/// Routers report twice a second. With one silent for this long, the counts are incomplete.
const SILENCE: Duration = Duration::from_secs(3);
const LOOKUP_PATIENCE: Duration = Duration::from_secs(3);

/// How versions are released.
#[derive(Clone, Debug)]
pub struct ReleaseOptions {
    /// How long a healthy canary stays at each share.
    pub step_time: Duration,
    /// How far back a version's health is counted.
    pub health_window: Duration,
    /// Whether a new skill starts disabled for all but the canary group.
    pub new_skills_disabled: bool,
}

pub(crate) struct Releases {
    catalogue: Arc<Catalogue>,
    leadership: Arc<Leadership>,
    options: ReleaseOptions,
    /// Held in memory, by the leader only.
    gathered: Mutex<Gathered>,
}

struct Gathered {
    health: Health,
    spending: Spending,
    lookups: Lookups,
    /// By skill.
    trials: HashMap<String, Trial>,
    /// When each router last reported.
    reported: HashMap<String, Instant>,
}

impl Gathered {
    fn new(options: &ReleaseOptions) -> Self {
        let (spending, lookups, trials, reported) = Default::default();
        Self { health: Health::new(options.health_window), spending, lookups, trials, reported }
    }
}

impl Releases {
    pub(crate) fn new(catalogue: Arc<Catalogue>, leadership: Arc<Leadership>, options: ReleaseOptions) -> Self {
        Self { catalogue, leadership, gathered: Mutex::new(Gathered::new(&options)), options }
    }

    fn require_lead(&self) -> Result<(), MeshError> {
        if self.leadership.leads() {
            Ok(())
        } else {
            Err(MeshError::new(Reason::NotLeader, "this registry does not lead"))
        }
    }

    pub(crate) fn report(&self, report: v1::ReportHealthRequest) -> Result<v1::ReportHealthResponse, MeshError> {
        self.require_lead()?;
        let gathered = &mut *self.gathered.lock();
        for version in report.versions {
            let counts = version.counts.unwrap_or_default();
            if let Some(trial) = gathered.trials.get_mut(&version.skill) {
                trial.count(&version.version, &counts);
            }
            gathered.health.count(version.skill, version.version, &counts);
        }
        report.groups.into_iter().for_each(|group| gathered.health.group(group));
        report.runs.into_iter().for_each(|run| gathered.lookups.answer(run));
        let wanted_runs = gathered.lookups.wanted_of(&report.router_id);
        gathered.reported.insert(report.router_id, Instant::now());
        Ok(v1::ReportHealthResponse { wanted_runs, ..gathered.spending.exchange(&report.spent_cursor, report.spent) })
    }

    pub(crate) fn health(&self, request: &v1::GetHealthRequest) -> Result<v1::GetHealthResponse, MeshError> {
        self.require_lead()?;
        let mut page = self.gathered.lock().health.page(request);
        let contents = self.catalogue.contents();
        for version in &mut page.versions {
            version.workers = contents.workers_of(&version.skill, &version.version) as u32;
            version.degraded = contents
                .rollouts
                .get(&version.skill)
                .is_some_and(|rollout| rollout.degraded.contains(&version.version));
        }
        Ok(page)
    }

    pub(crate) fn groups(&self) -> Result<Vec<v1::RunGroup>, MeshError> {
        self.require_lead()?;
        Ok(self.gathered.lock().health.largest_groups())
    }

    pub(crate) async fn find_run(&self, request: v1::FindRunRequest) -> Result<v1::GetRunResponse, MeshError> {
        self.require_lead()?;
        let (mut run, router_is_up) = (v1::GetRunResponse::default(), {
            let contents = self.catalogue.contents();
            !request.router_prefix.is_empty()
                && contents.routers.keys().any(|id| id.starts_with(&request.router_prefix))
        });
        if let Some(form) = self
            .catalogue
            .contents()
            .forms
            .values()
            .find(|form| !request.form_prefix.is_empty() && form.id.starts_with(&request.form_prefix))
        {
            let (skill, version, fingerprint) =
                (form.stored.name.clone(), form.stored.version.clone(), form.stored.fingerprint.clone());
            run.record = Some(v1::RunRecord { skill, version, fingerprint, ..Default::default() });
            run.deployed_at_ms = form.stored.deployed_at_ms;
        }
        if router_is_up {
            let answer = self.gathered.lock().lookups.ask(request.router_prefix, request.run_id)?;
            if let Some(record) = tokio::time::timeout(LOOKUP_PATIENCE, answer)
                .await
                .ok()
                .and_then(Result::ok)
                .filter(|record| record.started_at_us > 0)
            {
                (run.record, run.complete) = (Some(record), true);
            }
        }
        Ok(run)
    }

    pub(crate) async fn keep_deciding(self: Arc<Self>) {
        loop {
            tokio::time::sleep(DECISION_INTERVAL).await;
            if !self.leadership.leads() {
                *self.gathered.lock() = Gathered::new(&self.options);
                continue;
            }
            for (skill, verdict) in self.verdicts() {
                if let Err(error) = self.catalogue.change_rollout(&skill, |rollout, _| Ok(verdict.apply(rollout))).await
                {
                    tracing::warn!(skill, "cannot record a decision on a rollout: {error}");
                    break;
                }
            }
        }
    }

    /// During an outage there are none, and the time that it lasts counts towards no step.
    fn verdicts(&self) -> Vec<(String, Verdict)> {
        let (contents, gathered) = (self.catalogue.contents(), &mut *self.gathered.lock());
        gathered.reported.retain(|_, heard| heard.elapsed() < SILENCE);
        gathered.health.advance();
        let all_report =
            !contents.routers.is_empty() && contents.routers.keys().all(|id| gathered.reported.contains_key(id));
        let in_order = all_report && self.catalogue.follower.position().is_ok();
        gathered.trials.retain(|skill, trial| contents.rollouts.get(skill).is_some_and(|rollout| trial.is_of(rollout)));
        let mut verdicts = Vec::new();
        for (skill, rollout) in &contents.rollouts {
            if !rollout.canary.is_empty() {
                let trial = gathered.trials.entry(skill.clone()).or_insert_with(|| Trial::new(rollout));
                let workers = [&rollout.stable, &rollout.canary].map(|version| contents.workers_of(skill, version));
                verdicts.extend(
                    trial
                        .judge(rollout, workers, in_order, self.options.step_time)
                        .map(|verdict| (skill.clone(), verdict)),
                );
            }
            if in_order {
                let upkeep = decide::upkeep(rollout, |version| gathered.health.totals(skill, version));
                verdicts.extend(upkeep.map(|verdict| (skill.clone(), verdict)));
            }
        }
        for (skill, version) in if in_order { gathered.health.take_suspects() } else { Vec::new() } {
            let is_flagged = contents.rollouts.get(&skill).is_some_and(|rollout| rollout.degraded.contains(&version));
            if let Some(cause) = decide::degradation(&gathered.health.totals(&skill, &version)).filter(|_| !is_flagged)
            {
                verdicts.push((skill, Verdict::Flag { version, cause }));
            }
        }
        verdicts
    }
}
