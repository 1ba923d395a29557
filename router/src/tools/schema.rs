//! An input schema as providers take it: a plain object at the root, in draft 2020-12.
//!
//! The result may allow more than the original, against which calls are still checked.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use skillway_contract::{Contract, Schema, json::Json};
use skillway_proto::{MeshError, Reason};

use super::{object, text};

/// The one property of a tool whose skill takes something other than an object, or keys that a provider refuses.
const WRAPPER: &str = "arguments";
const MAX_KEY_BYTES: usize = 64;
/// References may form a cycle, or fan out. A branch counts as one part, and so does each name in it.
const MAX_PARTS: usize = 4096;
const PARTS_OF_A_BRANCH: usize = 16;
const REFUSED_AT_THE_ROOT: [&str; 10] =
    ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"];
const REPLACED_AT_THE_ROOT: [&str; 3] = ["type", "properties", "required"];

type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

fn listed<'s, 'a>(schema: &'s Json<'a>, key: &str) -> &'s [Json<'a>] {
    schema.get(key).map_or(&[], Json::items)
}

/// What the root and its branches say of an object.
#[derive(Default)]
struct Flat<'s, 'a> {
    /// Each property's schemas.
    properties: IndexMap<&'s Cow<'a, str>, Vec<&'s Json<'a>>>,
    required: IndexSet<&'s str>,
    takes_no_object: bool,
}

impl<'s, 'a> Flat<'s, 'a> {
    fn of(root: &'s Json<'a>, schema: &'s Json<'a>, parts_left: &mut usize) -> Self {
        if *parts_left == 0 {
            return Self::default();
        }
        let (properties, required) =
            (schema.get("properties").map_or(&[][..], Json::members), listed(schema, "required"));
        *parts_left = parts_left.saturating_sub(PARTS_OF_A_BRANCH + properties.len() + required.len());
        let is_object = |name: &Json<'_>| name.as_str() == Some("object");
        let mut flat = Self {
            properties: properties.iter().map(|(name, schema)| (name, vec![schema])).collect(),
            required: required.iter().filter_map(Json::as_str).collect(),
            takes_no_object: match (schema.get("type"), listed(schema, "enum")) {
                (Some(types), _) => !is_object(types) && !types.items().iter().any(is_object),
                (None, values) => !values.is_empty() && !values.iter().any(|value| matches!(value, Json::Object(_))),
            },
        };
        let referred = schema.get("$ref").and_then(Json::as_str).and_then(|reference| root.local_reference(reference));
        for part in referred.into_iter().chain(listed(schema, "allOf")) {
            flat.and(Self::of(root, part, parts_left));
        }
        for key in ["anyOf", "oneOf"] {
            let choices = listed(schema, key).iter().map(|choice| Self::of(root, choice, parts_left));
            flat.and(choices.reduce(Self::or).unwrap_or_default());
        }
        flat
    }

    fn and(&mut self, other: Self) {
        self.takes_no_object |= other.takes_no_object;
        self.required.extend(other.required);
        for (name, mut schemas) in other.properties {
            let known = self.properties.entry(name).or_default();
            schemas.retain(|schema| !known.iter().any(|other| std::ptr::eq(*other, *schema) || other == schema));
            known.extend(schemas);
        }
    }

    fn or(mut self, other: Self) -> Self {
        if self.takes_no_object || other.takes_no_object {
            return if self.takes_no_object { other } else { self };
        }
        self.required.retain(|name| other.required.contains(name));
        self.and(Self { required: IndexSet::new(), ..other });
        self
    }

    fn required_list(&self) -> Json<'static> {
        Json::Array(self.required.iter().map(|name| text(name.to_string())).collect())
    }

    fn needs_wrapper(&self) -> bool {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        let is_taken = |key: &str| (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(is_legal);
        self.takes_no_object || !self.properties.keys().all(|key| is_taken(key))
    }
}

fn input(contract: &Contract) -> Json<'_> {
    contract.input_schema.as_ref().map_or(object([]), Schema::to_json)
}

pub(super) fn is_wrapped(contract: &Contract) -> bool {
    let root = input(contract);
    Flat::of(&root, &root, &mut { MAX_PARTS }).needs_wrapper()
}

pub(super) fn unwrap(arguments: &str) -> Result<String, MeshError> {
    let missing = || MeshError::new(Reason::InvalidArguments, format!("`{WRAPPER}` is required"));
    Json::parse_arguments(arguments)?.get(WRAPPER).map(Json::to_string).ok_or_else(missing)
}

