//! Skills as the tools of a model: their names, their definitions for each provider, and calls by those names.

mod names;
mod schema;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
pub(crate) use names::{CALL, FIND, PLAN, READ, tool_name};
pub(crate) use schema::parameters;
use skillway_contract::{Contract, json::Json};
use skillway_proto::{MeshError, Reason, v1::InvokeRequest};
use skillway_transport::mux::ProgressSink;
use tower::Service;

use crate::{
    caller::{Caller, Envelope},
    mesh::Mesh,
    path::{Call, CallPath, Outcome},
};

const OPENAI_DESCRIPTION_CHARACTERS: usize = 1024;

/// The API that definitions are written for.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    OpenAi,
    OpenAiResponses,
    Anthropic,
    Gemini,
}

impl Format {
    /// `None` when the request asks for no definitions.
    pub(crate) fn requested(name: &str) -> Result<Option<Self>, MeshError> {
        Ok(Some(match name {
            "" => return Ok(None),
            "openai" => Self::OpenAi,
            "openai-responses" => Self::OpenAiResponses,
            "anthropic" => Self::Anthropic,
            "gemini" => Self::Gemini,
            _ => {
                let message = "`tool_format` must be openai, openai-responses, anthropic or gemini";
                return Err(MeshError::new(Reason::InvalidRequest, message));
            }
        }))
    }

    /// The value of `tools` in a request to the provider, as JSON text.
    pub(crate) fn tools<'a>(self, contracts: impl Iterator<Item = &'a Contract>) -> String {
        let definitions: Vec<Json<'a>> = contracts.map(|contract| self.define(contract)).collect();
        let tools = match self {
            Self::Gemini if !definitions.is_empty() => {
                vec![object([("functionDeclarations", Json::Array(definitions))])]
            }
            _ => definitions,
        };
        Json::Array(tools).to_string()
    }

    fn define(self, contract: &Contract) -> Json<'_> {
        let (name, parameters) = (("name", text(tool_name(contract))), parameters(contract));
        let described =
            |characters: usize| ("description", text(description(contract).chars().take(characters).collect()));
        let function = ("type", text("function".to_owned()));
        match self {
            Self::OpenAi => {
                let definition = object([name, described(OPENAI_DESCRIPTION_CHARACTERS), ("parameters", parameters)]);
                object([function, ("function", definition)])
            }
            // Strict mode would make every optional argument required.
            Self::OpenAiResponses => object([
                function,
                name,
                described(OPENAI_DESCRIPTION_CHARACTERS),
                ("parameters", parameters),
                ("strict", Json::Bool(false)),
            ]),
            Self::Anthropic => object([name, described(usize::MAX), ("input_schema", parameters)]),
            // `parameters` takes only a subset of OpenAPI 3.0, without references or maps.
            Self::Gemini => object([name, described(usize::MAX), ("parametersJsonSchema", parameters)]),
        }
    }
}

pub(crate) fn object<'a, const MEMBERS: usize>(members: [(&'a str, Json<'a>); MEMBERS]) -> Json<'a> {
    Json::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

pub(crate) fn text(text: String) -> Json<'static> {
    Json::String(text.into())
}

/// All that the contract says of when to call it.
pub(crate) fn description(contract: &Contract) -> String {
    let what = if contract.description.is_empty() { &contract.name } else { &contract.description };
    let advice = [("Use when", &contract.when_to_use), ("Not for", &contract.when_not_to_use)];
    let advice = advice.into_iter().filter(|(_, when)| !when.is_empty());
    advice.fold(what.clone(), |said, (label, when)| format!("{said}\n{label}: {when}"))
}

/// The contract behind a skill's name or tool name, whoever asks.
pub(crate) fn contract_of(mesh: &Mesh, name: &str) -> Option<Arc<Contract>> {
    names::find(mesh, name).or_else(|| Some(mesh.catalogue.get(name).ok()?.form.contract.clone()))
}

/// Turns a call by a made-up tool name into a call of its skill. Any other call stays as it is.
pub(crate) fn resolve(mesh: &Mesh, caller: &Caller, request: &mut InvokeRequest) -> Result<(), MeshError> {
    let Some(contract) = names::find(mesh, &request.skill).filter(|contract| caller.may_call(contract)) else {
        return Ok(());
    };
    request.skill.clone_from(&contract.name);
    if schema::is_wrapped(&contract) {
        request.arguments_json = schema::unwrap(&request.arguments_json)?;
    }
    Ok(())
}

/// Calls a skill by its name or its tool name.
pub(crate) fn invoke(
    path: &mut CallPath,
    mut request: InvokeRequest,
    envelope: Arc<Envelope>,
    timeout: Option<Duration>,
    progress: Option<ProgressSink>,
) -> BoxFuture<'static, Outcome> {
    if !names::is_made_up(&request.skill) {
        return path.call(Call::new(request, envelope, timeout, progress));
    }
    let mut path = path.clone();
    Box::pin(async move {
        let user_token = if request.user_token.is_empty() { &envelope.user_token } else { &request.user_token };
        let caller = Caller::authenticate(&path.mesh, envelope.token.as_deref(), user_token).await?;
        resolve(&path.mesh, &caller, &mut request)?;
        path.call(Call::new(request, envelope, timeout, progress)).await
    })
}
