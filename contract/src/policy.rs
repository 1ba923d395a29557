//! The parts of a contract that say how calls are retried, limited and cached.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Period, Rate};

/// How an idempotent skill is tried again after a timeout or a passing fault.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// Attempts in all, from 1 to 10: 2 means one retry.
    pub max_attempts: u32,
    /// The pause before the first retry. It doubles each time, and is jittered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Period>,
}

/// Token buckets for a skill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    /// The rate for all callers together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// How many calls may come at once. Defaults to the count in `rate`: 50 for `50/s`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst: Option<u32>,
    /// The rate for each principal, whose count is also its burst.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_caller: Option<Rate>,
}

/// Who shares a skill's results, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    /// Who shares them.
    pub class: CacheClass,
    /// For how long, in place of the class's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<Period>,
}

/// The kinds of cacheable result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheClass {
    /// The same input always gives the same result. Shared by all callers, for 24 hours.
    Pure,
    /// The same for everyone, but it ages. Shared by all callers, for 5 minutes.
    Fresh,
    /// Belongs to one caller, user and conversation. Cached only when a TTL is set.
    User,
}

impl CacheClass {
    /// Whether one caller's result is given to another.
    pub fn is_shared(self) -> bool {
        self != Self::User
    }
}

impl Cache {
    /// How long a result is kept; `None` when it is not.
    pub fn lifetime(&self) -> Option<Duration> {
        match (self.ttl, self.class) {
            (Some(ttl), _) => Some(ttl.0).filter(|ttl| !ttl.is_zero()),
            (None, CacheClass::Pure) => Some(Duration::from_secs(24 * 60 * 60)),
            (None, CacheClass::Fresh) => Some(Duration::from_secs(5 * 60)),
            (None, CacheClass::User) => None,
        }
    }
}
