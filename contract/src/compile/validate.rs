//! Schema validation.

use std::sync::Arc;

use jsonschema::{Retrieve, ValidationError, ValidationOptions, error::ValidationErrorKind};
use serde_json::Value;
use skillway_proto::v1::Violation;

use super::{
    budget, numbers, outline,
    patterns::Patterns,
    representation::Exact,
    violation::{Audience, MAX_VIOLATIONS, describe},
};
use crate::{Problem, Schema, json::Json};

/// The validator builds every error before it gives the first, each with its path. They may take this much memory.
const MAX_ERRORS_BYTES: usize = 8 << 20;
const BYTES_OF_AN_ERROR: usize = 1024;

const ANNOTATIONS: [&str; 7] = ["title", "description", "examples", "deprecated", "readOnly", "writeOnly", "$comment"];
const MAX_ANNOTATIONS_PASSED_OVER: usize = 100;

pub(super) type Options = ValidationOptions<'static, Arc<dyn Retrieve>, Exact>;

/// The answer of a keyword of our own.
pub(super) fn verdict(holds: bool, otherwise: std::fmt::Arguments<'_>) -> Result<(), ValidationError<'static>> {
    if holds { Ok(()) } else { Err(ValidationError::custom(otherwise.to_string())) }
}

/// Builds from the schema in `field`, passing over annotations of the wrong type. Real schemas have them, such as one
/// string for `examples`, and they assert nothing. Also returns the stack that one pass takes.
pub(super) fn build<T>(
    schema: &Schema,
    field: &str,
    build: impl Fn(Options, &Value) -> Result<T, ValidationError<'static>>,
) -> Result<(T, usize), Problem> {
    let written = schema.to_json();
    let stack_bytes = outline::stack_bytes(&written).map_err(|cause| Problem::new(field, cause))?;
    let patterns = Patterns::new(&written).map_err(|cause| Problem::new(field, cause))?;
    let (mut rounded, mut passed_over) = (written.to_value(), 0);
    loop {
        let options = patterns.add_keyword(jsonschema::options_for().offline());
        let options = numbers::add_keywords(options, &written, &rounded);
        match budget::with_stack(stack_bytes, || build(options, &rounded)) {
            Ok(built) => return Ok((built, stack_bytes)),
            Err(error) if passed_over < MAX_ANNOTATIONS_PASSED_OVER && drop_annotation(&mut rounded, &error) => {
                passed_over += 1;
            }
            Err(error) => {
                let hint = match error.kind() {
                    ValidationErrorKind::Referencing(_) => {
                        "; nothing is fetched, so a `$ref` must point inside the schema"
                    }
                    _ => "",
                };
                let message = format!("not a valid schema: {:.500}{hint}", error.to_string());
                return Err(Problem::new(format!("{field}{}", error.instance_path()), message));
            }
        }
    }
}

/// Returns whether `error` was about an annotation.
fn drop_annotation(schema: &mut Value, error: &ValidationError<'_>) -> bool {
    let (parent, keyword) = error.instance_path().as_str().rsplit_once('/').unwrap_or_default();
    // The rule that was broken tells a keyword from a property of the same name.
    ANNOTATIONS.contains(&keyword)
        && error.schema_path().as_str().ends_with(&format!("/properties/{keyword}/type"))
        && schema.pointer_mut(parent).and_then(|parent| parent.as_object_mut()?.remove(keyword)).is_some()
}

pub(super) struct Validator {
    validator: jsonschema::Validator<Exact>,
    schema: Schema,
    stack_bytes: usize,
}

impl Validator {
    pub(super) fn new(schema: &Schema, field: &str) -> Result<Self, Problem> {
        let (validator, stack_bytes) = build(schema, field, |options, schema| options.build(schema))?;
        Ok(Self { validator, schema: schema.clone(), stack_bytes })
    }

    /// A violation that may be due to a placeholder, at one of the JSON Pointers `unknown`, does not count.
    pub(super) fn check(&self, value: &Json<'_>, audience: Audience, unknown: &[String]) -> Result<(), Vec<Violation>> {
        budget::with_passes(self.stack_bytes, || {
            if self.validator.is_valid(value) { Ok(()) } else { self.explain(value, audience, unknown) }
        })
    }

    fn explain(&self, value: &Json<'_>, audience: Audience, unknown: &[String]) -> Result<(), Vec<Violation>> {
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
        let (schema, most) = (self.schema.to_json(), MAX_ERRORS_BYTES / (BYTES_OF_AN_ERROR + longest_path(value)) + 1);
        let described = |error| is_certain(&error).then(|| describe(&error, value, &schema, audience));
        let several = || self.validator.iter_errors(value).filter_map(described).take(MAX_VIOLATIONS).collect();
        let first = || self.validator.validate(value).err().and_then(described).into_iter().collect();
        let violations: Vec<Violation> =
            budget::with_errors(most, several).or_else(|_| budget::with_errors(most, first)).unwrap_or_default();
        match (violations.is_empty(), unknown.is_empty()) {
            (true, false) => Ok(()),
            (true, true) => {
                Err(vec![Violation { path: String::new(), expected: "has too many faults to name".into() }])
            }
            (false, _) => Err(violations),
        }
    }
}

/// The bytes of the keys on the way to a part of `value`, at most.
fn longest_path(value: &Json<'_>) -> usize {
    let through_keys = value.members().iter().map(|(key, member)| key.len() + longest_path(member));
    value.items().iter().map(longest_path).chain(through_keys).max().unwrap_or(0)
}
