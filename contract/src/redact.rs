//! Taking values out of a result, and out of the schema that is published for it.

use std::borrow::Cow;

use crate::{
    Contract, Schema,
    json::{Json, pointer_steps},
};

/// Keywords that describe a value as a whole, and may no longer hold once a part of it is gone.
const OF_THE_WHOLE: &[&str] = &[
    "const",
    "enum",
    "default",
    "examples",
    "not",
    "if",
    "then",
    "else",
    "minProperties",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "minItems",
    "contains",
    "minContains",
    "uniqueItems",
    "unevaluatedProperties",
    "unevaluatedItems",
];

/// Bounds the references that are followed for one pointer; a cycle of them would have no end.
const MAX_REFERENCES: usize = 256;
/// Bounds the definitions that are copied for all of them.
const MAX_COPIED_BYTES: usize = 1 << 20;

/// What is left of those bounds. Past them a reference is dropped, which only promises less.
struct Room {
    references: usize,
    bytes: usize,
}

impl Room {
    fn copy<'a>(&mut self, definition: &Json<'a>) -> Option<Json<'a>> {
        self.references = self.references.checked_sub(1).filter(|_| self.bytes > 0)?;
        self.bytes = self.bytes.saturating_sub(definition.to_string().len());
        Some(definition.clone())
    }
}

impl Contract {
    /// Removes from `value` what `redact` names. A step `*` stands for every member or item.
    pub fn redact_value(&self, value: &mut Json<'_>) {
        self.redact.iter().for_each(|pointer| remove(value, &pointer_steps(pointer).collect::<Vec<_>>()));
    }

    /// The output schema that results fit once they are redacted.
    pub fn published_output_schema(&self) -> Option<Cow<'_, Schema>> {
        let schema = self.output_schema.as_ref()?;
        if self.redact.is_empty() {
            return Some(Cow::Borrowed(schema));
        }
        let (original, mut published) = (schema.to_json(), schema.to_json());
        let mut room = Room { references: 0, bytes: MAX_COPIED_BYTES };
        for pointer in &self.redact {
            room.references = MAX_REFERENCES;
            relax(&mut published, &pointer_steps(pointer).collect::<Vec<_>>(), &original, &mut room);
        }
        // A copied definition can make it nest too deep to be a schema; one that promises nothing is still true.
        Some(Cow::Owned(published.to_string().parse().unwrap_or_else(|_| "{}".parse().expect("a schema"))))
    }
}

fn remove(value: &mut Json<'_>, steps: &[String]) {
    let Some((step, rest)) = steps.split_first() else { return };
    let is_named = |key: &str| step == "*" || step == key;
    match value {
        Json::Object(members) if rest.is_empty() => members.retain(|(key, _)| !is_named(key)),
        Json::Object(members) => {
            members.iter_mut().filter(|(key, _)| is_named(key)).for_each(|(_, member)| remove(member, rest))
        }
        Json::Array(items) if step == "*" && rest.is_empty() => items.clear(),
        Json::Array(items) if step == "*" => items.iter_mut().for_each(|item| remove(item, rest)),
        Json::Array(items) => match step.parse().ok().filter(|index| *index < items.len()) {
            Some(index) if rest.is_empty() => drop(items.remove(index)),
            Some(index) => remove(&mut items[index], rest),
            None => {}
        },
        _ => {}
    }
}

/// Loosens `schema` so that a value which fitted it still does with the part at `steps` removed.
fn relax<'a>(schema: &mut Json<'a>, steps: &[String], root: &Json<'a>, room: &mut Room) {
    let (Json::Object(keywords), Some((step, rest))) = (schema, steps.split_first()) else { return };
    let is_named = |key: &str| step == "*" || step == key;
    // Other places may share the definition, so this one gets a copy of its own.
    if let Some(index) = keywords.iter().position(|(keyword, _)| keyword == "$ref") {
        let target = keywords.remove(index).1.as_str().and_then(|reference| root.local_reference(reference));
        if let Some(target) = target.and_then(|target| room.copy(target)) {
            match keywords.iter_mut().find(|(keyword, _)| keyword == "allOf") {
                Some((_, Json::Array(parts))) => parts.push(target),
                _ => keywords.push(("allOf".into(), Json::Array(vec![target]))),
            }
        }
    }
    let has_any_of = keywords.iter().any(|(keyword, _)| keyword == "anyOf");
    let moves_items = rest.is_empty() && (step == "*" || step.parse::<usize>().is_ok());
    let is_tuple = keywords
        .iter()
        .any(|(keyword, value)| keyword == "prefixItems" || (keyword == "items" && matches!(value, Json::Array(_))));
    keywords.retain_mut(|(keyword, value)| {
        match (&**keyword, value) {
            (whole, _) if OF_THE_WHOLE.contains(&whole) => return false,
            ("oneOf", _) if has_any_of => return false,
            ("prefixItems" | "items" | "additionalItems", _) if moves_items && is_tuple => return false,
            ("allOf" | "anyOf" | "oneOf", Json::Array(parts)) => {
                parts.iter_mut().for_each(|part| relax(part, steps, root, room))
            }
            ("required", Json::Array(names)) if rest.is_empty() => {
                names.retain(|name| !name.as_str().is_some_and(is_named));
                return !names.is_empty();
            }
            ("properties", Json::Object(members)) if rest.is_empty() => members.retain(|(key, _)| !is_named(key)),
            (named @ ("properties" | "patternProperties"), Json::Object(members)) => {
                let affected = members.iter_mut().filter(|(key, _)| named == "patternProperties" || is_named(key));
                affected.for_each(|(_, member)| relax(member, rest, root, room));
            }
            ("prefixItems" | "items", Json::Array(parts)) => {
                parts.iter_mut().for_each(|part| relax(part, rest, root, room))
            }
            ("items" | "additionalItems" | "additionalProperties", part) => relax(part, rest, root, room),
            _ => {}
        }
        // What told the alternatives apart may be gone.
        if keyword == "oneOf" {
            *keyword = "anyOf".into();
        }
        true
    });
}
