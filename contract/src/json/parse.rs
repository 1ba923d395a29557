use std::{borrow::Cow, collections::HashSet};

use jiter::{Jiter, JiterError, Peek};

use super::Json;

/// How deep arrays and objects may nest.
pub const MAX_DEPTH: usize = 64;

/// Up to this many keys, comparing each with the others is faster than hashing.
const FEW_KEYS: usize = 16;

/// Why a text was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} at line {line} column {column}")]
pub struct JsonError {
    /// What is wrong.
    pub kind: JsonErrorKind,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
}

/// What is wrong with a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonErrorKind {
    /// It is not JSON.
    #[error("{0}")]
    Syntax(String),
    /// An object has a key twice, which parsers would read differently.
    #[error("the key {0:?} stands twice in one object")]
    DuplicateKey(String),
    /// It nests deeper than [`MAX_DEPTH`].
    #[error("nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
}

struct Fault(Box<(JsonErrorKind, usize)>);

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self(Box::new((JsonErrorKind::Syntax(error.error_type.to_string()), error.index)))
    }
}

impl<'a> Json<'a> {
    /// Reads exactly one JSON value, refusing duplicate keys and nesting past [`MAX_DEPTH`].
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        let mut reader = Jiter::new(text.as_bytes());
        let mut whole = || -> Result<Self, Fault> {
            let first = reader.peek()?;
            let value = read(&mut reader, text, first, 0)?;
            reader.finish()?;
            Ok(value)
        };
        whole().map_err(|Fault(fault)| {
            let position = reader.error_position(fault.1);
            JsonError { kind: fault.0, line: position.line, column: position.column }
        })
    }
}

/// The reader lends a string only until its next step, but one without escapes is a slice of `text`.
fn keep<'a>(text: &'a str, lent: &str) -> Cow<'a, str> {
    let start = lent.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    match text.get(start..start.wrapping_add(lent.len())) {
        Some(slice) => Cow::Borrowed(slice),
        None => Cow::Owned(lent.to_owned()),
    }
}

fn read<'a>(reader: &mut Jiter<'a>, text: &'a str, next: Peek, depth: usize) -> Result<Json<'a>, Fault> {
    Ok(match next {
        Peek::String => Json::String(keep(text, reader.known_str()?)),
        Peek::True | Peek::False => Json::Bool(reader.known_bool(next)?),
        Peek::Null => {
            reader.known_null()?;
            Json::Null
        }
        Peek::Array | Peek::Object if depth == MAX_DEPTH => {
            return Err(Fault(Box::new((JsonErrorKind::TooDeep, reader.current_index()))));
        }
        Peek::Array => {
            let mut items = Vec::new();
            let mut item = reader.known_array()?;
            while let Some(next) = item {
                items.push(read(reader, text, next, depth + 1)?);
                item = reader.array_step()?;
            }
            Json::Array(items)
        }
        Peek::Object => read_object(reader, text, depth)?,
        _ => {
            let start = reader.current_index();
            reader.known_number_bytes(next)?;
            Json::Number(Cow::Borrowed(&text[start..reader.current_index()]))
        }
    })
}

fn read_object<'a>(reader: &mut Jiter<'a>, text: &'a str, depth: usize) -> Result<Json<'a>, Fault> {
    let mut members: Vec<(Cow<'a, str>, Json<'a>)> = Vec::with_capacity(if depth == 0 { 8 } else { 0 });
    let mut many_keys: Option<HashSet<Cow<'a, str>>> = None;
    let mut next_key = reader.known_object()?.map(|key| keep(text, key));
    while let Some(key) = next_key {
        let repeated = if members.len() < FEW_KEYS {
            members.iter().any(|(known, _)| *known == key)
        } else {
            !many_keys
                .get_or_insert_with(|| members.iter().map(|(known, _)| known.clone()).collect())
                .insert(key.clone())
        };
        if repeated {
            let kind = JsonErrorKind::DuplicateKey(key.chars().take(64).collect());
            return Err(Fault(Box::new((kind, reader.current_index()))));
        }
        let next = reader.peek()?;
        members.push((key, read(reader, text, next, depth + 1)?));
        next_key = reader.next_key()?.map(|key| keep(text, key));
    }
    Ok(Json::Object(members))
}
