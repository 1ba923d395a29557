//! The OpenAPI document, written from the routes and from the comments of the `.proto` files.

use http::Method;
use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use super::{
    api::{ROUTES, Route},
    call::BY_NAME,
    transcode::{KEY_FIELD, NULL_WHEN_EMPTY, holds_json, key_of, labels, message, method},
};

const REFUSALS: &str =
    "A refusal or fault of the mesh. 429 has `Retry-After`, 410 is a retired skill, and 428 needs an approval.";

fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let text = places.filter(|place| place.path == path).flat_map(|place| place.leading_comments().split_whitespace());
    text.collect::<Vec<_>>().join(" ").replace(" as JSON text", "").replace("_json`", "`")
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn content(media_type: &str, schema: Value) -> Value {
    json!({media_type: {"schema": schema}})
}

/// The schemas that the operations so far refer to.
#[derive(Default)]
struct Schemas(Map<String, Value>);

impl Schemas {
    fn of_message(&mut self, kind: &MessageDescriptor) -> Value {
        if !self.0.contains_key(kind.name()) {
            let properties: Map<_, _> =
                kind.fields().map(|field| (key_of(&field).to_owned(), self.of_field(&field))).collect();
            let description = comment(&kind.parent_file(), kind.path());
            self.0.insert(
                kind.name().to_owned(),
                json!({"type": "object", "description": description, "properties": properties}),
            );
        }
        reference(kind.name())
    }

    fn of_field(&mut self, field: &FieldDescriptor) -> Value {
        let one = match field.kind() {
            _ if holds_json(field) => json!({}),
            _ if field.is_map() => json!({"type": "object", "additionalProperties": {"type": "string"}}),
            Kind::Message(kind) if field.is_list() => self.of_message(&kind),
            Kind::Message(kind) => json!({"anyOf": [self.of_message(&kind), {"type": "null"}]}),
            Kind::Enum(kind) => {
                json!({"type": "string", "enum": labels(&kind).map(|(_, label)| label).collect::<Value>()})
            }
            Kind::String if NULL_WHEN_EMPTY.contains(&field.name()) => json!({"type": ["string", "null"]}),
            Kind::String => json!({"type": "string"}),
            Kind::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Double | Kind::Float => json!({"type": "number"}),
            _ => json!({"type": "integer"}),
        };
        let mut schema = if field.is_list() { json!({"type": "array", "items": one}) } else { one };
        schema["description"] = comment(&field.parent_file(), field.path()).into();
        schema
    }

    /// The fields in the path, those in the query, and the header for a key.
    fn parameters(&mut self, path: &str, input: &MessageDescriptor, is_in_query: impl Fn(&str) -> bool) -> Value {
        let parameter = |field: FieldDescriptor| {
            let (name, place) = match key_of(&field) {
                KEY_FIELD => ("Idempotency-Key", "header"),
                key if path.contains(&format!("{{{key}}}")) => (key, "path"),
                key if is_in_query(key) => (key, "query"),
                _ => return None,
            };
            Some(json!({"name": name, "in": place, "required": place == "path", "schema": self.of_field(&field)}))
        };
        input.fields().filter_map(parameter).collect()
    }

    fn operation(&mut self, route: &Route) -> Value {
        let rpc = method(route.service, route.rpc);
        let output = self.of_message(&rpc.output());
        let mut answer =
            content(if rpc.is_server_streaming() { "text/event-stream" } else { "application/json" }, output);
        if route.rpc == "RunPlan" {
            answer["application/json"] = json!({"schema": self.of_message(&message("PlanReport"))});
        }
        let refusal = json!({"type": "object", "properties": {"status": {"type": "string"}, "error": self.of_message(&message("Error"))}});
        let mut operation = json!({
            "operationId": route.rpc,
            "tags": [route.service],
            "description": comment(&rpc.parent_file(), rpc.path()).replace("a gRPC error", "an HTTP error"),
            "parameters": self.parameters(route.path, &rpc.input(), |_| route.method == Method::GET),
            "responses": {
                "200": {"description": "The answer.", "content": answer},
                "default": {"description": REFUSALS, "content": content("application/json", refusal)},
            },
        });
        if route.method == Method::POST {
            operation["requestBody"] = json!({"content": content("application/json", self.of_message(&rpc.input()))});
        }
        operation
    }
}

pub(super) fn document() -> Value {
    let (mut schemas, mut paths) = (Schemas::default(), json!({}));
    for route in ROUTES {
        paths[route.path][route.method.as_str().to_lowercase()] = schemas.operation(route);
    }
    let mut call = paths["/v1/invoke"]["post"].clone();
    let is_in_query = |key: &str| ["user", "conversation", "approval_id", "timeout_ms"].contains(&key);
    call["operationId"] = "Call".into();
    call["parameters"] = schemas.parameters(BY_NAME, &message("InvokeRequest"), is_in_query);
    call["requestBody"] =
        json!({"description": "The skill's arguments.", "content": content("application/json", json!({}))});
    paths[BY_NAME]["post"] = call;
    // A call's answer is its report, which differs from the message in these two fields.
    let answer = schemas.0["InvokeResponse"]["properties"].as_object_mut().expect("written above");
    answer.shift_remove("token_use");
    let deprecation = answer.shift_remove("deprecation").unwrap_or_default();
    answer.insert("x-skill-deprecated".to_owned(), deprecation);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Skillway", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"bearer": []}, {}],
        "paths": paths,
        "components": {"schemas": schemas.0, "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
    })
}
