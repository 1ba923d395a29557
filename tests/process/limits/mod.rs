//! Each stated limit, just under and far over. `tests/limits` runs those that take minutes or gigabytes.

mod contracts;
mod files;
mod heavy;
mod payloads;
mod requests;

use serde_json::{Value, json};
use skillway_sdk::{MeshError, Reason};

use crate::harness::{Probe, refused};

/// A skill with no side effects, unless `fields` says otherwise.
fn probe(name: &str, mut fields: Value) -> Probe {
    fields["name"] = name.into();
    fields.as_object_mut().unwrap().entry("side_effects").or_insert(json!([]));
    Probe::new(fields)
}

/// A JSON object that takes exactly `bytes`.
fn object_of(bytes: usize) -> String {
    format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8))
}

/// A JSON object that nests `levels` deep.
fn nested(levels: usize) -> String {
    format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))
}

#[track_caller]
fn too_large<T>(outcome: Result<T, MeshError>, words: &str) {
    let error = refused(outcome.map(drop), Reason::TooLarge);
    assert!(error.message.contains(words), "{error}");
}
