//! Sessions, for the revisions before 2026-07-28. The id holds all that there is to know of one, so none is stored.

use std::collections::HashMap;

use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use serde_json::Value;
use skillway_transport::random_id;
use tokio::sync::oneshot;

use super::wire::{Capabilities, Message};
use crate::caller::Caller;

pub(super) const SESSION_HEADER: &str = "mcp-session-id";
const WITH_FORMS: &str = "forms-";
const WITHOUT_FORMS: &str = "plain-";
const MAX_ID_BYTES: usize = 128;

pub(super) struct Session {
    pub(super) shows_forms: bool,
    /// The id with its principal, so that nobody reaches into another's session by naming it.
    scope: String,
}

/// A session id that no router gave out.
pub(super) struct UnknownSession;

impl Session {
    pub(super) fn new_id(capabilities: &Capabilities) -> HeaderValue {
        let kind = if capabilities.shows_forms() { WITH_FORMS } else { WITHOUT_FORMS };
        format!("{kind}{}", random_id()).parse().expect("letters and digits")
    }

    pub(super) fn read(headers: &HeaderMap, caller: &Caller) -> Result<Option<Self>, UnknownSession> {
        let Some(id) = headers.get(SESSION_HEADER) else { return Ok(None) };
        let is_ours =
            |id: &&str| id.len() <= MAX_ID_BYTES && (id.starts_with(WITH_FORMS) || id.starts_with(WITHOUT_FORMS));
        let id = id.to_str().ok().filter(is_ours).ok_or(UnknownSession)?;
        Ok(Some(Self { shows_forms: id.starts_with(WITH_FORMS), scope: format!("{id}\n{}", caller.principal.name) }))
    }
}

/// A later message of the client that a running call waits for.
pub(super) enum Awaited<'a> {
    CancellationOf(&'a Value),
    AnswerTo(&'a Value),
}

impl Awaited<'_> {
    fn key(&self, session: &Session) -> String {
        match self {
            Self::CancellationOf(id) => format!("{}\ncancel {id}", session.scope),
            Self::AnswerTo(id) => format!("{}\nanswer {id}", session.scope),
        }
    }
}

/// Takes such messages to their calls, which may be on other cores. A connection has one call, which bounds it.
#[derive(Default)]
pub(super) struct Waiting(Mutex<HashMap<String, oneshot::Sender<Value>>>);

struct Place<'a>(&'a Waiting, String);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

impl Waiting {
    /// Listens from now on. The value is an answer's result, and otherwise null.
    pub(super) fn wait<'a>(&'a self, session: &Session, awaited: Awaited<'_>) -> impl Future<Output = Value> + use<'a> {
        let (place, (sender, receiver)) = (Place(self, awaited.key(session)), oneshot::channel());
        self.0.lock().insert(place.1.clone(), sender);
        async move {
            let _place = place;
            match receiver.await {
                Ok(value) => value,
                // Another request with the same id has taken the place.
                Err(_) => std::future::pending().await,
            }
        }
    }

    /// Whether the message is of a kind that calls wait for.
    pub(super) fn deliver(&self, session: &Session, message: &Message<'_>) -> bool {
        let cancelled: Option<Value> = message.params_of("notifications/cancelled");
        let awaited = match (&cancelled, &message.id) {
            (Some(params), _) => Awaited::CancellationOf(&params["requestId"]),
            (None, Some(id)) if message.method.is_none() => Awaited::AnswerTo(id),
            _ => return false,
        };
        if let Some(sender) = self.0.lock().remove(&awaited.key(session)) {
            let _ = sender.send(message.result.clone().unwrap_or_default());
        }
        true
    }
}
