//! What a call gave, as a tool's result.

use rmcp::model::ContentBlock;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use skillway_contract::json::Json;
use skillway_proto::{MeshError, v1};

use crate::{
    mesh::Mesh,
    path::Outcome,
    report::{CallReport, error_json},
    tools,
};

#[derive(Serialize)]
#[serde(untagged)]
enum Block {
    Text {
        r#type: &'static str,
        text: String,
    },
    /// A block that the skill wrote.
    Own(Value),
}

fn text(text: String) -> Block {
    Block::Text { r#type: "text", text }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    content: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Box<RawValue>>,
    is_error: bool,
    #[serde(rename = "_meta")]
    meta: Meta,
    /// The approval that the call stopped for, if any.
    #[serde(skip)]
    pub(super) approval_id: String,
}

#[derive(Default, Serialize)]
struct Meta {
    /// The call's report, without its output.
    #[serde(rename = "skillway/run", skip_serializing_if = "Option::is_none")]
    run: Option<CallReport>,
}

/// The blocks in `value`, if all of it is blocks.
fn blocks(value: &Json<'_>) -> Option<Vec<Block>> {
    let Json::Array(items) = value else { return None };
    let block = |item: &Json<'_>| {
        Some(item.to_value()).filter(|item| serde_json::from_value::<ContentBlock>(item.clone()).is_ok())
    };
    items.iter().map(|item| block(item).map(Block::Own)).collect()
}

fn raw(text: String) -> Option<Box<RawValue>> {
    RawValue::from_string(text).ok()
}

impl ToolResult {
    pub(super) fn text(words: String) -> Self {
        Self { content: vec![text(words)], ..Self::default() }
    }

    pub(super) fn json(value: &Json<'_>) -> Self {
        let line = value.to_string();
        Self { structured_content: raw(line.clone()), ..Self::text(value.as_str().map_or(line, str::to_owned)) }
    }

    /// An error that the model reads. It has no structured content, which clients would hold to the output schema.
    pub(super) fn failed(error: &v1::Error) -> Self {
        let mut words = format!("{}: {}", error.reason, error.message);
        for violation in error.violations.iter().filter(|violation| !error.message.contains(&violation.expected)) {
            words += &format!("\n{}: {}", violation.path, violation.expected);
        }
        if error.retry_after_ms > 0 {
            words += &format!("\nTry again in {} ms.", error.retry_after_ms);
        }
        if !error.fallback_message.is_empty() {
            words += &format!("\nFor the user: {}", error.fallback_message);
        }
        Self { is_error: true, approval_id: error.approval_id.clone(), ..Self::text(words) }
    }

    pub(super) fn of(mut outcome: Outcome, mesh: &Mesh, tool: &str) -> Self {
        let result = match &mut outcome {
            Err(error) => Self::failed(error),
            Ok(v1::InvokeResponse { error: Some(error), .. }) => Self::failed(error),
            Ok(answer) => {
                let output = std::mem::take(&mut answer.output_json);
                let has_schema =
                    || tools::contract_of(mesh, tool).is_some_and(|contract| contract.output_schema.is_some());
                remarks(answer)
                    .fold(Self::of_output(Json::parse(&output).unwrap_or_default(), has_schema), Self::with_note)
            }
        };
        Self { meta: Meta { run: Some(outcome.into()) }, ..result }
    }

    /// A skill gives blocks, as the tools of MCP servers do, in `content`; or in `_content` beside fields of its own.
    fn of_output(mut output: Json<'_>, has_schema: impl Fn() -> bool) -> Self {
        let is_mcp = output.members().iter().all(|(key, _)| key == "content" || key == "structuredContent");
        if is_mcp && let Some(content) = output.get("content").and_then(blocks) {
            let structured = if has_schema() { Some(&output) } else { output.get("structuredContent") };
            return Self {
                content,
                structured_content: structured.map(Json::to_string).and_then(raw),
                ..Self::default()
            };
        }
        let extra = output.get("_content").and_then(blocks);
        if let (Some(_), Json::Object(members)) = (&extra, &mut output) {
            members.retain(|(key, _)| key != "_content");
        }
        let mut result = Self::json(&output);
        result.content.extend(extra.into_iter().flatten());
        result
    }

    pub(super) fn with_note(mut self, note: String) -> Self {
        self.content.push(text(note));
        self
    }

    pub(super) fn marked(self, is_error: bool, approval_id: String) -> Self {
        Self { is_error, approval_id, ..self }
    }

    /// The end of a call that stopped for an approval and did not get it. A plan keeps its report of what has run.
    pub(super) fn refused(self, refusal: &MeshError) -> Self {
        match self.structured_content {
            Some(_) => self.with_note(json!({"error": error_json(refusal)}).to_string()),
            None => Self::failed(refusal),
        }
    }

    /// Before 2026-07-28 a result has no type, and only an object can be structured content.
    pub(super) fn for_revision(mut self, stands_alone: bool) -> Self {
        self.result_type = stands_alone.then_some("complete");
        self.structured_content.take_if(|content| !stands_alone && !content.get().starts_with('{'));
        self
    }
}

/// What the model should know beside the result, since clients do not show it `_meta`.
fn remarks(answer: &v1::InvokeResponse) -> impl Iterator<Item = String> + use<> {
    let fallback = answer.fallback.as_ref().map(|fallback| {
        let source = if fallback.stale { "an expired cached result" } else { &answer.served_by };
        format!("This is a fallback: the skill failed with {}, and the result comes from {source}.", fallback.reason)
    });
    let deprecation = answer.deprecation.as_ref().map(deprecation_notice);
    [Some(answer.summary.clone()).filter(|summary| !summary.is_empty()), fallback, deprecation].into_iter().flatten()
}

pub(super) fn deprecation_notice(notice: &v1::Deprecation) -> String {
    match notice.successor.as_str() {
        "" => "This skill is deprecated.".to_owned(),
        successor => format!("This skill is deprecated; use {successor}."),
    }
}
