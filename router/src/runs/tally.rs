//! One core's counts since its last report.

use std::{collections::HashMap, sync::Arc};

use rustc_hash::FxHashMap;
use skillway_proto::v1::{HealthCounts, ReportHealthRequest, RunGroup, RunStatus, VersionHealth};
use xxhash_rust::xxh3::Xxh3;

use super::Record;
use crate::catalogue::Form;

/// More different groups than this between two reports are not told apart.
const MAX_GROUPS: usize = 256;

/// How many different calls are watched for being made again.
const MAX_WATCHED: usize = 8192;

/// A caller is repeating itself from the third identical call.
const REPEATS_FROM: u64 = 3;

#[derive(Default)]
pub(super) struct Tally {
    /// By the form's address, which the entry keeps alive.
    versions: FxHashMap<usize, (Arc<Form>, HealthCounts)>,
    groups: HashMap<u64, RunGroup>,
    /// How often each call has been seen. It outlasts reports.
    watched: HashMap<u64, u64>,
}

fn key(parts: &[&[u8]]) -> u64 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(part);
        hasher.update(&[0xff]);
    }
    hasher.digest()
}

impl Tally {
    pub(super) fn counts_of(&mut self, form: &Arc<Form>) -> &mut HealthCounts {
        &mut self.versions.entry(Arc::as_ptr(form).addr()).or_insert_with(|| (form.clone(), HealthCounts::default())).1
    }

    pub(super) fn add(&mut self, record: &Record) {
        if let Some(form) = record.form() {
            record.count_in(self.counts_of(form));
        }
        let failed = record.status != RunStatus::Success;
        if failed {
            self.group(record, if record.is_refusal() { &record.principal.name } else { "" }, String::new(), 1);
        }
        // Outside a conversation, the same successful call again is just a popular one.
        if failed || !record.conversation.is_empty() {
            if self.watched.len() >= MAX_WATCHED {
                self.watched.clear();
            }
            let who = [&record.principal.name, &record.user, &record.conversation].map(String::as_bytes);
            let seen = self
                .watched
                .entry(key(&[who[0], who[1], who[2], record.skill().as_bytes(), &record.input_hash.to_le_bytes()]))
                .or_default();
            *seen += 1;
            if let count @ REPEATS_FROM.. = *seen {
                self.group(
                    record,
                    &record.principal.name,
                    format!("{:032x}", record.input_hash),
                    if count == REPEATS_FROM { count } else { 1 },
                );
            }
        }
    }

    fn group(&mut self, record: &Record, caller: &str, input_hash: String, count: u64) {
        let key = key(&[record.skill(), record.version(), &record.reason, caller, &input_hash].map(str::as_bytes));
        if self.groups.len() < MAX_GROUPS || self.groups.contains_key(&key) {
            let group = self.groups.entry(key).or_insert_with(|| {
                let [skill, version, reason, caller] =
                    [record.skill(), record.version(), &record.reason, caller].map(str::to_owned);
                RunGroup { skill, version, reason, caller, input_hash, ..Default::default() }
            });
            group.count += count;
            record.run_id.as_str().clone_into(&mut group.run_id);
        }
    }

    pub(super) fn move_into(&mut self, report: &mut ReportHealthRequest) {
        report.groups.extend(self.groups.drain().map(|(_, group)| group));
        report.versions.extend(self.versions.drain().map(|(_, (form, counts))| VersionHealth {
            skill: form.contract.name.clone(),
            version: form.version.clone(),
            counts: Some(counts),
            ..Default::default()
        }));
    }
}
