use std::fmt;

use crate::{MAX_CONTRACT_BYTES, MeshError, Reason, json::JsonError};

/// A mistake in a contract.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    /// A JSON Pointer to the field at fault; empty when only the line is known.
    pub pointer: String,
    /// The line in the JSON text, when the parser found the mistake.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl Problem {
    /// A mistake in the field at `pointer`.
    pub fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), line: None, message: message.into() }
    }

    pub(crate) fn too_large(bytes: usize) -> Self {
        Self::new("", format!("the contract takes {bytes} bytes; the limit is {} KiB", MAX_CONTRACT_BYTES >> 10))
    }

    /// Rewords serde's error. `other_keys` are valid too, though the type that was read does not have them.
    pub(crate) fn from_serde(error: &serde_json::Error, other_keys: &[String]) -> Self {
        let text = error.to_string();
        let text = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
        // serde offers the unknown key and the valid ones only as text, each in backticks.
        let message = match text.strip_prefix("unknown field `").and_then(|rest| rest.rsplit_once("`, expected ")) {
            Some((key, valid)) => {
                let valid = valid.split('`').skip(1).step_by(2).chain(other_keys.iter().map(String::as_str));
                format!("unknown key `{key}`; the nearest valid key is `{}`", nearest(key, valid).unwrap_or_default())
            }
            None => text.to_owned(),
        };
        Self { pointer: String::new(), line: Some(error.line()), message }
    }
}

/// The candidate that is spelled most like `word`.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(128).flat_map(char::to_lowercase).collect();
    let scored = candidates.into_iter().map(|known| (likeness(&word, &known.to_lowercase()), known));
    scored.max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, known)| known)
}

/// The first measure suits a shortened word, the second a short word with swapped letters.
fn likeness(left: &str, right: &str) -> f64 {
    strsim::jaro_winkler(left, right) + strsim::normalized_damerau_levenshtein(left, right)
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.strip_prefix('/') {
            Some(field) => write!(formatter, "{field}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl From<JsonError> for Problem {
    fn from(error: JsonError) -> Self {
        Self { pointer: String::new(), line: Some(error.line), message: error.kind.to_string() }
    }
}

impl From<Problem> for MeshError {
    fn from(problem: Problem) -> Self {
        Self::new(Reason::InvalidContract, problem.to_string())
    }
}
