//! The two changes that the router makes to arguments: aliases and defaults.

use std::{borrow::Cow, collections::HashMap};

use jsonschema::ValidatorMap;

use super::{
    representation::Exact,
    validate::{build, options},
};
use crate::{
    Contract, Problem, Schema,
    json::{Json, pointer_steps},
};

/// Replaces other spellings of a value with the one that the schema knows.
pub(super) struct Aliases(Vec<(Vec<String>, HashMap<String, Json<'static>>)>);

impl Aliases {
    pub(super) fn new(contract: &Contract) -> Result<Self, Problem> {
        let mut rules = Vec::new();
        for (pointer, spellings) in &contract.aliases {
            if !pointer.starts_with('/') {
                return Err(Problem::new(
                    "/aliases",
                    format!("{pointer:?} is not a JSON Pointer; write \"/{pointer}\""),
                ));
            }
            let mut replacements = HashMap::new();
            for (spelling, value) in spellings {
                replacements.insert(spelling.clone(), Json::parse(&value.to_string())?.to_static());
            }
            rules.push((pointer_steps(pointer).collect(), replacements));
        }
        Ok(Self(rules))
    }

    /// Returns whether anything changed.
    pub(super) fn apply(&self, arguments: &mut Json<'_>) -> bool {
        self.0.iter().fold(false, |changed, (steps, replacements)| replace(arguments, steps, replacements) | changed)
    }
}

fn replace(value: &mut Json<'_>, steps: &[String], replacements: &HashMap<String, Json<'static>>) -> bool {
    let Some((step, rest)) = steps.split_first() else {
        let replacement = value.as_str().and_then(|spelling| replacements.get(spelling));
        return replacement.map(|replacement| *value = replacement.clone()).is_some();
    };
    match value {
        Json::Object(members) => members
            .iter_mut()
            .find(|(key, _)| key == step)
            .is_some_and(|(_, member)| replace(member, rest, replacements)),
        Json::Array(items) if step == "*" => {
            items.iter_mut().fold(false, |changed, item| replace(item, rest, replacements) | changed)
        }
        Json::Array(items) => step
            .parse()
            .ok()
            .and_then(|index: usize| items.get_mut(index))
            .is_some_and(|item| replace(item, rest, replacements)),
        _ => false,
    }
}

/// Fills in the `default` of each property that the arguments leave out.
///
/// It follows `properties`, `items`, `allOf` and `$ref`, which apply to every value. A default under `anyOf` or `if`
/// may belong to another branch, so it is left to the handler.
pub(super) struct Defaults(Json<'static>);

impl Defaults {
    pub(super) fn new(schema: &Schema) -> Option<Self> {
        if !schema.as_str().contains("\"default\":") {
            return None;
        }
        let mut tree = schema.to_json().to_static();
        drop_unfit_defaults(&mut tree, "#", &build(schema, |schema| options().build_map(schema)).ok()?);
        Some(Self(tree))
    }

    /// Returns whether anything changed.
    pub(super) fn apply(&self, arguments: &mut Json<'_>) -> bool {
        self.fill(arguments, vec![&self.0])
    }

    /// Adds the schemas that `schemas` bring in. Each is added once, so a cycle of references ends.
    fn expand<'s>(&'s self, mut schemas: Vec<&'s Json<'static>>) -> Vec<&'s Json<'static>> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let referenced = schema.get("$ref").and_then(|target| self.0.local_reference(target.as_str()?));
            for other in schema.get("allOf").map(Json::items).unwrap_or_default().iter().chain(referenced) {
                if !schemas.iter().any(|known| std::ptr::eq(*known, other)) {
                    schemas.push(other);
                }
            }
            next += 1;
        }
        schemas
    }

    fn fill(&self, value: &mut Json<'_>, schemas: Vec<&Json<'static>>) -> bool {
        let schemas = self.expand(schemas);
        let mut changed = false;
        match value {
            Json::Array(items) => {
                let of_items: Vec<_> = schemas
                    .iter()
                    .filter(|schema| schema.get("prefixItems").is_none())
                    .filter_map(|schema| schema.get("items"))
                    .collect();
                for item in items.iter_mut().filter(|item| is_container(item)) {
                    changed |= self.fill(item, of_items.clone());
                }
            }
            Json::Object(members) => {
                let properties = || schemas.iter().filter_map(|schema| schema.get("properties"));
                for (key, member) in members.iter_mut().filter(|(_, member)| is_container(member)) {
                    changed |= self.fill(member, properties().filter_map(|named| named.get(key)).collect());
                }
                for (key, property) in properties().flat_map(Json::members) {
                    if members.iter().any(|(given, _)| given == key) {
                        continue;
                    }
                    if let Some(default) = self.default_of(property) {
                        members.push((Cow::Owned(key.to_string()), default.clone()));
                        changed = true;
                    }
                }
            }
            _ => {}
        }
        changed
    }

    fn default_of<'s>(&'s self, property: &'s Json<'static>) -> Option<&'s Json<'static>> {
        self.expand(vec![property]).into_iter().find_map(|schema| schema.get("default"))
    }
}

/// Removes each default under `schema` that its own subschema refuses.
///
/// Generated schemas often have one, such as null for a string. Filling it in would fail a call that leaves the
/// property out, as it may.
fn drop_unfit_defaults(schema: &mut Json<'_>, pointer: &str, validators: &ValidatorMap<Exact>) {
    if let Json::Object(members) = schema {
        let unfit = |default: &Json<'_>| validators.get(pointer).is_some_and(|validator| !validator.is_valid(default));
        members.retain(|(key, value)| key != "default" || !unfit(value));
        for (key, child) in members.iter_mut().filter(|(key, _)| key != "default") {
            drop_unfit_defaults(child, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), validators);
        }
    } else if let Json::Array(items) = schema {
        for (index, child) in items.iter_mut().enumerate() {
            drop_unfit_defaults(child, &format!("{pointer}/{index}"), validators);
        }
    }
}

fn is_container(value: &Json<'_>) -> bool {
    matches!(value, Json::Array(_) | Json::Object(_))
}
