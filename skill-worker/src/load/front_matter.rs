//! The YAML at the top of a SKILL.md, read as leniently as agent tools read it.

use std::{collections::HashMap, path::Path};

use skillway_contract::manifest::{Document, FileError};

use super::with_unix_lines;

/// The front matter and the text after it.
pub(super) fn split(file: &Path, text: &str, warnings: &mut Vec<FileError>) -> Result<(Document, String), FileError> {
    let text = with_unix_lines(text);
    let lines: Vec<&str> = text.lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let body = |from: usize| lines[from..].join("\n").trim_matches('\n').to_owned();
    let Some(opening) = lines.iter().position(|line| !line.trim().is_empty()) else {
        return Err(FileError::new(file, Some(1), "the file is empty"));
    };
    if !is_fence(&lines[opening]) {
        warnings.push(FileError::new(file, Some(1), "there is no front matter between `---` lines"));
        return Ok((Document::from_json(file, "{}", 1)?, body(0)));
    }
    let first = opening + 1;
    let Some(length) = lines[first..].iter().position(is_fence) else {
        return Err(FileError::new(file, Some(first), "the front matter that starts here has no closing `---`"));
    };
    let yaml = &lines[first..first + length];
    let is_cut_short = |line: &&str| {
        let value = line.strip_prefix("description:").unwrap_or_default().trim_start();
        !value.starts_with(['"', '\'', '|', '>']) && value.contains(" #")
    };
    if let Some(index) = yaml.iter().position(is_cut_short) {
        let message = "YAML reads ` #` as the start of a comment; to keep the rest, put the description in quotes";
        warnings.push(FileError::new(file, Some(first + index + 1), message));
    }
    let document = Document::from_yaml(file, &(yaml.join("\n") + "\n"), first + 1).or_else(|_| {
        let mended = mend(file, yaml, first + 1, warnings);
        Document::from_yaml(file, if mended.trim().is_empty() { "{}" } else { &mended }, first + 1)
    })?;
    Ok((document, body(first + length + 1)))
}

/// Rewrites each top-level entry that is not valid YAML as a quoted string, on the same lines.
fn mend(file: &Path, lines: &[&str], first_line: usize, warnings: &mut Vec<FileError>) -> String {
    fn key_of(line: &str) -> Option<&str> {
        let is_word = |key: &&str| key.starts_with(char::is_alphanumeric) && !key.trim_end().contains(' ');
        line.split_once(':').map(|(key, _)| key).filter(is_word)
    }
    let entries: Vec<&[&str]> = lines.chunk_by(|_, next| key_of(next).is_none()).collect();
    let last: HashMap<_, _> = entries.iter().enumerate().map(|(index, entry)| (key_of(entry[0]), index)).collect();
    let (mut mended, mut line) = (String::new(), first_line);
    for (index, entry) in entries.iter().enumerate() {
        let (text, breaks) = (entry.join("\n") + "\n", "\n".repeat(entry.len()));
        let mut warn = |message: String| warnings.push(FileError::new(file, Some(line), message));
        mended += &match key_of(entry[0]) {
            None => breaks,
            Some(key) if last[&Some(key)] > index => {
                warn(format!("`{key}` is given again below, and that one is used"));
                breaks
            }
            Some(_) if Document::from_yaml(file, &text, line).is_ok() => text,
            Some(key) => {
                warn(format!("the value of `{key}` is not valid YAML, so it is read as plain text; put it in quotes"));
                let words = text[key.len() + 1..].lines().filter(|line| !line.starts_with('#')).map(str::trim);
                format!("{key}: {}{breaks}", serde_json::json!(words.collect::<Vec<_>>().join(" ").trim()))
            }
        };
        line += entry.len();
    }
    mended
}
