//! The LLM tokens that conversations have spent, on all routers together.

use std::collections::{BTreeMap, HashMap};

use skillway_proto::v1::ReportHealthResponse;
use skillway_transport::random_id;

/// Past this many, the conversations that have been quiet longest are forgotten.
const MAX_CONVERSATIONS: usize = 200_000;
const TOTALS_PER_RESPONSE: usize = 20_000;

pub(super) struct Spending {
    /// Tells this record from an earlier leader's, whose cursors mean nothing here.
    epoch: String,
    positions: HashMap<String, u64>,
    /// Each conversation and its total, by when that last changed.
    totals: BTreeMap<u64, (String, u64)>,
}

impl Default for Spending {
    fn default() -> Self {
        Self { epoch: random_id(), positions: HashMap::new(), totals: BTreeMap::new() }
    }
}

impl Spending {
    /// Adds a router's tokens, and tells it the totals that have changed since its cursor.
    pub(super) fn exchange(&mut self, cursor: &str, spent: HashMap<String, u64>) -> ReportHealthResponse {
        for (conversation, tokens) in spent {
            let position = self.totals.last_key_value().map_or(1, |(last, _)| last + 1);
            let before = self.positions.insert(conversation.clone(), position).and_then(|old| self.totals.remove(&old));
            self.totals.insert(position, (conversation, before.map_or(0, |(_, total)| total).saturating_add(tokens)));
            if self.totals.len() > MAX_CONVERSATIONS
                && let Some((_, (quietest, _))) = self.totals.pop_first()
            {
                self.positions.remove(&quietest);
            }
        }
        let mut seen = cursor.strip_prefix(&self.epoch).and_then(|position| position.parse::<u64>().ok()).unwrap_or(0);
        let news = self.totals.range(seen.saturating_add(1)..).take(TOTALS_PER_RESPONSE);
        let spent = news.inspect(|(position, _)| seen = **position).map(|(_, total)| total.clone()).collect();
        ReportHealthResponse { spent, spent_cursor: format!("{}{seen}", self.epoch), wanted_runs: Vec::new() }
    }
}