/// The schema of the tool's arguments.
pub(crate) fn parameters(contract: &Contract) -> Json<'_> {
    let mut root = input(contract);
    let flat = Flat::of(&root, &root, &mut { MAX_PARTS });
    let kind = ("type", text("object".to_owned()));
    if flat.needs_wrapper() {
        modernize(&mut root, &|reference| Some(reference.replacen('#', &format!("#/properties/{WRAPPER}"), 1)));
        let required = Json::Array(vec![text(WRAPPER.to_owned())]);
        return object([kind, ("properties", object([(WRAPPER, root)])), ("required", required)]);
    }
    let properties = flat.properties.iter().map(|(name, schemas)| match schemas[..] {
        [only] => ((*name).clone(), only.clone()),
        _ => ((*name).clone(), object([("anyOf", Json::Array(schemas.iter().copied().cloned().collect()))])),
    });
    let properties = Json::Object(properties.collect());
    let mut members: Members<'_> = vec![(kind.0.into(), kind.1), ("properties".into(), properties)];
    members.extend((!flat.required.is_empty()).then(|| ("required".into(), flat.required_list())));
    let is_kept = |key: &str| !REFUSED_AT_THE_ROOT.contains(&key) && !REPLACED_AT_THE_ROOT.contains(&key);
    members.extend(root.members().iter().filter(|(key, _)| is_kept(key)).cloned());
    if let Some(choices) = describe_choices(&root) {
        members.retain(|(key, _)| key != "description");
        members.push(("description".into(), text(choices)));
    }
    let mut schema = Json::Object(members);
    let targets = schema.clone();
    modernize(&mut schema, &|reference| targets.local_reference(reference).map(|_| reference.to_owned()));
    schema
}

/// What flattening loses of the root's alternatives, in words.
fn describe_choices(root: &Json<'_>) -> Option<String> {
    let mut parts_left = MAX_PARTS;
    let required = |choice| Flat::of(root, choice, &mut parts_left).required_list();
    let choices: Vec<_> = listed(root, "anyOf").iter().chain(listed(root, "oneOf")).map(required).collect();
    if choices.is_empty() || choices.iter().any(|names| names.items().is_empty()) {
        return None;
    }
    let choices: Vec<String> = choices.iter().map(Json::to_string).collect();
    let own = root.get("description").and_then(Json::as_str).unwrap_or_default();
    Some(format!("{own} Give {}.", choices.join(" or ")).trim_start().to_owned())
}

/// Rewrites keywords only, never a property that has a keyword's name. A reference that `repoint` loses is dropped.
fn modernize(schema: &mut Json<'_>, repoint: &impl Fn(&str) -> Option<String>) {
    let is_array =
        schema.get("type").into_iter().chain(listed(schema, "type")).any(|name| name.as_str() == Some("array"));
    let Json::Object(members) = schema else { return };
    members.retain_mut(|(key, value)| {
        match (&**key, value) {
            ("$ref", Json::String(reference)) => {
                return repoint(reference).map(|target| *reference = target.into()).is_some();
            }
            ("$schema" | "$id" | "id" | "x-mcp-header", _) => return false,
            ("exclusiveMinimum" | "exclusiveMaximum", Json::Bool(_)) => return false,
            ("examples" | "required", value) => return matches!(value, Json::Array(_)),
            ("title" | "description", value) => return matches!(value, Json::String(_)),
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Json::Object(named),
            ) => {
                named.iter_mut().for_each(|(_, schema)| modernize(schema, repoint));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Json::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| modernize(schema, repoint));
                if key == "items" {
                    *key = "prefixItems".into();
                }
            }
            (
                "items"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "unevaluatedItems"
                | "propertyNames"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else",
                schema,
            ) => modernize(schema, repoint),
            _ => {}
        }
        true
    });
    // OpenAI and Gemini refuse an array without it.
    if is_array && members.iter().all(|(key, _)| key != "items") {
        members.push(("items".into(), object([])));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn exported(schema: Value) -> Value {
        parameters(&Contract { input_schema: Some(schema.try_into().unwrap()), ..Contract::named("a") }).to_value()
    }

    #[test]
    fn a_recursive_root_is_opened_once() {
        let node = json!({"properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Node"}}}});
        let schema = exported(json!({"$ref": "#/$defs/Node", "$defs": {"Node": node}}));
        assert_eq!(schema, json!({"type": "object", "properties": node["properties"], "$defs": {"Node": node}}));
        assert_eq!(exported(json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}))["type"], "object");
    }

    #[test]
    fn what_is_not_an_object_is_wrapped_with_its_references() {
        let schema = exported(json!({"type": "array", "items": {"$ref": "#"}}));
        assert_eq!(schema["properties"]["arguments"]["items"]["$ref"], "#/properties/arguments");
        assert!(exported(json!({"properties": {"城市": {}}}))["properties"]["arguments"].is_object());
    }

    #[test]
    fn older_drafts_are_brought_up_to_date() {
        let pair = json!({"type": "array", "items": [{"minimum": 0, "exclusiveMinimum": true}], "examples": "1"});
        let schema = exported(json!({"properties": {"id": pair}}));
        assert_eq!(schema["properties"]["id"], json!({"type": "array", "prefixItems": [{"minimum": 0}], "items": {}}));
    }
}
