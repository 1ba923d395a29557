//! JSON whose numbers keep their digits.
//!
//! serde_json rounds a number that does not fit 64 bits, and its feature against that would change how every program
//! that links the SDK reads floats. This tree holds each number as the text that was sent.

mod parse;
mod print;

use std::borrow::Cow;

pub use parse::{JsonError, JsonErrorKind, MAX_DEPTH};
use serde_json::Value;

/// A JSON value that borrows from its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json<'a> {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number as it was written.
    Number(Cow<'a, str>),
    /// A string, unescaped.
    String(Cow<'a, str>),
    /// An array.
    Array(Vec<Json<'a>>),
    /// An object's members in their order; no key stands twice.
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    /// The member named `key`, if this is an object that has one.
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.members().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// An object's members; none for any other value.
    pub fn members(&self) -> &[(Cow<'a, str>, Json<'a>)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// An array's items; none for any other value.
    pub fn items(&self) -> &[Json<'a>] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The value at a JSON Pointer.
    pub fn pointer(&self, pointer: &str) -> Option<&Json<'a>> {
        pointer_steps(pointer).try_fold(self, |value, step| match value {
            Self::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(&step),
        })
    }

    /// In a schema: the subschema that a `$ref` such as `#/$defs/Node` points at.
    pub fn local_reference(&self, reference: &str) -> Option<&Json<'a>> {
        self.pointer(reference.strip_prefix('#').filter(|pointer| pointer.is_empty() || pointer.starts_with('/'))?)
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> Json<'static> {
        let own = |text: &str| Cow::Owned(text.to_owned());
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => Json::Bool(*value),
            Self::Number(digits) => Json::Number(own(digits)),
            Self::String(text) => Json::String(own(text)),
            Self::Array(items) => Json::Array(items.iter().map(Self::to_static).collect()),
            Self::Object(members) => {
                Json::Object(members.iter().map(|(key, value)| (own(key), value.to_static())).collect())
            }
        }
    }

    /// A serde value, in which numbers beyond 64 bits are rounded.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(digits) => Value::Number(nearest_number(digits)),
            Self::String(text) => Value::String(text.to_string()),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => members.iter().map(|(key, value)| (key.to_string(), value.to_value())).collect(),
        }
    }
}

/// The unescaped steps of a JSON Pointer.
pub fn pointer_steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}

pub(crate) fn nearest_number(digits: &str) -> serde_json::Number {
    digits.parse().unwrap_or_else(|_| {
        let largest = if digits.starts_with('-') { f64::MIN } else { f64::MAX };
        serde_json::Number::from_f64(largest).expect("finite")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() {
        let text = r#"{"b":[9007199254740993,123456789012345678901234567890],"a":0.10000000000000000001,"c":1E400}"#;
        let value = Json::parse(text).unwrap();
        assert_eq!(value.to_string(), text);
        assert_eq!(
            value.canonical(),
            r#"{"a":0.10000000000000000001,"b":[9007199254740993,123456789012345678901234567890],"c":1E400}"#
        );
    }

    #[test]
    fn spelling_and_key_order_leave_the_canonical_text_alone() {
        let canonical = |text| Json::parse(text).unwrap().canonical();
        assert_eq!(
            canonical(r#"{ "\u0061": "\u00e9\n", "b": {"y":1,"x":2} }"#),
            canonical(r#"{"b":{"x":2,"y":1},"a":"é\n"}"#)
        );
    }

    #[test]
    fn duplicate_keys_are_refused_however_they_are_spelled() {
        let wide: String = (0..100).map(|index| format!("\"k{index}\":1,")).collect();
        for text in [r#"[{"a":1,"\u0061":2}]"#.to_owned(), format!("{{{wide}\"k7\":2}}")] {
            assert!(matches!(Json::parse(&text).unwrap_err().kind, JsonErrorKind::DuplicateKey(_)), "{text}");
        }
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(Json::parse(&nested(MAX_DEPTH)).is_ok());
        assert_eq!(Json::parse(&nested(MAX_DEPTH + 1)).unwrap_err().kind, JsonErrorKind::TooDeep);
    }

    #[test]
    fn what_is_not_json_is_refused() {
        for text in ["", "{", "{} {}", "NaN", "[01]", "[1,]", "{'a':1}", "-", "1.", "\"\\ud800\"", "-Infinity"] {
            assert!(Json::parse(text).is_err(), "{text}");
        }
    }
}
