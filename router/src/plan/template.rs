//! JSON with holes: `{"$from": "step/field"}` stands for a part of an earlier result, or of the plan's `input`.
//!
//! A reference is a whole value and never a part of a string, so values keep their types and text stays text.
//! `{"$literal": ...}` stands for its value as it is.

use std::borrow::Cow;

use skillway_contract::json::{Json, pointer_steps};

/// The name by which references reach the plan's input.
pub(super) const INPUT: &str = "input";

/// Finding a part can take a pass over its source, and each reference holds a copy of its place.
pub(super) const MAX_REFERENCES: usize = 2048;
const MAX_PLACE_BYTES: usize = 1024;

/// One hole.
pub(super) struct Reference {
    /// Where it is, as a JSON Pointer.
    pub(super) place: String,
    /// A step's id, or `input`.
    pub(super) source: String,
    /// A JSON Pointer into the source.
    pub(super) pointer: String,
}

impl Reference {
    pub(super) fn steps(&self) -> Vec<String> {
        pointer_steps(&self.pointer).collect()
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "`{:.128}{:.128}`", self.source, self.pointer)
    }
}

pub(super) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// A reference to one field of `source`.
pub(super) fn field_of(source: &str, field: &str) -> Json<'static> {
    Json::Object(vec![("$from".into(), Json::String(format!("{source}/{}", escape(field)).into()))])
}

/// A copy of `template` with each hole filled by `fill`.
pub(super) fn fill<'a>(
    template: &Json<'a>,
    fill: &mut impl FnMut(Reference) -> Result<Json<'a>, String>,
) -> Result<Json<'a>, String> {
    fill_at(template, &mut String::new(), fill)
}

fn fill_at<'a>(
    template: &Json<'a>,
    place: &mut String,
    fill: &mut impl FnMut(Reference) -> Result<Json<'a>, String>,
) -> Result<Json<'a>, String> {
    let mut inside = |step: Cow<'_, str>, part: &Json<'a>| {
        let outer = place.len();
        place.extend(["/", &step]);
        let filled = fill_at(part, place, fill);
        place.truncate(outer);
        filled
    };
    match (template, template.members()) {
        (_, [(key, value)]) if key == "$literal" => Ok(value.clone()),
        (_, [(key, Json::String(text))]) if key == "$from" => {
            if place.len() > MAX_PLACE_BYTES {
                return Err(format!("the keys around a reference take {MAX_PLACE_BYTES} bytes at most"));
            }
            let (source, pointer) = text.split_at(text.find('/').unwrap_or(text.len()));
            fill(Reference { place: place.clone(), source: source.to_owned(), pointer: pointer.to_owned() })
        }
        (_, _) if template.get("$from").is_some() => Err(
            "a reference is exactly {\"$from\": \"step/field\"}; wrap other uses of that key in {\"$literal\": ...}"
                .to_owned(),
        ),
        (Json::Object(members), _) => members
            .iter()
            .map(|(key, value)| Ok((key.clone(), inside(escape(key).into(), value)?)))
            .collect::<Result<_, _>>()
            .map(Json::Object),
        (Json::Array(items), _) => items
            .iter()
            .enumerate()
            .map(|(index, item)| inside(index.to_string().into(), item))
            .collect::<Result<_, _>>()
            .map(Json::Array),
        (other, _) => Ok(other.clone()),
    }
}

pub(super) fn references(template: &Json<'_>) -> Result<Vec<Reference>, String> {
    let mut references = Vec::new();
    fill(template, &mut |reference| {
        references.push(reference);
        if references.len() > MAX_REFERENCES { Err(too_many_references()) } else { Ok(Json::Null) }
    })?;
    Ok(references)
}

pub(super) fn too_many_references() -> String {
    format!("a plan has {MAX_REFERENCES} references at most")
}
