use std::fmt;

use super::Json;

#[derive(Clone, Copy)]
enum Style {
    Compact,
    Canonical,
    /// With this many levels around the value.
    Indented(usize),
}

impl Json<'_> {
    /// The one text for this value: keys sorted, no white space, numbers as they were written.
    pub fn canonical(&self) -> String {
        text_of(&self.print(Style::Canonical)).to_owned()
    }

    fn print(&self, style: Style) -> Vec<u8> {
        let mut text = Vec::with_capacity(256);
        self.write(&mut text, style);
        text
    }

    fn write(&self, text: &mut Vec<u8>, style: Style) {
        match self {
            Self::Null => text.extend(b"null"),
            Self::Bool(value) => text.extend(if *value { "true" } else { "false" }.as_bytes()),
            Self::Number(digits) => text.extend(digits.as_bytes()),
            Self::String(string) => quote(text, string),
            Self::Array(items) => write_all(text, *b"[]", items.iter().map(|item| (None, item)), style),
            Self::Object(members) if matches!(style, Style::Canonical) && !members.is_sorted_by_key(|(key, _)| key) => {
                let mut members: Vec<_> = members.iter().map(|(key, value)| (Some(&**key), value)).collect();
                members.sort_unstable_by_key(|(key, _)| *key);
                write_all(text, *b"{}", members.into_iter(), style);
            }
            Self::Object(members) => {
                write_all(text, *b"{}", members.iter().map(|(key, value)| (Some(&**key), value)), style);
            }
        }
    }
}

fn text_of(printed: &[u8]) -> &str {
    simdutf8::basic::from_utf8(printed).expect("written from strings")
}

fn quote(text: &mut Vec<u8>, string: &str) {
    serde_json::to_writer(text, string).expect("a Vec takes any write");
}

fn write_all<'a>(
    text: &mut Vec<u8>,
    [open, close]: [u8; 2],
    parts: impl ExactSizeIterator<Item = (Option<&'a str>, &'a Json<'a>)>,
    style: Style,
) {
    let inner = if let Style::Indented(levels) = style { Style::Indented(levels + 1) } else { style };
    let start_line = |text: &mut Vec<u8>, style| {
        if let Style::Indented(levels) = style {
            text.push(b'\n');
            text.resize(text.len() + 2 * levels, b' ');
        }
    };
    let last = parts.len().wrapping_sub(1);
    text.push(open);
    for (index, (key, value)) in parts.enumerate() {
        start_line(text, inner);
        if let Some(key) = key {
            quote(text, key);
            text.extend(if matches!(style, Style::Indented(_)) { ": " } else { ":" }.as_bytes());
        }
        value.write(text, inner);
        if index == last { start_line(text, style) } else { text.push(b',') }
    }
    text.push(close);
}

/// JSON with the keys in their order: compact, or with `{:#}` indented.
impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(text_of(&self.print(if formatter.alternate() {
            Style::Indented(0)
        } else {
            Style::Compact
        })))
    }
}
