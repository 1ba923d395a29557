//! One tool of an MCP server, as a contract and a handler.

use std::sync::Arc;

use rmcp::{
    ServiceError,
    model::{self, CallToolRequestParams, CallToolResult, JsonObject, ServerResult, ToolAnnotations},
};
use serde_json::{Value, json};
use skillway_contract::{Contract, Digest, Schema, SideEffect, Verb, compile, json::Json};
use skillway_sdk::{Context, Skill, SkillError};
use tokio::sync::watch;

use super::{ServerConfig, config::Transport, connection::Connection, digits};
use crate::{
    definition::{Body, Definition},
    load::legal_name,
};

#[derive(Clone)]
pub(crate) struct Tool {
    server: String,
    name: String,
    annotations: ToolAnnotations,
    keeps_digits: bool,
    connection: watch::Receiver<Option<Arc<Connection>>>,
}

/// The skill `server.tool`. A tool that cannot be one is logged, and leaves the others alone.
pub(super) fn define(
    config: &ServerConfig,
    tool: &model::Tool,
    connection: watch::Receiver<Option<Arc<Connection>>>,
) -> Option<Arc<Definition>> {
    let server = legal_name(&config.name);
    let name = legal_name(&format!("{server}.{}", tool.name));
    let schema = |schema: &Arc<JsonObject>| digits::restore(json!(schema).to_string()).parse::<Schema>();
    let contract = schema(&tool.input_schema).and_then(|input| {
        let contract = Contract {
            description: tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default().to_owned(),
            tags: vec![server.clone()],
            input_schema: Some(input),
            output_schema: tool.output_schema.as_ref().map(schema).transpose()?,
            ..Contract::named(&name)
        };
        compile(&contract).map(|_| contract)
    });
    let contract = contract.inspect_err(|problem| tracing::error!("the MCP tool {name} is skipped: {problem}")).ok()?;
    let tool = Tool {
        server,
        name: tool.name.to_string(),
        annotations: tool.annotations.clone().unwrap_or_default(),
        keeps_digits: matches!(config.transport, Transport::Stdio { .. }),
        connection,
    };
    Some(Definition::listed_in(&config.file, contract, Body::Tool(tool)))
}

impl Tool {
    /// Takes the server's word for what the tool does. A hint that is left out has its default from the MCP
    /// specification: the tool writes, destroys, and reaches outside.
    pub(crate) fn apply_annotations(&self, contract: &mut Contract) {
        let hints = &self.annotations;
        let verb = match () {
            () if hints.read_only_hint == Some(true) => Verb::Read,
            () if hints.destructive_hint != Some(false) => Verb::Delete,
            () if hints.open_world_hint != Some(false) => Verb::Call,
            () => Verb::Write,
        };
        contract.side_effects = Some(vec![SideEffect { verb, resource: format!("mcp.{}", self.server) }]);
        contract.idempotent = hints.idempotent_hint.filter(|idempotent| *idempotent);
    }

    pub(crate) fn skill(&self, contract: Contract) -> Skill {
        let (tool, contract) = (self.clone(), Arc::new(contract));
        let build_id = Digest::default().field(contract.to_json()).short_hex();
        Skill::raw(contract.clone(), move |arguments, context| tool.clone().call(contract.clone(), arguments, context))
            .with_build_id(build_id)
    }

    async fn call(
        mut self,
        contract: Arc<Contract>,
        arguments: String,
        context: Context,
    ) -> Result<String, SkillError> {
        let params =
            CallToolRequestParams::new(self.name.clone()).with_arguments(exactly(&arguments, self.keeps_digits)?);
        let is_up = |connection: &Option<Arc<Connection>>| connection.as_ref().is_some_and(|open| !open.is_lost());
        let connection = self.connection.wait_for(is_up).await?.clone().expect("checked by the wait");
        match connection.call(params, &context).await {
            Ok(ServerResult::CallToolResult(result)) => output(result, &contract),
            Ok(_) => {
                Err(SkillError::new("the tool gave no result; it may want input or a task, which are not passed on"))
            }
            Err(ServiceError::McpError(error)) => {
                Err(SkillError::new(error.message).with_code(error.code.0.to_string()))
            }
            Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)) => {
                connection.lost.cancel();
                let message = format!("the MCP server {} was lost during the call, which may have run", self.server);
                Err(SkillError::retryable(message).with_code("OUTCOME_UNKNOWN"))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// The arguments as the MCP client holds them.
fn exactly(arguments: &str, keeps_digits: bool) -> Result<JsonObject, SkillError> {
    let mut arguments = Json::parse(arguments)?;
    if digits::mark(&mut arguments) && !keeps_digits {
        return Err(SkillError::new(
            "a number has more digits than 64 bits hold, and would reach this HTTP MCP server rounded",
        ));
    }
    match arguments.to_value() {
        Value::Object(arguments) => Ok(arguments),
        _ => Err(SkillError::new("the arguments of an MCP tool are an object")),
    }
}

fn output(result: CallToolResult, contract: &Contract) -> Result<String, SkillError> {
    let texts: Vec<&str> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    if result.is_error == Some(true) {
        return Err(SkillError::new(if texts.is_empty() { "the tool failed".to_owned() } else { texts.join("\n") }));
    }
    let Some(structured) = &result.structured_content else {
        return Ok(json!({"content": result.content}).to_string());
    };
    // Servers repeat the structured result as text, in which its numbers still have all their digits.
    let repeated = texts.iter().filter_map(|text| Json::parse(text).ok()).find(|json| json.to_value() == *structured);
    let structured = repeated.map_or_else(|| digits::restore(structured.to_string()), |json| json.to_string());
    if contract.output_schema.is_none() {
        return Ok(format!(r#"{{"content":{},"structuredContent":{structured}}}"#, json!(result.content)));
    }
    let media: Vec<_> = result.content.iter().filter(|block| block.as_text().is_none()).collect();
    if let Some(Json::Object(mut members)) = Json::parse(&structured).ok().filter(|_| !media.is_empty()) {
        members.push(("_content".into(), Json::parse(&json!(media).to_string())?.to_static()));
        let with_media = Json::Object(members).to_string();
        if compile(contract)?.check_output(&with_media).is_ok() {
            return Ok(with_media);
        }
        tracing::warn!("the output schema of {} has no room for its images or other content", contract.name);
    }
    Ok(structured)
}
