//! An input schema as providers take it: a plain object at the root, in draft 2020-12.
//!
//! The result may allow more than the original, against which calls are still checked.

use std::borrow::Cow;

use skillway_contract::{Contract, Schema, json::Json};
use skillway_proto::{MeshError, Reason};

use super::{object, text};

/// The one property of a tool whose skill takes something other than an object, or keys that a provider refuses.
const WRAPPER: &str = "arguments";
const MAX_KEY_BYTES: usize = 64;
/// References may form a cycle, or fan out.
const MAX_BRANCHES: usize = 256;
const REFUSED_AT_THE_ROOT: [&str; 10] =
    ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"];
const REPLACED_AT_THE_ROOT: [&str; 3] = ["type", "properties", "required"];

type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

fn listed<'s, 'a>(schema: &'s Json<'a>, key: &str) -> &'s [Json<'a>] {
    schema.get(key).map_or(&[], Json::items)
}

/// What the root and its branches say of an object.
#[derive(Default)]
struct Flat<'a> {
    /// Each property's schemas.
    properties: Vec<(Cow<'a, str>, Vec<Json<'a>>)>,
    required: Vec<Json<'a>>,
    takes_no_object: bool,
}

impl<'a> Flat<'a> {
    fn of(root: &Json<'a>, schema: &Json<'a>, branches_left: &mut usize) -> Self {
        let Some(left) = branches_left.checked_sub(1) else { return Self::default() };
        *branches_left = left;
        let is_object = |name: &Json<'_>| name.as_str() == Some("object");
        let properties = schema.get("properties").map_or(&[][..], Json::members);
        let mut flat = Self {
            properties: properties.iter().map(|(name, schema)| (name.clone(), vec![schema.clone()])).collect(),
            required: listed(schema, "required").to_vec(),
            takes_no_object: match (schema.get("type"), listed(schema, "enum")) {
                (Some(types), _) => !is_object(types) && !types.items().iter().any(is_object),
                (None, values) => !values.is_empty() && !values.iter().any(|value| matches!(value, Json::Object(_))),
            },
        };
        let referred = schema.get("$ref").and_then(Json::as_str).and_then(|reference| root.local_reference(reference));
        for part in referred.into_iter().chain(listed(schema, "allOf")) {
            flat.and(Self::of(root, part, branches_left));
        }
        for key in ["anyOf", "oneOf"] {
            let choices = listed(schema, key).iter().map(|choice| Self::of(root, choice, branches_left));
            flat.and(choices.reduce(Self::or).unwrap_or_default());
        }
        flat
    }

    fn and(&mut self, other: Self) {
        self.takes_no_object |= other.takes_no_object;
        add_new(&mut self.required, other.required);
        for (name, schemas) in other.properties {
            match self.properties.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => add_new(known, schemas),
                None => self.properties.push((name, schemas)),
            }
        }
    }

    fn or(mut self, other: Self) -> Self {
        if self.takes_no_object || other.takes_no_object {
            return if self.takes_no_object { other } else { self };
        }
        self.required.retain(|name| other.required.contains(name));
        self.and(Self { required: Vec::new(), ..other });
        self
    }

    fn needs_wrapper(&self) -> bool {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        let is_taken = |key: &str| (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(is_legal);
        self.takes_no_object || !self.properties.iter().all(|(key, _)| is_taken(key))
    }
}

fn add_new<'a>(known: &mut Vec<Json<'a>>, more: Vec<Json<'a>>) {
    let new: Vec<Json<'a>> = more.into_iter().filter(|value| !known.contains(value)).collect();
    known.extend(new);
}

fn input(contract: &Contract) -> (Json<'_>, Flat<'_>) {
    let root = contract.input_schema.as_ref().map_or(object([]), Schema::to_json);
    let flat = Flat::of(&root, &root, &mut { MAX_BRANCHES });
    (root, flat)
}

pub(super) fn is_wrapped(contract: &Contract) -> bool {
    input(contract).1.needs_wrapper()
}

pub(super) fn unwrap(arguments: &str) -> Result<String, MeshError> {
    let invalid = |message: String| MeshError::new(Reason::InvalidArguments, message);
    let wrapper =
        Json::parse(arguments).map_err(|error| invalid(format!("the arguments are not valid JSON: {error}")))?;
    wrapper.get(WRAPPER).map(Json::to_string).ok_or_else(|| invalid(format!("`{WRAPPER}` is required")))
}

/// The schema of the tool's arguments.
pub(crate) fn parameters(contract: &Contract) -> Json<'_> {
    let (mut root, flat) = input(contract);
    let kind = ("type", text("object".to_owned()));
    if flat.needs_wrapper() {
        modernize(&mut root, &|reference| Some(reference.replacen('#', &format!("#/properties/{WRAPPER}"), 1)));
        let required = Json::Array(vec![text(WRAPPER.to_owned())]);
        return object([kind, ("properties", object([(WRAPPER, root)])), ("required", required)]);
    }
    let property = |(name, mut schemas): (_, Vec<_>)| {
        (name, if schemas.len() == 1 { schemas.remove(0) } else { object([("anyOf", Json::Array(schemas))]) })
    };
    let properties = Json::Object(flat.properties.into_iter().map(property).collect());
    let mut members: Members<'_> = vec![(kind.0.into(), kind.1), ("properties".into(), properties)];
    members.extend((!flat.required.is_empty()).then(|| ("required".into(), Json::Array(flat.required))));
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
    let required = |choice| Flat::of(root, choice, &mut { MAX_BRANCHES }).required;
    let choices: Vec<_> = listed(root, "anyOf").iter().chain(listed(root, "oneOf")).map(required).collect();
    if choices.is_empty() || choices.iter().any(Vec::is_empty) {
        return None;
    }
    let choices: Vec<String> = choices.into_iter().map(|names| Json::Array(names).to_string()).collect();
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
