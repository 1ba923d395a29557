//! Finding the part of a JSON Schema that applies to a part of a value.

use skillway_contract::json::Json;

/// What the `$ref` of `schema` points at, if that is a JSON Pointer into `root`.
pub(crate) fn referenced<'a>(root: &'a Json<'a>, schema: &Json<'_>) -> Option<&'a Json<'a>> {
    root.local_reference(schema.get("$ref")?.as_str()?)
}

pub(crate) fn of_member<'a>(schema: &'a Json<'a>, name: &str) -> Option<&'a Json<'a>> {
    schema.get("properties").and_then(|properties| properties.get(name)).or(schema.get("additionalProperties"))
}

pub(crate) fn of_item<'a>(schema: &'a Json<'a>, index: usize) -> Option<&'a Json<'a>> {
    match schema.get("items") {
        Some(Json::Array(tuple)) => tuple.get(index).or(schema.get("additionalItems")),
        rest => schema.get("prefixItems").and_then(|tuple| tuple.items().get(index)).or(rest),
    }
}
