use std::{
    collections::HashMap,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{FileError, read_text, yaml};
use crate::{
    Contract, Problem, compile,
    json::{Json, pointer_steps},
};

/// A YAML or JSON mapping from a file, which remembers its lines.
///
/// A reader [`take`](Self::take)s the keys that are its own, such as `run`; what is left is the contract.
#[derive(Clone, Debug)]
pub struct Document {
    file: PathBuf,
    first_line: usize,
    json: String,
    taken: Vec<String>,
}

impl Document {
    /// Reads a YAML file.
    pub fn read_yaml(file: &Path) -> Result<Self, FileError> {
        Self::from_yaml(file, &read_text(file)?, 1)
    }

    /// Reads YAML that starts on `first_line` of `file`.
    pub fn from_yaml(file: &Path, text: &str, first_line: usize) -> Result<Self, FileError> {
        let json = yaml::to_json(text)
            .map_err(|problem| FileError::new(file, problem.line.map(|line| first_line + line - 1), problem))?;
        Self::from_json(file, &json, first_line)
    }

    /// Reads JSON that starts on `first_line` of `file`.
    pub fn from_json(file: &Path, text: &str, first_line: usize) -> Result<Self, FileError> {
        let document = Self { file: file.to_owned(), first_line, json: text.to_owned(), taken: Vec::new() };
        match Json::parse(text) {
            Ok(Json::Object(_)) => Ok(document),
            Ok(_) => Err(document.error("", "expected keys and values")),
            Err(error) => Err(document.locate(&error.into())),
        }
    }

    /// Whether there is a value at a JSON Pointer.
    pub fn has(&self, pointer: &str) -> bool {
        self.find(pointer).is_some()
    }

    /// Reads and removes a top-level key.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, FileError> {
        self.taken.push(key.to_owned());
        let Some(span) = self.find(&format!("/{key}")) else { return Ok(None) };
        let value = serde_json::from_str(&self.json[span.clone()]).map_err(|error| {
            let problem = Problem::from_serde(&error, &[]);
            let line = self.line_at(span.start) + error.line().saturating_sub(1);
            FileError::new(&self.file, Some(line), format!("{key}: {problem}"))
        })?;
        self.remove(key);
        Ok(value)
    }

    /// Reads the keys that are left as a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        serde_json::from_str(&self.json).map_err(|error| self.locate(&Problem::from_serde(&error, &self.taken)))
    }

    /// Reads the keys that are left as a contract, and checks it as the registry would.
    pub fn contract(&self) -> Result<Contract, FileError> {
        let contract = self.read()?;
        compile(&contract).map_err(|problem| self.locate(&problem))?;
        Ok(contract)
    }

    /// A mistake in the value at a JSON Pointer.
    pub fn error(&self, pointer: &str, message: impl Into<String>) -> FileError {
        self.locate(&Problem::new(pointer, message))
    }

    /// Places a problem on its line, or on that of the nearest value around it.
    pub fn locate(&self, problem: &Problem) -> FileError {
        let line = match problem.line {
            Some(line) => self.first_line + line.saturating_sub(1),
            None => {
                let mut outwards =
                    std::iter::successors(Some(problem.pointer.as_str()), |pointer| Some(pointer.rsplit_once('/')?.0));
                self.line_at(outwards.find_map(|pointer| self.find(pointer)).map_or(0, |span| span.start))
            }
        };
        FileError::new(&self.file, Some(line), problem)
    }

    fn line_at(&self, offset: usize) -> usize {
        self.first_line + self.json[..offset].matches('\n').count()
    }

    fn span_of(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.json.as_ptr().addr();
        start..start + value.get().len()
    }

    fn find(&self, pointer: &str) -> Option<Range<usize>> {
        let root: &RawValue = serde_json::from_str(&self.json).ok()?;
        let value = pointer_steps(pointer).try_fold(root, |parent, step| {
            match serde_json::from_str::<Vec<&RawValue>>(parent.get()) {
                Ok(items) => items.get(step.parse::<usize>().ok()?).copied(),
                Err(_) => members(parent.get()).remove(&step),
            }
        })?;
        Some(self.span_of(value))
    }

    /// Drops a member and keeps its line breaks, so that the others stay on their lines.
    fn remove(&mut self, key: &str) {
        let members = members(&self.json);
        let end = self.span_of(members[key]).end;
        let previous_end = members.values().map(|value| self.span_of(value).end).filter(|other| *other < end).max();
        let range = match previous_end {
            Some(start) => start..end,
            None if members.len() == 1 => self.json.find('{').map_or(0, |brace| brace + 1)..end,
            None => {
                self.json.find('{').map_or(0, |brace| brace + 1)
                    ..end + self.json[end..].find(',').map_or(0, |comma| comma + 1)
            }
        };
        let breaks: String = self.json[range.clone()].matches('\n').collect();
        self.json.replace_range(range, &breaks);
    }
}

fn members(object: &str) -> HashMap<String, &RawValue> {
    serde_json::from_str(object).unwrap_or_default()
}
