//! Rate limits. The registry that leads keeps each bucket; a router asks it for tokens, or borrows a share of the bucket.

mod bucket;
mod share;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use bucket::Spec;
pub(crate) use bucket::{Bucket, Exchange};
use parking_lot::{Mutex, RwLock};
use skillway_contract::{Contract, Rate};
use skillway_proto::{MeshError, Reason};
use tokio::sync::mpsc;

/// The buckets that need the leader's attention. A bucket is in it once for each round of waiting calls.
pub(crate) type Inbox = mpsc::UnboundedReceiver<Arc<Bucket>>;

pub(crate) struct Limits {
    skills: Mutex<HashMap<String, Arc<SkillLimits>>>,
    attention: mpsc::UnboundedSender<Arc<Bucket>>,
    /// How many routers share the limits.
    routers: AtomicU32,
    cut_off: AtomicBool,
    problem: Mutex<Option<String>>,
}

/// One version's buckets, which outlive its forms and snapshots.
pub(crate) struct SkillLimits {
    all_callers: Arc<Bucket>,
    per_caller: RwLock<HashMap<String, Arc<Bucket>>>,
}

impl Limits {
    pub(crate) fn new() -> (Arc<Self>, Inbox) {
        let (attention, inbox) = mpsc::unbounded_channel();
        (
            Arc::new(Self {
                skills: Mutex::default(),
                attention,
                routers: AtomicU32::new(1),
                cut_off: AtomicBool::new(false),
                problem: Mutex::default(),
            }),
            inbox,
        )
    }

    pub(crate) fn of_skill(&self, name: &str, version: &str) -> Arc<SkillLimits> {
        let new = |key: &String| {
            Arc::new(SkillLimits { all_callers: Bucket::new(key.clone()), per_caller: RwLock::default() })
        };
        self.skills.lock().entry(format!("{name}@{version}")).or_insert_with_key(new).clone()
    }

    /// Why no leader answers, if none does.
    pub(crate) fn problem(&self) -> Option<String> {
        self.problem.lock().clone()
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.cut_off.load(Ordering::Relaxed)
    }

    /// Records whether a leader answers, and returns whether that is news.
    pub(crate) fn set_problem(&self, problem: Option<String>, routers: u32) -> bool {
        let cut_off = problem.is_some();
        *self.problem.lock() = problem;
        // In an outage the others' leases lapse though they are alive, so the count does not fall then.
        let counted = if cut_off { self.routers.load(Ordering::Relaxed) } else { 1 };
        self.routers.store(routers.max(counted), Ordering::Relaxed);
        self.cut_off.swap(cut_off, Ordering::Relaxed) != cut_off
    }

    /// Forgets the buckets that hold nothing worth keeping.
    pub(crate) fn sweep(&self) {
        let skills: Vec<Arc<SkillLimits>> = {
            let mut skills = self.skills.lock();
            skills.retain(|_, limits| Arc::strong_count(limits) > 1 || !limits.all_callers.is_idle());
            skills.values().cloned().collect()
        };
        for limits in skills {
            limits.per_caller.write().retain(|_, bucket| Arc::strong_count(bucket) > 1 || !bucket.is_idle());
        }
    }

    /// Takes a token from the caller's bucket and then from the skill's, so that one caller's excess costs others nothing.
    pub(crate) async fn admit(
        &self,
        buckets: &SkillLimits,
        contract: &Contract,
        principal: &str,
    ) -> Result<(), MeshError> {
        let limit = contract.rate_limit.unwrap_or_default();
        let refusal = |whose: &str, rate: Rate, wait| {
            let message = format!("{} is limited to {rate} {whose}; try again in {wait:.1?}", contract.name);
            MeshError::new(Reason::RateLimited, message).with_retry_after(wait)
        };
        if let Some(rate) = limit.per_caller {
            // Tokens are not refunded, so the caller's is not taken for a call that the skill's bucket will refuse.
            if let (Some(all), Some(wait)) = (limit.rate, buckets.all_callers.known_wait()) {
                return Err(refusal("by its `rate_limit.rate`", all, wait));
            }
            let taken = buckets.of_caller(principal).take(self, Spec::new(rate, None)).await;
            taken.map_err(|wait| refusal("for each caller by its `rate_limit.per_caller`", rate, wait))?;
        }
        if let Some(rate) = limit.rate {
            let taken = buckets.all_callers.take(self, Spec::new(rate, limit.burst)).await;
            taken.map_err(|wait| refusal("by its `rate_limit.rate`", rate, wait))?;
        }
        Ok(())
    }
}

impl SkillLimits {
    fn of_caller(&self, principal: &str) -> Arc<Bucket> {
        if let Some(bucket) = self.per_caller.read().get(principal) {
            return bucket.clone();
        }
        let new = || Bucket::new(format!("{} {principal}", self.all_callers.key));
        self.per_caller.write().entry(principal.to_owned()).or_insert_with(new).clone()
    }
}
