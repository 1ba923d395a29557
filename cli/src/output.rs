//! Printing. Results go to standard output and everything else to standard error.

use std::{fmt::Display, io::Write};

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use skillway_contract::json::Json;
use skillway_proto::v1;

/// Whether results are printed for people or for programs.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints one result: `value` as a line of JSON, or else `text`.
    pub fn result<T: Display>(self, value: &impl Serialize, text: impl FnOnce() -> T) {
        if self.json { print_json(value) } else { print_text(text()) }
    }

    pub fn failure(self, error: &anyhow::Error) {
        let mesh_error = crate::mesh_error(error);
        if self.json {
            let details =
                mesh_error.map_or_else(|| json!({"message": format!("{error:#}")}), |error| error_json(error));
            print_json(&json!({"error": details}));
        }
        note(mesh_error.map_or_else(|| format!("error: {error:#}"), |error| format!("error: {error}")));
    }
}

/// Prints a line of JSON. The characters that could steer a terminal can stand only in strings, where they are escaped.
pub fn print_json(value: &impl Serialize) {
    print_text(serde_json::to_string(value).expect("results have only string keys"));
}

/// Prints a result that may hold text from skills or callers.
pub fn print_text(text: impl Display) {
    print_bytes(format!("{}\n", inert(&text.to_string())).as_bytes());
}

/// Prints bytes as they are.
pub fn print_bytes(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        std::process::exit(i32::from(error.kind() != std::io::ErrorKind::BrokenPipe));
    }
}

/// Tells the person something that is not a result.
pub fn note(text: impl Display) {
    eprintln!("{}", inert(&text.to_string()));
}

/// Spells out the characters that move the cursor, or reorder or hide text, in the form that JSON has for them.
fn inert(text: &str) -> String {
    let steers = |character: char| {
        (character.is_control() && !matches!(character, '\n' | '\t'))
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The text on one line of at most `characters`, so that it cannot pass for other rows of a table.
pub fn one_line(text: &str, characters: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// Rows with their columns lined up.
pub fn table<const COLUMNS: usize>(
    heading: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let rows: Vec<_> = std::iter::once(heading.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  ", width = width.min(200)))
            .collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// JSON text as a part of a larger value, on one line and with its digits; `None` if it is empty.
///
/// Put it in a struct: `json!` would round its numbers.
pub fn embedded(text: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(Json::parse(text).ok()?.to_string()).ok()
}

/// JSON text indented for people, with its digits.
pub fn indented(text: &str) -> String {
    Json::parse(text).map_or_else(|_| text.to_owned(), |value| format!("{value:#}"))
}

/// A time given in milliseconds since the Unix epoch; empty for 0.
pub fn time(unix_ms: u64) -> String {
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(unix_ms.min(1 << 47));
    if unix_ms == 0 { String::new() } else { humantime::format_rfc3339_seconds(time).to_string() }
}

/// An error with the fields that are set.
pub fn error_json(error: &v1::Error) -> Value {
    let violations =
        error.violations.iter().map(|violation| json!({"path": violation.path, "expected": violation.expected}));
    let mut fields = json!({
        "reason": error.reason,
        "message": error.message,
        "blame": error.blame().label(),
        "handler": error.handler().label(),
        "approval_id": error.approval_id,
        "retry_after_ms": error.retry_after_ms,
        "violations": violations.collect::<Value>(),
        "skill_code": error.skill_code,
        "last_state": error.last_state,
        "last_event": error.last_event,
        "fallback_message": error.fallback_message,
    });
    let is_unset = |value: &Value| *value == "" || *value == 0 || *value == json!([]);
    fields.as_object_mut().expect("an object").retain(|key, value| key == "message" || !is_unset(value));
    fields
}

#[test]
fn text_cannot_steer_the_terminal_and_json_stays_the_same_value() {
    let text = "a\u{1b}[2J\r\u{9b}\u{202e}\u{e0041}é\n";
    assert_eq!(inert(text), "a\\u001b[2J\\u000d\\u009b\\u202e\\udb40\\udc41é\n");
    assert_eq!(serde_json::from_str::<String>(&inert(&json!(text).to_string())).unwrap(), text);
}
