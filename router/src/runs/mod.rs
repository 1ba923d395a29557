//! The record of runs: the recent ones in memory, their counts for the registry, and the JSON log.

mod budget;
mod log;
mod record;
mod report;
mod tally;

use std::{collections::VecDeque, sync::Arc};

pub(crate) use budget::Budgets;
use log::RunLog;
use parking_lot::Mutex;
pub(crate) use record::{CANCELLED, Findings, Record, Span};
pub(crate) use report::keep_reporting;
use skillway_contract::LogLevel;
use skillway_proto::v1::RunStatus;
use tally::Tally;

use crate::{Options, catalogue::Form, run_id::RunId};

/// How many successes each core remembers, and as many failures and refusals, so that no kind crowds out another.
const KEPT_PER_CORE: usize = 2048;

pub(crate) struct Runs {
    /// One for each core, so that recording takes no lock that another core wants.
    shards: Box<[Mutex<Shard>]>,
    log: Option<RunLog>,
}

#[derive(Default)]
struct Shard {
    successes: VecDeque<Record>,
    failures: VecDeque<Record>,
    refusals: VecDeque<Record>,
    tally: Tally,
}

impl Shard {
    fn records(&self) -> impl Iterator<Item = &Record> {
        self.successes.iter().chain(&self.failures).chain(&self.refusals)
    }
}

impl Runs {
    pub(crate) fn new(options: &Options) -> anyhow::Result<Self> {
        let log = options.run_log.as_deref().map(RunLog::open).transpose()?;
        Ok(Self { shards: (0..options.cores.get()).map(|_| Mutex::default()).collect(), log })
    }

    pub(crate) fn add(&self, core: usize, record: Record) {
        if let Some(log) = self.log.as_ref().filter(|_| record.is_logged(LogLevel::Info)) {
            log.write(record.clone());
        }
        let shard = &mut *self.shards[core].lock();
        shard.tally.add(&record);
        let kept = match record.status {
            RunStatus::Success => &mut shard.successes,
            _ if record.is_refusal() => &mut shard.refusals,
            _ => &mut shard.failures,
        };
        if kept.len() == KEPT_PER_CORE {
            kept.pop_front();
        }
        kept.push_back(record);
    }

    /// Counts a pick of this form that feedback has corrected.
    pub(crate) fn corrected(&self, form: &Arc<Form>) {
        self.shards[0].lock().tally.counts_of(form).corrected_picks += 1;
    }

    pub(crate) fn find(&self, run_id: RunId) -> Option<Record> {
        self.shards.iter().find_map(|shard| shard.lock().records().find(|record| record.run_id == run_id).cloned())
    }

    /// The newest `limit` records that fit, newest first.
    pub(crate) fn newest(&self, limit: usize, fits: impl Fn(&Record) -> bool) -> Vec<Record> {
        let mut records = Vec::new();
        for shard in &self.shards {
            let shard = shard.lock();
            for kept in [&shard.successes, &shard.failures, &shard.refusals] {
                records.extend(kept.iter().rev().filter(|record| fits(record)).take(limit).cloned());
            }
        }
        records.sort_by_key(|record| std::cmp::Reverse(record.started + record.duration));
        records.truncate(limit);
        records
    }

    /// Waits briefly for the JSON log to be written.
    pub(crate) async fn flush(&self) {
        if let Some(log) = &self.log {
            log.flush().await;
        }
    }
}
