//! Builds a contract from a file in another shape. Each field keeps the line that it came from, for errors.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use skillway_contract::{
    Contract,
    manifest::{Document, FileError},
};

/// A value that is passed on as it was written, digits and all.
pub(super) type Raw = Box<RawValue>;

pub(super) struct Draft {
    source: Document,
    /// Key to line and JSON text.
    fields: BTreeMap<String, (usize, String)>,
}

impl Draft {
    pub(super) fn new(source: Document) -> Self {
        Self { source, fields: BTreeMap::new() }
    }

    /// Sets the contract's `key` to a value that stands at `pointer` in the source, unless the value is null.
    pub(super) fn set(mut self, key: &str, pointer: &str, value: &impl Serialize) -> Self {
        let json = serde_json::to_string(value).expect("fields have only string keys");
        if json != "null" {
            self.fields.insert(key.to_owned(), (self.source.error(pointer, "").line.unwrap_or(1), json));
        }
        self
    }

    /// Adds the keys that the reader left in `rest`, as they are, and checks the contract.
    pub(super) fn finish(mut self, rest: &Document) -> Result<Contract, FileError> {
        for (key, value) in rest.read::<BTreeMap<String, Raw>>()? {
            let pointer = format!("/{key}");
            if self.fields.contains_key(&key) {
                return Err(self.source.error(&pointer, "another key of this file sets this too; keep one of them"));
            }
            self = self.set(&key, &pointer, &value);
        }
        self.contract()
    }

    pub(super) fn contract(self) -> Result<Contract, FileError> {
        let mut fields: Vec<_> = self.fields.into_iter().collect();
        fields.sort_by_key(|(_, (line, _))| *line);
        let (mut json, mut at) = (String::from("{"), 1);
        for (index, (key, (line, value))) in fields.into_iter().enumerate() {
            json.extend((index > 0).then_some(','));
            json += &format!("{}{}:{value}", "\n".repeat(line.saturating_sub(at)), serde_json::json!(key));
            at = at.max(line) + value.matches('\n').count();
        }
        Document::from_json(&self.source.error("", "").file, &(json + "}"), 1)?.contract()
    }
}
