//! The two changes that the router makes to arguments: aliases and defaults.

use std::{borrow::Cow, collections::HashMap};

use jsonschema::ValidatorMap;

use super::{budget, representation::Exact, validate::build};
use crate::{
    Contract, Problem, Schema,
    json::{Json, pointer_steps},
};

/// What aliases and defaults may add to one call, since each can be put in a million places.
pub(super) const MAX_ADDED_BYTES: usize = 4 << 20;

/// What has been added to one call's arguments.
#[derive(Default)]
pub(super) struct Added {
    pub(super) bytes: usize,
}

impl Added {
    /// A copy of `value` to add under `key`; `None` once there is no room.
    fn copy(&mut self, key: &str, value: &Json<'static>) -> Option<Json<'static>> {
        if self.bytes <= MAX_ADDED_BYTES {
            self.bytes += key.len() + value.to_string().len();
        }
        (self.bytes <= MAX_ADDED_BYTES).then(|| value.clone())
    }
}

type Replacements = HashMap<String, Json<'static>>;

/// Replaces other spellings of a value with the one that the schema knows.
pub(super) struct Aliases(Vec<(Vec<String>, Replacements)>);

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

    pub(super) fn apply(&self, arguments: &mut Json<'_>, added: &mut Added) {
        self.0.iter().for_each(|(steps, replacements)| replace(arguments, steps, replacements, added));
    }
}

fn replace(value: &mut Json<'_>, steps: &[String], replacements: &Replacements, added: &mut Added) {
    budget::spend(1 + value.members().len());
    let Some((step, rest)) = steps.split_first() else {
        let replacement = value.as_str().and_then(|spelling| replacements.get(spelling));
        if let Some(replacement) = replacement.and_then(|replacement| added.copy("", replacement)) {
            *value = replacement;
        }
        return;
    };
    let inside = |part: &mut Json<'_>| replace(part, rest, replacements, added);
    match value {
        Json::Object(members) => {
            members.iter_mut().find(|(key, _)| key == step).map(|(_, member)| member).into_iter().for_each(inside)
        }
        Json::Array(items) if step == "*" => items.iter_mut().for_each(inside),
        Json::Array(items) => {
            step.parse().ok().and_then(|index: usize| items.get_mut(index)).into_iter().for_each(inside)
        }
        _ => {}
    }
}

/// Fills in the `default` of each property that the arguments leave out.
///
/// It follows `properties`, `items`, `allOf` and `$ref`, which apply to every value. A default under `anyOf` or `if`
/// may belong to another branch, so it is left to the handler.
pub(super) struct Defaults(Json<'static>);

impl Defaults {
    pub(super) fn new(schema: &Schema, field: &str) -> Result<Option<Self>, Problem> {
        if !schema.as_str().contains("\"default\":") {
            return Ok(None);
        }
        let (mut tree, (validators, stack_bytes)) =
            (schema.to_json().to_static(), build(schema, field, |options, schema| options.build_map(schema))?);
        let judge = || budget::with_passes(stack_bytes, || drop_unfit_defaults(&mut tree, "#", &validators));
        budget::within(schema.as_str().len(), judge)
            .map_err(|overrun| Problem::new(field, format!("checking its defaults takes {overrun}")))?;
        Ok(Some(Self(tree)))
    }

    pub(super) fn apply(&self, arguments: &mut Json<'_>, added: &mut Added) {
        self.fill(arguments, &self.expand(vec![&self.0]), added);
    }

    /// Adds the schemas that `schemas` bring in. Each is added once, so a cycle of references ends.
    fn expand<'s>(&'s self, mut schemas: Vec<&'s Json<'static>>) -> Vec<&'s Json<'static>> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let referenced = schema.get("$ref").and_then(|target| self.0.local_reference(target.as_str()?));
            for other in schema.get("allOf").map(Json::items).unwrap_or_default().iter().chain(referenced) {
                budget::spend(schemas.len());
                if !schemas.iter().any(|known| std::ptr::eq(*known, other)) {
                    schemas.push(other);
                }
            }
            next += 1;
        }
        schemas
    }

    /// `schemas` have been expanded.
    fn fill(&self, value: &mut Json<'_>, schemas: &[&Json<'static>], added: &mut Added) {
        budget::spend(1 + schemas.len());
        match value {
            _ if schemas.is_empty() => {}
            Json::Array(items) => {
                let lists = schemas.iter().filter(|schema| schema.get("prefixItems").is_none());
                let of_items = self.expand(lists.filter_map(|schema| schema.get("items")).collect());
                items.iter_mut().filter(|item| is_container(item)).for_each(|item| self.fill(item, &of_items, added));
            }
            Json::Object(members) => {
                let properties = || schemas.iter().filter_map(|schema| schema.get("properties"));
                for (key, member) in members.iter_mut().filter(|(_, member)| is_container(member)) {
                    self.fill(member, &self.expand(properties().filter_map(|named| named.get(key)).collect()), added);
                }
                for (key, property) in properties().flat_map(Json::members) {
                    budget::spend(1 + members.len() / 8);
                    if members.iter().all(|(given, _)| given != key)
                        && let Some(default) = self.default_of(property).and_then(|default| added.copy(key, default))
                    {
                        members.push((Cow::Owned(key.to_string()), default));
                    }
                }
            }
            _ => {}
        }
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
