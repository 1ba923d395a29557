//! Schema validation, and errors that say enough to mend a call.

use std::{collections::HashSet, sync::Arc};

use jsonschema::{PatternOptions, Retrieve, ValidationError, ValidationOptions, error::ValidationErrorKind};
use serde_json::Value;
use skillway_proto::v1::Violation;

use super::representation::Exact;
use crate::{Problem, Schema, json::Json};

const MAX_VIOLATIONS: usize = 5;
const MAX_EXPECTED_CHARACTERS: usize = 300;

/// Listing every violation takes memory for each, so a value with more parts than this gets only its first.
const MAX_PARTS_TO_LIST: usize = 2000;

/// Real schemas use look-around, which needs a backtracking engine. This bounds its work on one string.
const BACKTRACK_LIMIT: usize = 100_000;

const ANNOTATIONS: [&str; 7] = ["title", "description", "examples", "deprecated", "readOnly", "writeOnly", "$comment"];
const MAX_ANNOTATIONS_PASSED_OVER: usize = 100;

/// Who reads the error.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// The one who wrote the value, and may be told its keys.
    Author,
    /// One from whom the value is withheld. Keys that the schema does not name are data too.
    Stranger,
}

pub(super) fn options() -> ValidationOptions<'static, Arc<dyn Retrieve>, Exact> {
    jsonschema::options_for()
        .offline()
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT))
}

/// Builds from `schema`, passing over annotations of the wrong type. Real schemas have them, such as one string for
/// `examples`, and they assert nothing.
pub(super) fn build<T>(
    schema: &Schema,
    build: impl Fn(&Value) -> Result<T, ValidationError<'static>>,
) -> Result<T, ValidationError<'static>> {
    let (mut schema, mut passed_over) = (schema.to_value(), 0);
    loop {
        let error = match build(&schema) {
            Err(error) if passed_over < MAX_ANNOTATIONS_PASSED_OVER => error,
            built => return built,
        };
        let (parent, keyword) = error.instance_path().as_str().rsplit_once('/').unwrap_or_default();
        // The rule that was broken tells a keyword from a property of the same name.
        let is_annotation = ANNOTATIONS.contains(&keyword)
            && error.schema_path().as_str().ends_with(&format!("/properties/{keyword}/type"));
        if !is_annotation
            || schema.pointer_mut(parent).and_then(|parent| parent.as_object_mut()?.remove(keyword)).is_none()
        {
            return Err(error);
        }
        passed_over += 1;
    }
}

pub(super) struct Validator {
    validator: jsonschema::Validator<Exact>,
    schema: Schema,
}

impl Validator {
    pub(super) fn new(schema: &Schema, field: &str) -> Result<Self, Problem> {
        let validator = build(schema, |schema| options().build(schema)).map_err(|error| {
            let hint = match error.kind() {
                ValidationErrorKind::Referencing(_) => "; nothing is fetched, so a `$ref` must point inside the schema",
                _ => "",
            };
            Problem::new(format!("{field}{}", error.instance_path()), format!("not a valid schema: {error}{hint}"))
        })?;
        Ok(Self { validator, schema: schema.clone() })
    }

    /// A violation that may be due to a placeholder, at one of the JSON Pointers `unknown`, does not count.
    pub(super) fn check(&self, value: &Json<'_>, audience: Audience, unknown: &[String]) -> Result<(), Vec<Violation>> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let is_certain = |error: &ValidationError<'_>| {
            let path = error.instance_path().as_str();
            let is_about_keys = matches!(
                error.kind(),
                ValidationErrorKind::Required { .. } | ValidationErrorKind::AdditionalProperties { .. }
            );
            unknown.iter().all(|hole| {
                hole.strip_prefix(path).is_none_or(|rest| !rest.is_empty() && (is_about_keys || !rest.starts_with('/')))
            })
        };
        let errors: Vec<ValidationError<'_>> = if parts(value) <= MAX_PARTS_TO_LIST {
            self.validator.iter_errors(value).filter(is_certain).take(MAX_VIOLATIONS).collect()
        } else {
            self.validator.validate(value).err().into_iter().filter(is_certain).collect()
        };
        if errors.is_empty() && !unknown.is_empty() {
            return Ok(());
        }
        let schema = self.schema.to_json();
        Err(errors.iter().map(|error| describe(error, value, &schema, audience)).collect())
    }
}

