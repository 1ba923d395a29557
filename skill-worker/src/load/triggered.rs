//! The layout with `trigger` and `execute`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;
use skillway_contract::{
    Contract,
    json::Json,
    manifest::{Document, FileError},
};

use super::draft::{Draft, Raw};
use crate::definition::{Code, Entry, Function};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trigger {
    intents: Option<Raw>,
    keywords: Option<Raw>,
    entities_required: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Execute {
    entry: Function,
    timeout: Option<Raw>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Validation {
    schema: Raw,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "each permission is `scope: NAME` or `require_auth: true`")]
enum Permission {
    Bare(String),
    Keyed { scope: Option<String>, require_auth: Option<bool> },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write `message: TEXT`, or a list of such entries")]
enum Fallback {
    One(BTreeMap<String, serde_json::Value>),
    List(Vec<BTreeMap<String, serde_json::Value>>),
}

pub(super) fn read(mut document: Document) -> Result<(Contract, Code), FileError> {
    let source = document.clone();
    let execute: Execute = document.take("execute")?.ok_or_else(|| source.error("/execute", "needs an `entry`"))?;
    let trigger: Trigger = document.take("trigger")?.unwrap_or_default();
    let validation: Option<Validation> = document.take("validation")?;
    let validators = document.take("validators")?.unwrap_or_default();
    let hooks = document.take("hooks")?.unwrap_or_default();
    let fallback = document.take("fallback")?.map(|fallback| match fallback {
        Fallback::One(fields) => fields,
        // Of two entries of one kind, the first would be reached first.
        Fallback::List(entries) => entries.into_iter().rev().flatten().collect(),
    });

    let (mut scopes, mut needs_caller) = (Vec::new(), false);
    for permission in document.take::<Vec<Permission>>("permissions")?.unwrap_or_default() {
        match permission {
            Permission::Bare(scope) => scopes.push(scope),
            Permission::Keyed { scope, require_auth } => {
                scopes.extend(scope);
                needs_caller |= require_auth == Some(true);
            }
        }
    }
    let known_caller = needs_caller.then(|| json!([{"name": "known_caller", "expression": "context.principal != ''"}]));

    let schema =
        input_schema(validation.map(|validation| validation.schema), trigger.entities_required.unwrap_or_default());
    let contract = Draft::new(source)
        .set("tags", "/trigger/intents", &trigger.intents)
        .set("keywords", "/trigger/keywords", &trigger.keywords)
        .set("timeout", "/execute/timeout", &execute.timeout)
        .set("input_schema", "/validation/schema", &schema)
        .set("permissions", "/permissions", &scopes)
        .set("preconditions", "/permissions", &known_caller)
        .set("fallback", "/fallback", &fallback)
        .finish(&document)?;
    Ok((contract, Code { entry: Entry::Function(execute.entry), validators, hooks, ..Code::default() }))
}

/// The schema as it was written, unless it has to be made to require more of the entities.
fn input_schema(written: Option<Raw>, entities: Vec<String>) -> Option<Raw> {
    let text = written.as_ref().map_or(r#"{"type":"object"}"#, |schema| schema.get());
    let schema = Json::parse(text).ok()?;
    let mut required = schema.get("required").map_or(Vec::new(), |names| names.items().to_vec());
    let entities = entities.iter().map(|entity| Json::String(entity.into()));
    let missing: Vec<_> = entities.filter(|entity| !required.contains(entity)).collect();
    if missing.is_empty() {
        return written;
    }
    required.extend(missing);
    let others = schema.members().iter().filter(|(key, _)| key != "required").cloned();
    let schema = Json::Object(others.chain([("required".into(), Json::Array(required))]).collect());
    serde_json::from_str(&schema.to_string()).ok()
}
