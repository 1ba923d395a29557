//! Contracts in files: `skill.yaml` manifests and `.jsonl` catalogues. Every error has its file and line.

mod document;
#[cfg(test)]
mod tests;
mod yaml;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

pub use document::Document;

use crate::Contract;

/// As much as a mesh stores of all its contracts.
const MAX_FILE_BYTES: u64 = 512 << 20;

/// A mistake in a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    /// The file.
    pub file: PathBuf,
    /// Counted from 1; `None` when the mistake is not on a line.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl FileError {
    /// A mistake on `line` of `file`.
    pub fn new(file: &Path, line: Option<usize>, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, message: message.to_string() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.file.display(), self.message),
            None => write!(formatter, "{}: {}", self.file.display(), self.message),
        }
    }
}

/// Reads a file that people edit: UTF-8, or what its byte-order mark says.
pub fn read_text(file: &Path) -> Result<String, FileError> {
    let bytes = fs::metadata(file).map_or(0, |found| found.len());
    if bytes > MAX_FILE_BYTES {
        return Err(FileError::new(
            file,
            None,
            format!("takes {bytes} bytes; the limit is {} MiB", MAX_FILE_BYTES >> 20),
        ));
    }
    decode_text(file, &fs::read(file).map_err(|error| FileError::new(file, None, error))?)
}

/// The text in the bytes of `file`.
pub fn decode_text(file: &Path, bytes: &[u8]) -> Result<String, FileError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).map(|index| index + 1);
        return Err(FileError::new(file, line, "the text is not UTF-8; save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Reads a catalogue: for each line that is not blank, its contract or its mistake.
pub fn read_catalogue(file: &Path) -> Result<Vec<Result<Contract, FileError>>, FileError> {
    let text = read_text(file)?;
    let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    Ok(lines.map(|(index, line)| Document::from_json(file, line, index + 1)?.contract()).collect())
}
