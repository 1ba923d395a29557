//! How far the index is behind, and so what a selection waits for.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use skillway_contract::Contract;
use tokio::time::Instant;

use crate::encoder::Encoder;

/// How long selections wait for a change to a catalogue that is otherwise ready.
const CHANGE_WAIT: Duration = Duration::from_secs(1);

/// What is to become of one skill. A later change to it replaces an earlier one that still waits.
#[derive(Default)]
pub struct Change {
    /// `Some(None)` removes the skill.
    pub contract: Option<Option<Arc<Contract>>>,
    pub learned: Option<Vec<String>>,
}

#[derive(Clone)]
pub enum ModelState {
    Off,
    /// The first attempt is under way.
    Loading,
    Ready(Arc<Encoder>),
    /// The last attempt failed for this reason; another will follow.
    Missing(String),
}

pub struct Progress {
    pub model: ModelState,
    pub changes: BTreeMap<String, Change>,
    /// Batches of changes, counted as they are handed in, found by keywords, and embedded.
    pub submitted: u64,
    pub indexed: u64,
    pub embedded: u64,
    /// When the present stretch of work began.
    pub since: Instant,
    /// Whether that work covers so much of the catalogue that answers without it would be poor.
    pub cold: bool,
}

impl Progress {
    pub fn new(model: ModelState) -> Self {
        Self {
            model,
            changes: BTreeMap::new(),
            submitted: 0,
            indexed: 0,
            embedded: 0,
            since: Instant::now(),
            cold: true,
        }
    }

    /// Whether waiting would make no answer better.
    pub fn is_settled(&self) -> bool {
        self.indexed == self.submitted
            && match self.model {
                ModelState::Off | ModelState::Missing(_) => true,
                ModelState::Loading => false,
                ModelState::Ready(_) => self.embedded == self.indexed,
            }
    }

    /// When selections stop waiting. It counts from the start of the work, so that slow work delays only the first few.
    pub fn deadline(&self, warm_up: Duration) -> Instant {
        self.since + if self.cold { warm_up } else { CHANGE_WAIT.min(warm_up) }
    }
}
