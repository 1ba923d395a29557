//! Selection as the router offers it: `Select`, `Ask` and feedback.

mod ask;
mod feedback;
mod learned;

use std::{sync::Arc, time::Duration};

pub(crate) use ask::ask;
pub(crate) use feedback::{feedback, list_feedback, remove_feedback};
use learned::Learned;
use skillway_contract::Contract;
use skillway_proto::{MeshError, Reason, v1};
/// How skills are picked.
pub use skillway_selection::Options as SelectionOptions;
use skillway_selection::{Error, Request, Selection, Selector, Tokens, Turn};

use crate::{caller::Caller, coordinator::Coordinator, mesh::Mesh, tools::Format};

const OVERLOAD_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Selecting {
    selector: Selector,
    learned: Learned,
    drafts: ask::Drafts,
}

impl Selecting {
    /// Called on the runtime that follows the catalogue.
    pub(crate) fn start(options: SelectionOptions, coordinator: Coordinator) -> anyhow::Result<Self> {
        let selector = Selector::start(options);
        Ok(Self { learned: Learned::follow(coordinator, selector.clone()), selector, drafts: ask::drafts() })
    }

    /// Called just before a change to the offered skills becomes visible to calls.
    pub(crate) fn update(&self, changed: Vec<Arc<Contract>>, removed: Vec<String>) {
        self.selector.update(changed, removed);
    }
}

pub(crate) async fn select(
    mesh: &Mesh,
    caller: Caller,
    request: v1::SelectRequest,
) -> Result<v1::SelectResponse, MeshError> {
    let format = Format::requested(&request.tool_format)?;
    let request = request_of(caller, request)?;
    is_ready(mesh).await?;
    let selection = mesh.selecting.selector.select(&request).await.map_err(refusal)?;
    let shortlist = selection.candidates.iter().map(|candidate| &*candidate.contract);
    let tools_json = format.map(|format| format.tools(shortlist)).unwrap_or_default();
    Ok(v1::SelectResponse { tools_json, ..response(selection) })
}

/// With no catalogue yet, "no skill fits" would be a lie.
async fn is_ready(mesh: &Mesh) -> Result<(), MeshError> {
    mesh.catalogue.snapshot()?;
    mesh.selecting.learned.first_heard().await;
    Ok(())
}

fn request_of(caller: Caller, request: v1::SelectRequest) -> Result<Request, MeshError> {
    let turn = |turn: v1::Turn| match &*turn.role {
        role @ ("user" | "assistant") => Ok(Turn { from_user: role == "user", text: turn.text }),
        _ => Err(MeshError::new(Reason::InvalidRequest, "a turn's role must be `user` or `assistant`")),
    };
    let request = Request {
        text: request.text,
        tags: request.tags,
        turns: request.turns.into_iter().map(turn).collect::<Result<_, _>>()?,
        known_json: request.known_json,
        sees_unguarded: caller.may_call_unguarded(),
        visible: Some(Arc::new(move |contract| caller.may_call(contract))),
    };
    request.check().map_err(refusal)?;
    Ok(request)
}

fn response(selection: Selection) -> v1::SelectResponse {
    let candidates = selection.candidates.into_iter().map(|candidate| v1::Candidate {
        name: candidate.contract.name.clone(),
        score: (f64::from(candidate.score) * 1e4).round() / 1e4,
        reasons: candidate.reasons,
        description: candidate.contract.description.clone(),
    });
    v1::SelectResponse {
        pick: selection.pick.unwrap_or_default(),
        candidates: candidates.collect(),
        model: selection.model,
        close: selection.close,
        notice: selection.notice.unwrap_or_default(),
        token_use: Some(token_use(selection.tokens)),
        cached: selection.cached,
        tools_json: String::new(),
    }
}

fn token_use(tokens: Tokens) -> v1::TokenUse {
    v1::TokenUse { input: tokens.input, output: tokens.output }
}

fn refusal(error: Error) -> MeshError {
    let message = error.to_string();
    match error {
        Error::Invalid(_) => MeshError::new(Reason::InvalidRequest, message),
        Error::TooLarge(_) => MeshError::new(Reason::TooLarge, message),
        Error::Overloaded(_) => MeshError::new(Reason::Overloaded, message).with_retry_after(OVERLOAD_PAUSE),
    }
}
