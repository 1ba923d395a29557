//! Lets the schema validator read our own JSON tree, so that a call is parsed once.

use std::{
    borrow::Cow,
    iter::{Inspect, Map},
    slice::Iter,
};

use jsonschema::{
    JsonType,
    json::{Array, JsonNumber, Node, NodeIdentity, Object},
};

use super::{budget, equality};
use crate::json::{Json, nearest_number};

type Member<'a> = (Cow<'a, str>, Json<'a>);

/// An error quotes a string of up to this length.
const MAX_QUOTED_BYTES: usize = 256;

pub(super) struct Exact;

impl jsonschema::json::Json for Exact {
    type Node<'a> = &'a Json<'a>;
    type PreparedKey = String;
    type StringBuffer = Json<'static>;

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(buffer: &mut Json<'static>, text: &str, read: impl FnOnce(Self::Node<'_>) -> T) -> T {
        budget::spend_on(text);
        *buffer = Json::String(Cow::Owned(text.to_owned()));
        read(buffer)
    }
}

pub struct Digits<'a>(&'a str);

impl JsonNumber for Digits<'_> {
    fn as_u64(&self) -> Option<u64> {
        self.0.parse().ok()
    }
    fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }
    fn as_f64(&self) -> Option<f64> {
        nearest_number(self.0).as_f64()
    }
    fn as_str(&self) -> Cow<'_, str> {
        Cow::Borrowed(self.0)
    }
    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        Cow::Owned(nearest_number(self.0))
    }

    /// Decided on the digits: as a float, 1.00000000000000000001 would pass for an integer.
    fn is_integer(&self) -> bool {
        let (mantissa, exponent) = self.0.split_once(['e', 'E']).unwrap_or((self.0, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let whole = whole.trim_start_matches('-');
        let places_needed = match (fraction.trim_end_matches('0').len(), whole.trim_end_matches('0').len()) {
            (0, 0) => return true,
            (0, significant) => significant as f64 - whole.len() as f64,
            (decimals, _) => decimals as f64,
        };
        exponent.parse::<f64>().is_ok_and(|exponent| exponent >= places_needed)
    }
}

impl<'a> Node<'a, Exact> for &'a Json<'a> {
    type Object = &'a [Member<'a>];
    type Array = &'a [Json<'a>];
    type Number = Digits<'a>;

    fn as_object(&self) -> Option<Self::Object> {
        budget::spend(1);
        if let Json::Object(members) = self { Some(members) } else { None }
    }
    fn as_array(&self) -> Option<Self::Array> {
        budget::spend(1);
        if let Json::Array(items) = self { Some(items) } else { None }
    }
    fn as_string(&self) -> Option<Cow<'a, str>> {
        Json::as_str(self).inspect(|text| budget::spend_on(text)).map(Cow::Borrowed)
    }
    fn as_number(&self) -> Option<Digits<'a>> {
        let Json::Number(digits) = self else { return None };
        budget::spend_on(digits);
        Some(Digits(digits))
    }
    fn as_boolean(&self) -> Option<bool> {
        if let Json::Bool(value) = self { Some(*value) } else { None }
    }
    fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }
    fn json_type(&self) -> JsonType {
        budget::spend(1);
        match self {
            Json::Null => JsonType::Null,
            Json::Bool(_) => JsonType::Boolean,
            Json::Number(_) => JsonType::Number,
            Json::String(_) => JsonType::String,
            Json::Array(_) => JsonType::Array,
            Json::Object(_) => JsonType::Object,
        }
    }
    fn equals_value(&self, expected: &serde_json::Value) -> bool {
        equality::equals(self, expected)
    }
    /// Only errors ask for this. Of their values, messages quote nothing but a property's name.
    fn to_value(&self) -> Cow<'a, serde_json::Value> {
        budget::count_error();
        Cow::Owned(Json::as_str(self).map(|text| &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]).into())
    }
    /// The validator asks for this at each reference that is on a cycle.
    fn identity(&self) -> Option<NodeIdentity> {
        budget::begin_pass();
        budget::spend(1);
        Some(NodeIdentity::new(std::ptr::from_ref::<Json<'_>>(*self).addr()))
    }
}

impl<'a> Object<'a, Exact> for &'a [Member<'a>] {
    type Node = &'a Json<'a>;
    type MemberName = &'a str;
    type MembersIter = Map<Iter<'a, Member<'a>>, fn(&'a Member<'a>) -> (&'a str, &'a Json<'a>)>;

    fn len(&self) -> usize {
        <[_]>::len(self)
    }
    fn get(&self, key: &String) -> Option<&'a Json<'a>> {
        budget::spend(1 + <[_]>::len(self) / 8);
        self.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }
    fn members(&self) -> Self::MembersIter {
        self.iter().map(|(name, value)| {
            budget::spend_on(name);
            (name, value)
        })
    }
}

impl<'a> Array<'a, Exact> for &'a [Json<'a>] {
    type Node = &'a Json<'a>;
    type ElementsIter = Inspect<Iter<'a, Json<'a>>, fn(&&'a Json<'a>)>;

    fn len(&self) -> usize {
        <[_]>::len(self)
    }
    fn elements(&self) -> Self::ElementsIter {
        self.iter().inspect(|_| budget::spend(1))
    }
    fn is_unique(&self) -> bool {
        equality::are_unique(self)
    }
}
