//! Messages as JSON, by their descriptors. Unlike protobuf's own mapping, a field `x_json` is the plain value `x` with
//! its digits, an enum is its short label, and a 64-bit integer is a number.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::request::Parts;
use prost_reflect::{
    DescriptorPool, DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, MapKey, MessageDescriptor, MethodDescriptor,
    ReflectMessage, Value,
};
use skillway_contract::{json::Json, nearest};
use skillway_proto::{MeshError, Reason};

use crate::report::error_json;

pub(super) const KEY_HEADER: &str = "idempotency-key";
pub(super) const KEY_FIELD: &str = "idempotency_key";
/// As the command line prints them.
pub(super) const NULL_WHEN_EMPTY: [&str; 3] = ["pick", "version", "notice"];

static API: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(skillway_proto::DESCRIPTORS).expect("written by the build"));

pub(super) fn method(service: &str, rpc: &str) -> MethodDescriptor {
    let service = API.get_service_by_name(&format!("skillway.v1.{service}")).expect("a service of the API");
    service.methods().find(|method| method.name() == rpc).expect("a method of the service")
}

pub(super) fn message(name: &str) -> MessageDescriptor {
    API.get_message_by_name(&format!("skillway.v1.{name}")).expect("a message of the API")
}

pub(super) fn holds_json(field: &FieldDescriptor) -> bool {
    field.name().ends_with("_json")
}

pub(super) fn key_of(field: &FieldDescriptor) -> &str {
    field.name().trim_end_matches("_json")
}

/// Each value's number, and its name without what all of them start with.
pub(super) fn labels(kind: &EnumDescriptor) -> impl Iterator<Item = (i32, String)> {
    let prefix = kind.default_value().name().trim_end_matches("UNSPECIFIED").len();
    kind.values().map(move |value| (value.number(), value.name()[prefix..].to_lowercase()))
}

pub(super) fn to_text(kind: &MessageDescriptor, message: &impl prost::Message) -> String {
    let mut dynamic = DynamicMessage::new(kind.clone());
    dynamic.transcode_from(message).expect("the descriptor is the message's own");
    write_message(&dynamic).to_string()
}

fn parsed(text: &str) -> Json<'static> {
    Json::parse(text).map(|value| value.to_static()).unwrap_or_default()
}

fn write_message(message: &DynamicMessage) -> Json<'static> {
    let kind = message.descriptor();
    if kind.name() == "Error" {
        return parsed(&error_json(&message.transcode_to().expect("the same message")).to_string());
    }
    let fields = kind.fields().filter(|field| field.containing_oneof().is_none() || message.has_field(field));
    let member = |field: FieldDescriptor| {
        let is_null =
            !message.has_field(&field) && (field.supports_presence() || NULL_WHEN_EMPTY.contains(&field.name()));
        (key_of(&field).to_owned().into(), if is_null { Json::Null } else { write(&field, &message.get_field(&field)) })
    };
    Json::Object(fields.map(member).collect())
}

fn write(field: &FieldDescriptor, value: &Value) -> Json<'static> {
    let number = |digits: String| Json::Number(digits.into());
    match value {
        Value::String(text) if holds_json(field) => parsed(text),
        Value::String(text) => Json::String(text.clone().into()),
        Value::Bytes(bytes) => Json::String(BASE64_STANDARD.encode(bytes).into()),
        Value::Bool(value) => Json::Bool(*value),
        Value::I32(value) => number(value.to_string()),
        Value::I64(value) => number(value.to_string()),
        Value::U32(value) => number(value.to_string()),
        Value::U64(value) => number(value.to_string()),
        Value::F32(value) => parsed(&value.to_string()),
        Value::F64(value) => parsed(&value.to_string()),
        Value::EnumNumber(wanted) => {
            let label = field.kind().as_enum().and_then(|kind| labels(kind).find(|(number, _)| number == wanted));
            label.map_or(Json::Null, |(_, label)| Json::String(label.into()))
        }
        Value::Message(message) => write_message(message),
        Value::List(items) => Json::Array(items.iter().map(|item| write(field, item)).collect()),
        Value::Map(pairs) => Json::Object(
            pairs
                .iter()
                .map(|(key, value)| (key.as_str().unwrap_or_default().to_owned().into(), write(field, value)))
                .collect(),
        ),
    }
}

fn invalid(message: String) -> MeshError {
    MeshError::new(Reason::InvalidRequest, message)
}

/// A message that is being read from the parts of a request.
pub(super) struct Draft(DynamicMessage);

impl Draft {
    pub(super) fn of(service: &str, rpc: &str) -> Self {
        Self(DynamicMessage::new(method(service, rpc).input()))
    }

