//! The ledger's keys and records. Answers and arguments are stored apart, so that registries need not hold them.

use prost::Message;
use skillway_proto::v1::{Approval, ApprovalState};
use skillway_transport::unix_ms;

pub(super) const PREFIX: &str = "ledger/";
pub(super) const KEYS: &str = "ledger/keys/";
pub(super) const APPROVALS: &str = "ledger/approvals/";

/// Where the answer or the arguments of the record at `key` are.
pub(super) fn body_key(key: &str) -> String {
    key.replacen(PREFIX, "bodies/", 1)
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct KeyRecord {
    #[prost(string, tag = "1")]
    pub(super) arguments: String,
    #[prost(string, tag = "2")]
    pub(super) run_id: String,
    #[prost(string, tag = "3")]
    pub(super) router_id: String,
    /// When the run must have ended; 0 once its answer is stored.
    #[prost(uint64, tag = "4")]
    pub(super) ends_by_ms: u64,
    #[prost(uint64, tag = "5")]
    pub(super) forget_at_ms: u64,
    /// The size of the answer; until there is one, the most that it can be.
    #[prost(uint64, tag = "6")]
    pub(super) body_bytes: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ApprovalRecord {
    /// Without its arguments.
    #[prost(message, required, tag = "1")]
    pub(super) approval: Approval,
    #[prost(string, tag = "2")]
    pub(super) call_digest: String,
    #[prost(uint64, tag = "3")]
    pub(super) forget_at_ms: u64,
    #[prost(uint64, tag = "4")]
    pub(super) body_bytes: u64,
}

impl ApprovalRecord {
    /// The state now. Expiry is never written; it follows from the clock.
    pub(super) fn state(&self) -> ApprovalState {
        match self.approval.state() {
            ApprovalState::Pending | ApprovalState::Approved if self.approval.expires_at_ms <= unix_ms() => {
                ApprovalState::Expired
            }
            state => state,
        }
    }
}
