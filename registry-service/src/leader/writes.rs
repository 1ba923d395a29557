//! Which resources have been written lately, so that every router can drop what it has cached from them.

use std::collections::HashMap;

use skillway_proto::v1::SyncRouterResponse;
use skillway_transport::random_id;

const MAX_RESOURCES: usize = 100_000;

pub(super) struct Writes {
    /// Tells this record from an earlier leader's, whose cursors mean nothing here.
    epoch: String,
    latest: u64,
    /// The position of each resource's last write.
    written: HashMap<String, u64>,
}

impl Default for Writes {
    fn default() -> Self {
        Self { epoch: random_id(), latest: 0, written: HashMap::new() }
    }
}

impl Writes {
    /// Tells a router of the others' writes since its cursor, and then records its own.
    pub(super) fn exchange(&mut self, cursor: &str, own: Vec<String>) -> SyncRouterResponse {
        if self.written.len() + own.len() > MAX_RESOURCES {
            *self = Self::default();
        }
        let seen = cursor.strip_prefix(&self.epoch).and_then(|position| position.parse::<u64>().ok());
        let written = match seen {
            Some(seen) if seen < self.latest => self
                .written
                .iter()
                .filter(|(_, position)| **position > seen)
                .map(|(resource, _)| resource.clone())
                .collect(),
            _ => Vec::new(),
        };
        for resource in own {
            self.latest += 1;
            self.written.insert(resource, self.latest);
        }
        SyncRouterResponse {
            written,
            missed_writes: seen.is_none(),
            write_cursor: format!("{}{}", self.epoch, self.latest),
            limits: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_router_hears_of_the_writes_of_others_and_of_a_new_leader() {
        let mut writes = Writes::default();
        let start = writes.exchange("", vec![]).write_cursor;
        let writer = writes.exchange(&start, vec!["orders".into()]);
        assert!(writes.exchange(&writer.write_cursor, vec![]).written.is_empty());
        let reader = writes.exchange(&start, vec![]);
        assert_eq!((reader.written, reader.missed_writes), (vec!["orders".to_owned()], false));
        assert!(Writes::default().exchange(&reader.write_cursor, vec![]).missed_writes);
    }
}
