use std::fmt;

use super::Json;

impl Json<'_> {
    /// The one text for this value: keys sorted, no white space, numbers as they were written.
    pub fn canonical(&self) -> String {
        self.print(true)
    }

    fn print(&self, sort_keys: bool) -> String {
        let mut text = Vec::with_capacity(256);
        self.write(&mut text, sort_keys);
        String::from_utf8(text).expect("written from strings")
    }

    fn write(&self, text: &mut Vec<u8>, sort_keys: bool) {
        let quote =
            |text: &mut Vec<u8>, string: &str| serde_json::to_writer(text, string).expect("a Vec takes any write");
        match self {
            Self::Null => text.extend(b"null"),
            Self::Bool(value) => text.extend(if *value { "true" } else { "false" }.as_bytes()),
            Self::Number(digits) => text.extend(digits.as_bytes()),
            Self::String(string) => quote(text, string),
            Self::Array(items) => {
                text.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    text.extend((index > 0).then_some(b','));
                    item.write(text, sort_keys);
                }
                text.push(b']');
            }
            Self::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                if sort_keys {
                    members.sort_unstable_by(|left, right| left.0.cmp(&right.0));
                }
                text.push(b'{');
                for (index, (key, value)) in members.into_iter().enumerate() {
                    text.extend((index > 0).then_some(b','));
                    quote(text, key);
                    text.push(b':');
                    value.write(text, sort_keys);
                }
                text.push(b'}');
            }
        }
    }
}

/// Compact JSON, with the keys in their order.
impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.print(false))
    }
}
