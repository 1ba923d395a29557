//! YAML as JSON text in which every value stays on its line, so that one parser reads all contracts and its line
//! numbers are the author's.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::{Problem, json::Json};

/// What aliases may repeat, which is about what fits in a contract.
const MAX_REPEATED_VALUES: usize = 100_000;

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

pub(super) fn to_json(yaml: &str) -> Result<String, Problem> {
    // YAML 1.1 would read the key `on` as a boolean, and 007 as a number.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false, alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_REPEATED_VALUES } };
    let root: Spanned<Node> = serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message).to_owned();
        Problem { pointer: String::new(), line: error.location().map(|location| location.line() as usize), message }
    })?;
    let mut writer = Writer { yaml, json: String::new(), line: 1 };
    writer.write(&root);
    Ok(writer.json)
}

struct Writer<'a> {
    yaml: &'a str,
    json: String,
    line: u64,
}

impl Writer<'_> {
    fn go_to<T>(&mut self, node: &Spanned<T>) {
        while self.line < node.referenced.line() {
            self.json.push('\n');
            self.line += 1;
        }
    }

    /// The text of a number as it was written, where JSON allows that spelling.
    fn digits(&self, node: &Spanned<Node>, number: &serde_json::Number) -> Option<String> {
        let span = node.defined.span();
        let start = span.byte_offset()? as usize;
        let text = self.yaml.get(start..start + span.byte_len()? as usize)?;
        (matches!(Json::parse(text), Ok(Json::Number(_))) && text.parse().ok() == number.as_f64())
            .then(|| text.to_owned())
    }

    fn write(&mut self, node: &Spanned<Node>) {
        match &node.value {
            Node::Scalar(Value::Null) => self.json.push_str("null"),
            Node::Scalar(value) => {
                self.go_to(node);
                let digits = value.as_number().and_then(|number| self.digits(node, number));
                self.json.push_str(&digits.unwrap_or_else(|| value.to_string()));
            }
            Node::List(items) => {
                self.json.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.json.extend((index > 0).then_some(','));
                    self.go_to(item);
                    self.write(item);
                }
                self.json.push(']');
            }
            Node::Map(members) => {
                self.json.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    self.json.extend((index > 0).then_some(','));
                    self.go_to(key);
                    self.json.push_str(&format!("{}:", Value::from(key.value.as_str())));
                    self.write(value);
                }
                self.json.push('}');
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }
    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }
    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }
    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }
    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }
    // The writer takes the digits of these from the source.
    fn visit_i128<E>(self, value: i128) -> Result<Node, E> {
        Ok(Node::Scalar((value as f64).into()))
    }
    fn visit_u128<E>(self, value: u128) -> Result<Node, E> {
        Ok(Node::Scalar((value as f64).into()))
    }
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }
    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }
    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| source.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }
    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| source.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
