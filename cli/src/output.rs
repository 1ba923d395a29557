//! Printing. Results go to standard output and everything else to standard error.

use std::{fmt::Display, io::Write};

use serde::Serialize;
use serde_json::json;
use skillway_contract::json::Json;
use skillway_proto::{MeshError, Reason};
use skillway_router::report::inert;
pub use skillway_router::report::{embedded, error_json};
use unicode_width::UnicodeWidthStr;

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
        let mesh_error = mesh_error(error);
        if self.json {
            let details =
                mesh_error.map_or_else(|| json!({"message": format!("{error:#}")}), |error| error_json(error));
            print_json(&json!({"error": details}));
        }
        note(mesh_error.map_or_else(|| format!("error: {error:#}"), describe_error));
    }
}

/// The mesh's own error inside `error`, if there is one.
pub fn mesh_error(error: &anyhow::Error) -> Option<&MeshError> {
    error.downcast_ref().or_else(|| match error.downcast_ref()? {
        skillway_sdk::WorkerError::Refused(refusal) => Some(refusal),
        _ => None,
    })
}

/// The error with what a person can do next.
pub fn describe_error(error: &MeshError) -> String {
    let no_router_answered = error.is(Reason::Unavailable) && error.run_id.is_empty();
    let advice = "`skillway dev PATH` starts a mesh, --router names another (with https:// if it has TLS), and \
        `skillway doctor` checks one";
    let details = [
        ("For the user", unless_empty(&error.fallback_message)),
        ("Run", unless_empty(&error.run_id)),
        ("Hint", no_router_answered.then_some(advice)),
    ];
    let details = details.into_iter().filter_map(|(label, text)| Some(format!("\n{label}: {}", text?)));
    format!("error: {error}{}", details.collect::<String>())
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
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            std::process::exit(0);
        }
        note(format!("error: cannot write the result: {error}"));
        std::process::exit(1);
    }
}

/// Tells the person something that is not a result.
pub fn note(text: impl Display) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{}", inert(&text.to_string()));
}

pub fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// As in "1 skill" and "2 skills".
pub fn counted(count: impl Display, noun: &str) -> String {
    format!("{count} {noun}{}", if count.to_string() == "1" { "" } else { "s" })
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
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width.min(200).saturating_sub(cell.width()))))
            .collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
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

#[test]
fn text_cannot_steer_the_terminal_and_json_stays_the_same_value() {
    let text = "a\u{1b}[2J\r\u{9b}\u{202e}\u{e0041}é\n";
    assert_eq!(inert(text), "a\\u001b[2J\\u000d\\u009b\\u202e\\udb40\\udc41é\n");
    assert_eq!(serde_json::from_str::<String>(&inert(&json!(text).to_string())).unwrap(), text);
}

#[test]
fn columns_line_up_after_wide_characters() {
    let rows = [["天气", "1"], ["e\u{301}", "2"]].map(|row| row.map(str::to_owned));
    assert_eq!(table(["NAME", "N"], rows), "NAME  N\n天气  1\ne\u{301}     2");
}