fn parts(value: &Json<'_>) -> usize {
    1 + value.items().iter().chain(value.members().iter().map(|(_, member)| member)).map(parts).sum::<usize>()
}

fn describe(error: &ValidationError<'_>, value: &Json<'_>, schema: &Json<'_>, audience: Audience) -> Violation {
    let mut path = error.instance_path().to_string();
    if let ValidationErrorKind::Required { property } = error.kind() {
        path = error.instance_path().join(property.as_str().unwrap_or_default()).to_string();
    }
    if audience == Audience::Stranger {
        path = hide_unnamed_keys(&path, value, schema);
    }
    let expected = expectation(error, schema, audience);
    let cut = |text: String| text.chars().take(MAX_EXPECTED_CHARACTERS).collect();
    Violation { path: cut(path), expected: cut(expected) }
}

fn expectation(error: &ValidationError<'_>, schema: &Json<'_>, audience: Audience) -> String {
    let properties = || schema.pointer(error.schema_path().as_str().rsplit_once('/')?.0)?.get("properties");
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            let wanted = || properties()?.get(property.as_str()?)?.get("type");
            wanted().map_or("is required".to_owned(), |kind| format!("is required, of type {kind}"))
        }
        ValidationErrorKind::Enum { options } => format!("must be one of {options}"),
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            let allowed: Vec<&str> =
                properties().map(Json::members).unwrap_or_default().iter().map(|(key, _)| &**key).collect();
            let found = match (audience, unexpected.first()) {
                (Audience::Author, Some(key)) => format!("the property {key:?} is not allowed"),
                _ => "has a property that is not allowed".to_owned(),
            };
            if allowed.is_empty() { found } else { format!("{found}; the properties are {}", allowed.join(", ")) }
        }
        ValidationErrorKind::PropertyNames { .. } if audience == Audience::Stranger => {
            "has a property whose name is not allowed".to_owned()
        }
        ValidationErrorKind::UnevaluatedItems { .. } => "has an item that is not allowed".to_owned(),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let branches = context.iter().filter_map(|errors| errors.first()).take(MAX_VIOLATIONS).map(|branch| {
                let text = expectation(branch, schema, audience);
                match branch.kind() {
                    ValidationErrorKind::Required { property } => format!("{property} {text}"),
                    _ if audience == Audience::Author && branch.instance_path() != error.instance_path() => {
                        format!("{} {text}", branch.instance_path())
                    }
                    _ => text,
                }
            });
            format!("fits none of the alternatives ({})", branches.collect::<Vec<_>>().join(" | "))
        }
        _ => error.masked_with("the value").to_string(),
    }
}

/// Replaces with `*` each key in `path` that the schema does not mention.
fn hide_unnamed_keys(path: &str, value: &Json<'_>, schema: &Json<'_>) -> String {
    fn collect<'a>(schema: &'a Json<'_>, words: &mut HashSet<&'a str>) {
        words.extend(schema.as_str());
        words.extend(schema.members().iter().map(|(key, _)| &**key));
        let children = schema.items().iter().chain(schema.members().iter().map(|(_, member)| member));
        children.for_each(|child| collect(child, words));
    }
    let mut words = HashSet::new();
    collect(schema, &mut words);
    let (mut shown, mut at) = (String::new(), Some(value));
    for (escaped, step) in path.split('/').skip(1).zip(crate::json::pointer_steps(path)) {
        let public = matches!(at, Some(Json::Array(_))) || words.contains(step.as_str());
        shown.extend(["/", if public { escaped } else { "*" }]);
        at = at.and_then(|parent| parent.pointer(&format!("/{escaped}")));
    }
    shown
}
