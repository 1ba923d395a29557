//! What a call leaves behind as it goes through the stages, which becomes its record.

use std::sync::Arc;

use skillway_contract::json::Json;
use skillway_proto::{
    MeshError,
    v1::{Handler, RunStatus},
};
use xxhash_rust::xxh3::xxh3_128;

use super::{Origin, Outcome, dependencies::Results};
use crate::{
    catalogue::Skill,
    run_id::RunId,
    runs::{CANCELLED, Findings, Record, Span},
};

/// Captured arguments or results that are longer are left out.
const MAX_CAPTURED_BYTES: usize = 16 << 10;

/// It holds what is known even if a deadline cuts the stages short. If the caller leaves, dropping it records that.
pub(super) struct Trail {
    origin: Arc<Origin>,
    pub(super) run_id: RunId,
    pub(super) skill: Option<Arc<Skill>>,
    pub(super) span: Span,
    /// Whether the handler may have begun.
    pub(super) dispatched: bool,
    /// Whether a dependency that is not safe to run again may have run.
    pub(super) dependency_effects: bool,
    /// Kept across restarts of the call, so that no dependency runs twice for it.
    pub(super) dependency_results: Option<Arc<Results>>,
    pub(super) findings: Findings,
    /// The failure that a fallback stands in for.
    pub(super) covered: Option<MeshError>,
    /// False where the run is recorded elsewhere: an earlier run that is replayed, or one that has been handed on.
    pub(super) is_own: bool,
}

impl Trail {
    pub(super) fn new(origin: Arc<Origin>, run_id: RunId) -> Self {
        let span = origin.span;
        let (skill, dependency_effects, dependency_results, findings, covered) = Default::default();
        Self {
            origin,
            run_id,
            skill,
            span,
            dispatched: false,
            dependency_effects,
            dependency_results,
            findings,
            covered,
            is_own: true,
        }
    }

    /// For a run that goes on without this caller, whose own trail must then assume that it has begun.
    pub(super) fn hand_over(&mut self) -> Self {
        self.dispatched = true;
        let mut other = Self::new(self.origin.clone(), self.run_id);
        (other.skill, other.span, other.is_own) = (self.skill.clone(), self.span, false);
        other.findings.notes.clone_from(&self.findings.notes);
        other
    }

    /// Signs the outcome and records the run.
    pub(super) fn finish(mut self, mut outcome: Outcome) -> Outcome {
        match &mut outcome {
            Ok(answer) if answer.served_by.is_empty() => {
                answer.deprecation = self.skill.as_ref().and_then(|skill| self.origin.deprecation_of(skill))
            }
            // Whoever reads "never ran" may send the call again, and its dependencies with it.
            Err(error) if error.never_ran() && self.dependency_effects => {
                *error = error.clone().with_handler(Handler::MayHaveRun)
            }
            _ => {}
        }
        let outcome = sign(outcome, self.run_id);
        if std::mem::take(&mut self.is_own) {
            let covered = self.covered.take();
            match (&outcome, covered.as_deref()) {
                (_, Some(error)) => self.record(error.status(), &error.reason, None, false, true),
                (Ok(answer), None) => {
                    let reason = answer.error.as_ref().map_or("", |error| &error.reason);
                    self.record(
                        answer.status(),
                        reason,
                        reason.is_empty().then_some(&answer.output_json),
                        answer.cached,
                        false,
                    );
                }
                (Err(error), None) => self.record(error.status(), &error.reason, None, false, false),
            }
        }
        outcome
    }

    fn record(&mut self, status: RunStatus, reason: &str, output: Option<&str>, cached: bool, fallback: bool) {
        let (origin, mesh) = (&self.origin, self.origin.mesh());
        let (request, form) = (&origin.request, self.skill.as_ref().map(|skill| &skill.form));
        let captured = form.filter(|form| form.captured).map(|form| {
            let mut arguments = Some(&request.arguments_json)
                .filter(|text| text.len() <= MAX_CAPTURED_BYTES)
                .and_then(|text| Json::parse(text).ok());
            arguments.iter_mut().for_each(|arguments| form.contract.redact_value(arguments));
            let output = output.filter(|text| text.len() <= MAX_CAPTURED_BYTES).unwrap_or_default();
            Box::new((arguments.map(|arguments| arguments.to_string()).unwrap_or_default(), output.to_owned()))
        });
        let record = Record {
            run_id: self.run_id,
            subject: form.cloned().ok_or_else(|| request.skill.chars().take(128).collect()),
            principal: origin.caller.principal.clone(),
            user: request.user.clone(),
            conversation: request.conversation.clone(),
            span: self.span,
            started: origin.started,
            duration: origin.started.elapsed(),
            status,
            reason: reason.to_owned(),
            input_hash: xxh3_128(request.arguments_json.as_bytes()),
            output_hash: output.map(|text| xxh3_128(text.as_bytes())),
            cached,
            fallback,
            findings: std::mem::take(&mut self.findings),
            captured,
        };
        if record.findings.tokens > 0
            && let Some(conversation) = origin.conversation_key()
        {
            mesh.budgets.spend(conversation, record.findings.tokens);
        }
        mesh.telemetry.observe(&record);
        mesh.runs.add(origin.path().index, record);
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        if self.is_own {
            self.record(RunStatus::Failed, CANCELLED, None, false, false);
        }
    }
}

/// Gives the outcome this run's id, unless it comes from another run.
pub(super) fn sign(mut outcome: Outcome, own_id: RunId) -> Outcome {
    let (run_id, skill_error) = match &mut outcome {
        Ok(response) => (&mut response.run_id, response.error.as_mut()),
        Err(error) => (&mut error.run_id, None),
    };
    if run_id.is_empty() {
        run_id.push_str(own_id.as_str());
    }
    if let Some(error) = skill_error {
        error.run_id.clone_from(run_id);
    }
    outcome
}
