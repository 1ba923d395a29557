use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Value, value::RawValue};

use crate::{Problem, json::Json};

/// A JSON Schema as its author wrote it, but for white space: the same keys, order and digits.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Schema(Box<RawValue>);

impl Schema {
    /// The schema as JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The schema as a tree with exact numbers.
    pub fn to_json(&self) -> Json<'_> {
        Json::parse(self.as_str()).expect("checked when the schema was made")
    }

    /// The schema as a serde value, in which numbers beyond 64 bits are rounded.
    pub fn to_value(&self) -> Value {
        self.to_json().to_value()
    }
}

impl FromStr for Schema {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match Json::parse(text)? {
            schema @ (Json::Object(_) | Json::Bool(_)) => {
                Ok(Self(RawValue::from_string(schema.to_string()).expect("printed from a JSON tree")))
            }
            _ => Err(Problem::new("", "a schema must be an object, such as {\"type\": \"object\"}")),
        }
    }
}

impl TryFrom<Value> for Schema {
    type Error = Problem;

    fn try_from(value: Value) -> Result<Self, Problem> {
        value.to_string().parse()
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(source)?.get().parse().map_err(D::Error::custom)
    }
}
