//! What is read from the mesh when metrics are collected, at no cost to calls.

use std::sync::{Weak, atomic::Ordering};

use opentelemetry::{KeyValue, metrics::Meter};

use super::metrics::{SKILL, VERSION};
use crate::{catalogue::Snapshot, mesh::Mesh};

const WAITING: &str = "skillway.waiting_calls";
const RUNNING: &str = "skillway.running_calls";

/// A skill that is missing from these would never be started, so they have room for all that a mesh can hold.
pub(super) const FOR_AUTOSCALING: [&str; 2] = [WAITING, RUNNING];
pub(super) const MAX_SKILLS: usize = 100_000;

type Reading = fn(&Mesh, &Snapshot, &dyn Fn(usize, &[KeyValue]));

pub(super) fn add(meter: &Meter, mesh: &Weak<Mesh>) {
    let gauge = |name: &'static str, about: &'static str, read: Reading| {
        let mesh = mesh.clone();
        let gauge = meter.u64_observable_gauge(name).with_description(about).with_callback(move |gauge| {
            let Some(mesh) = mesh.upgrade() else { return };
            let snapshot = mesh.catalogue.snapshot().unwrap_or_default();
            read(&mesh, &snapshot, &|value, labels| gauge.observe(value as u64, labels));
        });
        gauge.build();
    };
    gauge(WAITING, "Calls that wait for a worker to start", |_, snapshot, report| {
        for (name, skill) in &snapshot.cold_starting {
            report(skill.form.waiting.load(Ordering::Relaxed), &[KeyValue::new(SKILL, name.clone())]);
        }
    });
    gauge(RUNNING, "Calls on the workers of a skill that scales to zero", |_, snapshot, report| {
        for (name, skill) in &snapshot.cold_starting {
            let running = skill.slots.iter().map(|slot| slot.running() as usize).sum();
            report(running, &[KeyValue::new(SKILL, name.clone())]);
        }
    });
    gauge("skillway.skills", "Skills in the catalogue", |_, snapshot, report| report(snapshot.skills.len(), &[]));
    gauge("skillway.workers", "Workers, by whether this router has ejected them", |_, snapshot, report| {
        let ejected = snapshot.workers.values().filter(|worker| worker.breaker.is_ejected()).count();
        report(ejected, &[KeyValue::new("ejected", true)]);
        report(snapshot.workers.len() - ejected, &[KeyValue::new("ejected", false)]);
    });
    gauge("skillway.catalogue.stale", "1 while no registry keeps the catalogue current", |mesh, _, report| {
        report(mesh.catalogue.problem().is_some().into(), &[]);
    });
    gauge("skillway.canary.percent", "The share of conversations that a canary gets", |_, snapshot, report| {
        for rollout in snapshot.rollouts.values().filter(|rollout| !rollout.canary.is_empty()) {
            let labels = [KeyValue::new(SKILL, rollout.skill.clone()), KeyValue::new(VERSION, rollout.canary.clone())];
            report(rollout.percent as usize, &labels);
        }
    });
}
