//! Outcomes in the form that the command line, HTTP and MCP all give them.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use skillway_contract::json::Json;
use skillway_proto::{
    MeshError,
    v1::{self, Deprecation, Fallback, InvokeResponse},
};

/// A call's outcome as JSON.
#[derive(Serialize)]
pub struct CallReport {
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
    run_id: String,
    #[serde(flatten)]
    answered: Option<Answered>,
}

#[derive(Serialize)]
struct Answered {
    cached: bool,
    attempts: u32,
    replayed: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    summary: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    served_by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fallback: Option<Fallback>,
    #[serde(rename = "x-skill-deprecated", skip_serializing_if = "Option::is_none")]
    deprecation: Option<Deprecation>,
}

impl From<Result<InvokeResponse, MeshError>> for CallReport {
    fn from(outcome: Result<InvokeResponse, MeshError>) -> Self {
        match outcome {
            Ok(answer) => Self {
                status: answer.status().label(),
                output: embedded(&answer.output_json),
                error: answer.error.as_ref().map(error_json),
                run_id: answer.run_id,
                answered: Some(Answered {
                    cached: answer.cached,
                    attempts: answer.attempts,
                    replayed: answer.replayed,
                    version: answer.version,
                    summary: answer.summary,
                    served_by: answer.served_by,
                    fallback: answer.fallback,
                    deprecation: answer.deprecation,
                }),
            },
            Err(error) => Self {
                status: error.status().label(),
                output: None,
                error: Some(error_json(&error)),
                run_id: error.run_id.clone(),
                answered: None,
            },
        }
    }
}

/// JSON text as a part of a larger value, on one line and with its digits; `None` if it is empty.
///
/// Put it in a struct: `json!` would round its numbers.
pub fn embedded(text: &str) -> Option<Box<RawValue>> {
    let is_one_line = ['\n', '\r'].into_iter().all(|line_break| !text.contains(line_break));
    RawValue::from_string(if is_one_line { text.to_owned() } else { Json::parse(text).ok()?.to_string() }).ok()
}

/// An error with the fields that are set.
pub fn error_json(error: &v1::Error) -> Value {
    let violations =
        error.violations.iter().map(|violation| json!({"path": violation.path, "expected": violation.expected}));
    let mut fields = json!({
        "reason": error.reason,
        "message": error.message,
        "blame": error.blame().label(),
        "handler": error.handler().label(),
        "approval_id": error.approval_id,
        "retry_after_ms": error.retry_after_ms,
        "violations": violations.collect::<Value>(),
        "skill_code": error.skill_code,
        "last_state": error.last_state,
        "last_event": error.last_event,
        "fallback_message": error.fallback_message,
    });
    let is_unset = |value: &Value| *value == "" || *value == 0 || *value == json!([]);
    fields.as_object_mut().expect("an object").retain(|key, value| key == "message" || !is_unset(value));
    fields
}

/// Spells out the characters that move the cursor, or reorder or hide text, in the form that JSON has for them.
pub fn inert(text: &str) -> String {
    let steers = |character: char| {
        (character.is_control() && !matches!(character, '\n' | '\t'))
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let (mut shown, mut copied) = (String::with_capacity(text.len()), 0);
    for (at, character) in text.char_indices().filter(|(_, character)| steers(*character)) {
        shown.push_str(&text[copied..at]);
        shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        copied = at + character.len_utf8();
    }
    shown + &text[copied..]
}
