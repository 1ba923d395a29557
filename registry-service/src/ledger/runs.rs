//! Claiming a run's key and approval before it is dispatched, and storing how it ended.

use std::time::Duration;

use prost::Message;
use skillway_proto::{
    MAX_STORED_ANSWER_BYTES, MeshError, Reason,
    v1::{self, KeyState, key_state::State},
};
use skillway_transport::unix_ms;

use super::{
    Ledger, after,
    mirror::Kind,
    records::{KEYS, KeyRecord, body_key},
};
use crate::{
    record::{self, until_committed},
    store::Transaction,
};

const KEY_KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Time for a router to store an answer after its run, and for the clocks of two registries to differ.
const FINISHING_TIME: Duration = Duration::from_secs(30);

/// An answer, and the fields that travel with it.
const MAX_BODY_BYTES: usize = MAX_STORED_ANSWER_BYTES + 1024;

fn record_key(key: &v1::KeyUse) -> String {
    format!("{KEYS}{:.64}", key.key)
}

impl Ledger {
    pub(crate) async fn look_up(&self, key: &v1::KeyUse) -> Result<KeyState, MeshError> {
        match record::read(&*self.store, &record_key(key)).await? {
            Some((record, _)) => self.state_of(key, record).await,
            None => Ok(KeyState::default()),
        }
    }

    async fn state_of(&self, key: &v1::KeyUse, record: KeyRecord) -> Result<KeyState, MeshError> {
        let mut error = if record.arguments != key.arguments {
            MeshError::new(Reason::KeyConflict, "the idempotency key was used with other arguments; use a new key")
        } else if record.ends_by_ms == 0 {
            let answer = record::read(&*self.store, &body_key(&record_key(key))).await?;
            return Ok(answer.map(|(state, _)| state).unwrap_or_default());
        } else if unix_ms() < record.ends_by_ms && self.catalogue.router_is_alive(&record.router_id).await? {
            return Ok(KeyState { state: Some(State::Running(record.run_id)) });
        } else {
            MeshError::new(
                Reason::OutcomeUnknown,
                "the router that ran the call with this key was lost; it is not run again",
            )
        };
        error.run_id = record.run_id;
        Ok(KeyState { state: Some(State::Error(error.into())) })
    }

    /// Returns `None` once the run holds its key and has spent its approval, or else the state of the key.
    pub(crate) async fn claim(&self, request: &v1::ClaimRunRequest) -> Result<Option<KeyState>, MeshError> {
        until_committed(|| async {
            let (mut transaction, mut _room) = (Transaction::default(), None);
            if let Some(key) = &request.key {
                match record::read::<KeyRecord>(&*self.store, &record_key(key)).await? {
                    Some((record, _)) if record.run_id == request.run_id => return Ok(Some(None)),
                    Some((record, _)) => {
                        // A record that was forgotten between the two reads leaves the key free to claim.
                        return Ok(Some(self.state_of(key, record).await?)
                            .filter(|taken| taken.state.is_some())
                            .map(Some));
                    }
                    None => {}
                }
                let answer = request
                    .answer
                    .clone()
                    .map(|answer| record::encode(&KeyState { state: Some(State::Answer(answer)) }));
                let longest = Duration::from_millis(request.longest_ms) + FINISHING_TIME;
                let body_bytes = answer.as_ref().map_or(MAX_BODY_BYTES, Vec::len);
                let value = record::encode(&KeyRecord {
                    arguments: format!("{:.64}", key.arguments),
                    run_id: request.run_id.clone(),
                    router_id: request.router_id.clone(),
                    ends_by_ms: if answer.is_some() { 0 } else { after(longest) },
                    forget_at_ms: after(longest + KEY_KEPT_FOR),
                    body_bytes: body_bytes as u64,
                });
                _room = Some(self.make_room(Kind::Key, (value.len() + body_bytes) as u64).await?);
                transaction = transaction.guard(record_key(key), None).put(record_key(key), value);
                if let Some(answer) = answer {
                    transaction = transaction.put(body_key(&record_key(key)), answer);
                }
            }
            if !request.approval_id.is_empty() {
                transaction = self.spend_approval(transaction, request).await?;
            }
            Ok(self.commit(transaction).await?.then_some(None))
        })
        .await
    }

    pub(crate) async fn finish(&self, request: &v1::FinishRunRequest) -> Result<(), MeshError> {
        if request.outcome.as_ref().is_some_and(|outcome| outcome.encoded_len() > MAX_BODY_BYTES) {
            return Err(MeshError::new(Reason::TooLarge, "an answer over 64 KiB is not stored"));
        }
        until_committed(|| async {
            let mut transaction = Transaction::default();
            if let Some(key) = request.key.as_ref().map(record_key)
                && let Some((record, modified)) = record::read::<KeyRecord>(&*self.store, &key).await?
                && record.run_id == request.run_id
                && record.ends_by_ms != 0
            {
                transaction = transaction.guard(&key, Some(modified));
                transaction = match request.outcome.as_ref().map(record::encode) {
                    None => transaction.delete(key),
                    Some(body) => {
                        let record = KeyRecord {
                            ends_by_ms: 0,
                            forget_at_ms: after(KEY_KEPT_FOR),
                            body_bytes: body.len() as u64,
                            ..record
                        };
                        transaction.put(body_key(&key), body).put(key, record::encode(&record))
                    }
                };
            }
            if request.outcome.is_none() && !request.approval_id.is_empty() {
                transaction = self.give_back_approval(transaction, request).await?;
            }
            Ok(self.commit(transaction).await?.then_some(()))
        })
        .await
    }
}
