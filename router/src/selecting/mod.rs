//! Selection as the router offers it: `Select`, `Ask` and feedback.

use std::{sync::Arc, time::Duration};

use skillway_contract::Contract;
use skillway_proto::{MeshError, Reason, v1};
use skillway_transport::auth::Principal;

use crate::{
    caller::{Caller, Envelope},
    coordinator::Coordinator,
    mesh::Mesh,
    path::CallPath,
};

/// How skills are picked.
#[derive(Clone, Debug, Default)]
pub struct SelectionOptions {}

pub(crate) struct Selecting;

impl Selecting {
    /// Called on the runtime that follows the catalogue.
    pub(crate) fn start(_: SelectionOptions, _: Coordinator) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// Called just before a change to the offered skills becomes visible to calls.
    pub(crate) fn update(&self, _changed: Vec<Arc<Contract>>, _removed: Vec<String>) {}
}

fn unsupported() -> MeshError {
    MeshError::new(Reason::InvalidRequest, "this router does not select")
}

pub(crate) async fn select(_: &Mesh, _: Caller, _: v1::SelectRequest) -> Result<v1::SelectResponse, MeshError> {
    Err(unsupported())
}

pub(crate) async fn ask(_: CallPath, _: Caller, _: Arc<Envelope>, _: Option<Duration>, _: v1::AskRequest) -> Result<v1::AskResponse, MeshError> {
    Err(unsupported())
}

pub(crate) async fn feedback(_: &Mesh, _: Caller, _: v1::FeedbackRequest) -> Result<v1::FeedbackResponse, MeshError> {
    Err(unsupported())
}

pub(crate) async fn list_feedback(_: &Mesh, _: &Principal, _: v1::ListFeedbackRequest) -> Result<v1::ListFeedbackResponse, MeshError> {
    Err(unsupported())
}

pub(crate) async fn remove_feedback(_: &Mesh, _: &Principal, _: v1::RemoveFeedbackRequest) -> Result<v1::RemoveFeedbackResponse, MeshError> {
    Err(unsupported())
}
