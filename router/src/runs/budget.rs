//! The LLM tokens that conversations have spent, as far as this router knows.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::sync::mpsc;

const MAX_CONVERSATIONS: u64 = 200_000;
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// How many conversations wait for one report. One that does not fit is reported with its next call.
const MAX_UNREPORTED: usize = 20_000;

#[derive(Default)]
struct Account {
    total: u64,
    unreported: u64,
    queued: bool,
}

type Entry = (String, Arc<Mutex<Account>>);

pub(crate) struct Budgets {
    accounts: Cache<String, Arc<Mutex<Account>>>,
    queue: mpsc::Sender<Entry>,
    queued: Mutex<mpsc::Receiver<Entry>>,
}

impl Default for Budgets {
    fn default() -> Self {
        let (queue, queued) = mpsc::channel(MAX_UNREPORTED);
        Self {
            accounts: Cache::builder().max_capacity(MAX_CONVERSATIONS).time_to_idle(KEPT_FOR).build(),
            queue,
            queued: queued.into(),
        }
    }
}

impl Budgets {
    pub(crate) fn spent(&self, conversation: &str) -> u64 {
        self.accounts.get(conversation).map_or(0, |account| account.lock().total)
    }

    pub(crate) fn spend(&self, conversation: String, tokens: u64) {
        let shared = self.accounts.get_with_by_ref(&conversation, Arc::default);
        let mut account = shared.lock();
        (account.total, account.unreported) =
            (account.total.saturating_add(tokens), account.unreported.saturating_add(tokens));
        account.queued = account.queued || self.queue.try_send((conversation, shared.clone())).is_ok();
    }

    pub(super) fn take_unreported(&self) -> impl Iterator<Item = (String, u64)> {
        let mut queued = self.queued.lock();
        std::iter::from_fn(move || queued.try_recv().ok()).take(MAX_UNREPORTED).map(|(conversation, account)| {
            let mut account = account.lock();
            account.queued = false;
            (conversation, std::mem::take(&mut account.unreported))
        })
    }

    /// Takes in the mesh's total. It never lowers this router's own, since a new leader starts from nothing.
    pub(super) fn learn(&self, conversation: String, total: u64) {
        let shared = self.accounts.get_with(conversation, Arc::default);
        let mut account = shared.lock();
        account.total = account.total.max(total.saturating_add(account.unreported));
    }
}