    pub(super) fn finish<T: prost::Message + Default>(self) -> T {
        self.0.transcode_to().expect("the descriptor is the message's own")
    }

    fn field(&self, key: &str) -> Result<FieldDescriptor, MeshError> {
        let fields: Vec<_> = self.0.descriptor().fields().collect();
        fields.iter().find(|field| key_of(field) == key).cloned().ok_or_else(|| {
            let key: String = key.chars().take(64).collect();
            let advice = nearest(&key, fields.iter().map(key_of)).map(|name| format!("; the nearest is `{name}`"));
            invalid(format!("unknown field {key:?}{}", advice.unwrap_or_default()))
        })
    }

    pub(super) fn read_json(&mut self, object: &Json<'_>) -> Result<(), MeshError> {
        let Json::Object(members) = object else {
            return Err(invalid(format!("a {} must be a JSON object", self.0.descriptor().name())));
        };
        for (key, value) in members {
            let field = self.field(key)?;
            let text = |(name, value): &(std::borrow::Cow<'_, str>, Json<'_>)| {
                Ok((MapKey::String(name.to_string()), read(key, &Kind::String, value)?))
            };
            let value = match value {
                _ if holds_json(&field) => Value::String(value.to_string()),
                Json::Null => continue,
                Json::Object(pairs) if field.is_map() => {
                    Value::Map(pairs.iter().map(text).collect::<Result<_, MeshError>>()?)
                }
                Json::Array(items) if field.is_list() => {
                    Value::List(items.iter().map(|item| read(key, &field.kind(), item)).collect::<Result<_, _>>()?)
                }
                _ if field.is_map() => return Err(invalid(format!("`{key}` must be an object of strings"))),
                _ if field.is_list() => return Err(invalid(format!("`{key}` must be an array"))),
                _ => read(key, &field.kind(), value)?,
            };
            self.0.set_field(&field, value);
        }
        Ok(())
    }

    /// A field from the path or the query, where a list is the field repeated.
    pub(super) fn read_text(&mut self, key: &str, text: &str) -> Result<(), MeshError> {
        let field = self.field(key)?;
        let value = match field.kind() {
            Kind::Message(_) => return Err(invalid(format!("`{key}` goes in a JSON body, not in the URL"))),
            kind @ (Kind::String | Kind::Enum(_)) => read(key, &kind, &Json::String(text.into()))?,
            kind => read(key, &kind, &parsed(text))?,
        };
        match self.0.get_field_mut(&field) {
            Value::List(items) => items.push(value),
            single => *single = value,
        }
        Ok(())
    }

    /// The query, and `Idempotency-Key`.
    pub(super) fn read_head(&mut self, head: &Parts) -> Result<(), MeshError> {
        for (key, text) in form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
            self.read_text(&key, &text)?;
        }
        let (Some(header), Some(own)) = (head.headers.get(KEY_HEADER), self.0.get_field_by_name(KEY_FIELD)) else {
            return Ok(());
        };
        let key = str::from_utf8(header.as_bytes()).map_err(|_| invalid("Idempotency-Key is not UTF-8".to_owned()))?;
        // The header's draft standard puts the key in quotes, and most clients do not.
        let key = key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key);
        if own.as_str().is_some_and(|own| !own.is_empty() && own != key) {
            return Err(invalid(format!("Idempotency-Key and `{KEY_FIELD}` differ")));
        }
        self.read_text(KEY_FIELD, key)
    }
}

fn read(key: &str, kind: &Kind, value: &Json<'_>) -> Result<Value, MeshError> {
    let read = match (kind, value) {
        (Kind::String, Json::String(text)) => Some(Value::String(text.to_string())),
        (Kind::Bool, Json::Bool(value)) => Some(Value::Bool(*value)),
        (Kind::Uint32, Json::Number(digits)) => digits.parse().ok().map(Value::U32),
        (Kind::Uint64, Json::Number(digits)) => digits.parse().ok().map(Value::U64),
        (Kind::Enum(kind), Json::String(wanted)) => {
            labels(kind).find(|(_, label)| label == wanted).map(|(number, _)| Value::EnumNumber(number))
        }
        (Kind::Message(kind), _) => {
            let mut inner = Draft(DynamicMessage::new(kind.clone()));
            inner.read_json(value)?;
            Some(Value::Message(inner.0))
        }
        _ => None,
    };
    read.ok_or_else(|| {
        let expected = match kind {
            Kind::String => "a string".to_owned(),
            Kind::Bool => "true or false".to_owned(),
            Kind::Enum(kind) => {
                format!("one of {}", labels(kind).skip(1).map(|(_, label)| label).collect::<Vec<_>>().join(", "))
            }
            _ => "a whole number, 0 or more".to_owned(),
        };
        invalid(format!("`{key}` must be {expected}"))
    })
}
