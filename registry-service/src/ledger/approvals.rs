//! Approvals, from request to audit record. Routers decide who may ask what; this keeps the states in order.

use std::{ops::Bound, time::Duration};

use prost::Message;
use skillway_contract::Digest;
use skillway_proto::{
    MAX_APPROVAL_ARGUMENTS_BYTES, MeshError, Reason,
    v1::{self, Approval, ApprovalState, Decision},
};
use skillway_transport::{random_id, unix_ms};
use tokio::time::Instant;

use super::{
    Ledger, after,
    mirror::Kind,
    records::{APPROVALS, ApprovalRecord, body_key},
};
use crate::{
    record::{self, until_committed},
    store::{Revision, Transaction},
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUDIT_KEPT_FOR: Duration = DAY.saturating_mul(30);
const MAX_PENDING_PER_CALLER: usize = 500;
const MAX_WAIT: Duration = Duration::from_secs(60);
const PAGE_APPROVALS: usize = 100;
const PAGE_BYTES: u64 = 2 << 20;

fn record_key(id: &str) -> String {
    format!("{APPROVALS}{id:.64}")
}

/// The id of the approval that stands for every call by this caller and user of this fingerprint.
fn standing_id(call: &Approval) -> String {
    let digest = Digest::default().field(&call.caller).field(&call.user).field([u8::from(call.user_verified)]);
    format!("always-{}", digest.field(&call.fingerprint).short_hex())
}

fn rewrite(transaction: Transaction, record: &ApprovalRecord, modified: Revision) -> Transaction {
    let key = record_key(&record.approval.id);
    transaction.guard(&key, Some(modified)).put(key, record::encode(record))
}

impl Ledger {
    async fn approval_record(&self, id: &str) -> Result<Option<(ApprovalRecord, Revision)>, MeshError> {
        record::read(&*self.store, &record_key(id)).await
    }

    async fn existing_approval(&self, id: &str) -> Result<(ApprovalRecord, Revision), MeshError> {
        self.approval_record(id).await?.ok_or_else(|| MeshError::new(Reason::NotFound, "there is no such approval"))
    }

    async fn with_arguments(&self, record: ApprovalRecord) -> Result<Approval, MeshError> {
        let arguments = record::read(&*self.store, &body_key(&record_key(&record.approval.id))).await?;
        Ok(Approval {
            state: record.state().into(),
            arguments_json: arguments.unwrap_or_default().0,
            ..record.approval
        })
    }

    pub(crate) async fn request_approval(
        &self,
        request: v1::RequestApprovalRequest,
    ) -> Result<v1::RequestApprovalResponse, MeshError> {
        let mut call = request.call.unwrap_or_default();
        if let Some((standing, _)) = self.approval_record(&standing_id(&call)).await?
            && standing.state() == ApprovalState::Always
        {
            return Ok(v1::RequestApprovalResponse { id: standing.approval.id, standing: true, approved: false });
        }
        if call.arguments_json.len() > MAX_APPROVAL_ARGUMENTS_BYTES {
            return Err(MeshError::new(
                Reason::TooLarge,
                "the arguments of a call that needs an approval hold 256 KiB at most",
            ));
        }
        self.follower.ready().await?;
        if let Some((id, state)) = self.open_twin(&call.caller, &request.call_digest, request.take_approved)? {
            return Ok(v1::RequestApprovalResponse { id, standing: false, approved: state == ApprovalState::Approved });
        }
        let body = record::encode(&std::mem::take(&mut call.arguments_json));
        let id = format!("{:08x}{:.12}", unix_ms() / 1000, random_id());
        let approval = Approval {
            id: id.clone(),
            state: ApprovalState::Pending.into(),
            requested_at_ms: unix_ms(),
            expires_at_ms: after(self.approval_ttl),
            ..call
        };
        let record = ApprovalRecord {
            approval,
            call_digest: request.call_digest,
            forget_at_ms: after(self.approval_ttl + DAY),
            body_bytes: body.len() as u64,
        };
        let _room = self.make_room(Kind::Approval, record.encoded_len() as u64 + record.body_bytes).await?;
        let key = record_key(&id);
        self.commit(Transaction::default().put(body_key(&key), body).put(key, record::encode(&record))).await?;
        audit(&record.approval);
        Ok(v1::RequestApprovalResponse { id, ..Default::default() })
    }

    /// The open approval for this very call, so that an agent that asks again does not fill the queue.
    fn open_twin(
        &self,
        caller: &str,
        call_digest: &str,
        take_approved: bool,
    ) -> Result<Option<(String, ApprovalState)>, MeshError> {
        let contents = self.contents.lock();
        let unspent = || contents.unspent.get(caller).into_iter().flatten().map(|id| &contents.approvals[id]);
        let twin = |state| unspent().find(|record| record.call_digest == call_digest && record.state() == state);
        match twin(ApprovalState::Approved).filter(|_| take_approved).or_else(|| twin(ApprovalState::Pending)) {
            None if unspent().filter(|record| record.state() == ApprovalState::Pending).count()
                >= MAX_PENDING_PER_CALLER =>
            {
                Err(MeshError::new(
                    Reason::StoreFull,
                    format!("a caller has {MAX_PENDING_PER_CALLER} pending approvals at most"),
                ))
            }
            twin => Ok(twin.map(|record| (record.approval.id.clone(), record.state()))),
        }
    }

    pub(crate) async fn read_approval(&self, request: v1::ReadApprovalRequest) -> Result<Approval, MeshError> {
        let mut record = self.existing_approval(&request.id).await?.0;
        let until_expiry = Duration::from_millis(record.approval.expires_at_ms.saturating_sub(unix_ms()) + 1);
        let deadline = Instant::now() + Duration::from_millis(request.wait_ms).min(MAX_WAIT).min(until_expiry);
        while record.state() == ApprovalState::Pending && Instant::now() < deadline {
            let next_change = self.follower.next_change();
            let decided = self
                .contents
                .lock()
                .approvals
                .get(&request.id)
                .filter(|seen| seen.state() != ApprovalState::Pending)
                .cloned();
            match decided {
                Some(decided) => record = decided,
                None => drop(tokio::time::timeout_at(deadline, next_change).await),
            }
        }
        self.with_arguments(record).await
    }

    pub(crate) async fn scan_approvals(
        &self,
        request: v1::ScanApprovalsRequest,
    ) -> Result<v1::ScanApprovalsResponse, MeshError> {
        self.follower.ready().await?;
        let (mut records, mut bytes, mut page) = (Vec::new(), 0, v1::ScanApprovalsResponse::default());
        for (id, record) in self
            .contents
            .lock()
            .approvals
            .range::<str, _>((Bound::Included(request.page_token.as_str()), Bound::Unbounded))
        {
            if records.len() == PAGE_APPROVALS || bytes > PAGE_BYTES {
                page.next_page_token.clone_from(id);
                break;
            }
            if request.all || record.state() == ApprovalState::Pending {
                bytes += record.body_bytes;
                records.push(record.clone());
            }
        }
        page.approvals =
            futures_util::future::try_join_all(records.into_iter().map(|record| self.with_arguments(record))).await?;
        Ok(page)
    }

    pub(crate) async fn decide(&self, request: &v1::RecordDecisionRequest) -> Result<Approval, MeshError> {
        use ApprovalState::{Always, Approved, Denied, Pending};
        let record = until_committed(|| async {
            let (mut record, modified) = self.existing_approval(&request.id).await?;
            let state = match (request.decision(), record.state()) {
                (Decision::Unspecified, _) => {
                    return Err(MeshError::new(Reason::InvalidRequest, "the decision is not set"));
                }
                (Decision::Approve, Approved) | (Decision::Deny, Denied) => return Ok(Some(record)),
                (Decision::Approve, Pending) | (Decision::Always, Pending | Approved) => Approved,
                (Decision::Deny, Pending | Approved | Always) => Denied,
                (_, state) => {
                    return Err(MeshError::new(Reason::ApprovalInvalid, format!("the approval is {}", state.label())));
                }
            };
            record.approval.set_state(state);
            record.approval.decided_by.clone_from(&request.decided_by);
            (record.approval.decided_at_ms, record.approval.expires_at_ms) = (unix_ms(), after(self.approval_ttl));
            record.forget_at_ms = after(AUDIT_KEPT_FOR + self.approval_ttl);
            let mut transaction = rewrite(Transaction::default(), &record, modified);
            if request.decision() == Decision::Always {
                let id = standing_id(&record.approval);
                let approval = Approval { id, state: Always.into(), expires_at_ms: 0, ..record.approval.clone() };
                let standing = ApprovalRecord { approval, forget_at_ms: u64::MAX, ..Default::default() };
                transaction = transaction.put(record_key(&standing.approval.id), record::encode(&standing));
            }
            Ok(self.commit(transaction).await?.then_some(record).inspect(|record| audit(&record.approval)))
        });
        self.with_arguments(record.await?).await
    }

    pub(super) async fn spend_approval(
        &self,
        transaction: Transaction,
        run: &v1::ClaimRunRequest,
    ) -> Result<Transaction, MeshError> {
        let found = self.approval_record(&run.approval_id).await?;
        let Some((mut record, modified)) =
            found.filter(|(record, _)| record.call_digest == run.call_digest && record.body_bytes > 0)
        else {
            let message =
                "the approval is not for this caller, user, skill and arguments; call without it to ask for one";
            return Err(MeshError::new(Reason::ApprovalInvalid, message));
        };
        let mut refusal = match record.state() {
            ApprovalState::Spent if record.approval.run_id == run.run_id => return Ok(transaction),
            ApprovalState::Approved => {
                record.approval.set_state(ApprovalState::Spent);
                record.approval.run_id.clone_from(&run.run_id);
                return Ok(rewrite(transaction, &record, modified));
            }
            ApprovalState::Pending => MeshError::new(Reason::NeedsApproval, "the approval has not been decided yet"),
            ApprovalState::Denied => {
                MeshError::new(Reason::ApprovalDenied, format!("{} denied the call", record.approval.decided_by))
            }
            state => {
                // A call with the same key may have spent it since the key was read. This guard fails, so the claim starts over.
                if let Some(key) = &run.key
                    && self.look_up(key).await?.state.is_some()
                {
                    return Ok(transaction.guard(record_key(&run.approval_id), None));
                }
                MeshError::new(
                    Reason::ApprovalInvalid,
                    format!("the approval is {}; call without it to ask for another", state.label()),
                )
            }
        };
        refusal.approval_id.clone_from(&run.approval_id);
        Err(refusal)
    }

    pub(super) async fn give_back_approval(
        &self,
        transaction: Transaction,
        run: &v1::FinishRunRequest,
    ) -> Result<Transaction, MeshError> {
        Ok(match self.approval_record(&run.approval_id).await? {
            Some((mut record, modified))
                if record.state() == ApprovalState::Spent && record.approval.run_id == run.run_id =>
            {
                record.approval.set_state(ApprovalState::Approved);
                record.approval.run_id.clear();
                rewrite(transaction, &record, modified)
            }
            _ => transaction,
        })
    }
}

fn audit(approval: &Approval) {
    let Approval { id, caller, user, skill, decided_by, .. } = approval;
    tracing::info!(target: "skillway::audit", id, state = approval.state().label(), caller, user, skill, decided_by, "approval");
}
