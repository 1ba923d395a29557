//! The validator's errors, in words that say enough to mend a call and that leak nothing withheld.

use std::collections::HashSet;

use jsonschema::{ValidationError, error::ValidationErrorKind};
use skillway_proto::v1::Violation;

use super::budget;
use crate::json::Json;

pub(super) const MAX_VIOLATIONS: usize = 5;
const MAX_EXPECTED_CHARACTERS: usize = 300;

/// Who reads the error.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// The one who wrote the value, and may be told its keys.
    Author,
    /// One from whom the value is withheld. Keys that the schema does not name are data too.
    Stranger,
}

pub(super) fn describe(
    error: &ValidationError<'_>,
    value: &Json<'_>,
    schema: &Json<'_>,
    audience: Audience,
) -> Violation {
    let mut path = error.instance_path().to_string();
    if let ValidationErrorKind::Required { property } = error.kind() {
        path = error.instance_path().join(property.as_str().unwrap_or_default()).to_string();
    }
    if audience == Audience::Stranger {
        path = hide_unnamed_keys(&path, value, schema);
    }
    let expected = expectation(error, schema, audience);
    Violation { path: cut(path), expected: cut(expected) }
}

fn cut(text: String) -> String {
    text.chars().take(MAX_EXPECTED_CHARACTERS).collect()
}

fn expectation(error: &ValidationError<'_>, schema: &Json<'_>, audience: Audience) -> String {
    budget::look();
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
        ValidationErrorKind::UnevaluatedItems { .. } | ValidationErrorKind::AdditionalItems { .. } => {
            "has an item that is not allowed".to_owned()
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let branches = context.iter().filter_map(|errors| errors.first()).take(MAX_VIOLATIONS).map(|branch| {
                let text = cut(expectation(branch, schema, audience));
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
