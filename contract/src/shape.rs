//! What a schema says of a value's type and fields, which is enough to tell whether one skill's result can feed another.

use std::{collections::BTreeMap, fmt};

use crate::{Schema, json::Json};

const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const ANY: u8 = (1 << TYPES.len()) - 1;
const INTEGER: u8 = 1 << 2;
const NUMBER: u8 = 1 << 3;
const ARRAY: u8 = 1 << 5;
const OBJECT: u8 = 1 << 6;

/// A recursive schema has no end; below this depth, or past this many parts and fields, anything is assumed.
const MAX_DEPTH: usize = 12;
const MAX_PARTS: usize = 5000;

/// The types that a value may have, and its fields and items.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    types: u8,
    /// The fields that are named.
    pub fields: BTreeMap<String, Field>,
    items: Option<Box<Shape>>,
    /// Whether the schema describes fields that it does not name.
    has_other_fields: bool,
}

/// A named field of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its shape.
    pub shape: Shape,
    /// Whether it is always there.
    pub required: bool,
    /// Whether the router fills it in when it is left out.
    pub has_default: bool,
}

static UNKNOWN: Shape = Shape { types: ANY, fields: BTreeMap::new(), items: None, has_other_fields: false };

fn type_bit(name: &str) -> u8 {
    match TYPES.iter().position(|known| *known == name).map_or(0, |index| 1 << index) {
        NUMBER => NUMBER | INTEGER,
        bit => bit,
    }
}

fn types_of(value: &Json<'_>) -> u8 {
    type_bit(match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(digits) if !digits.contains(['.', 'e', 'E']) => "integer",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    })
}

impl Shape {
    /// The shape of the values that fit `schema`; with none, of any value.
    pub fn of_schema(schema: Option<&Schema>) -> Self {
        schema.map(Schema::to_json).map_or(UNKNOWN.clone(), |root| read(&root, &root, 0, &mut { MAX_PARTS }))
    }

    /// The shape of one value.
    pub fn of_value(value: &Json<'_>) -> Self {
        let types = types_of(value);
        let field = |member| Field { shape: Self::of_value(member), required: true, has_default: false };
        let fields = value.members().iter().map(|(name, member)| (name.to_string(), field(member))).collect();
        let items = (types == ARRAY).then(|| Self::of_any(value.items(), &mut Self::of_value).into());
        Self { types, fields, items, has_other_fields: false }
    }

    /// The shape of a value that has that of any of `parts`. With none it has no type, and so fits any.
    ///
    /// Merging halves keeps the time near linear when each part has fields of its own.
    fn of_any(parts: &[Json<'_>], shape_of: &mut impl FnMut(&Json<'_>) -> Self) -> Self {
        match parts {
            [] => Self::nothing(),
            [only] => shape_of(only),
            _ => {
                let (first, second) = parts.split_at(parts.len() / 2);
                Self::of_any(first, shape_of).either(Self::of_any(second, shape_of))
            }
        }
    }

    fn nothing() -> Self {
        Self { types: 0, ..UNKNOWN.clone() }
    }

    /// The shape of the part at `steps`; `None` if the schema lists the parts there and this is not one.
    pub fn part(&self, steps: &[String]) -> Option<&Self> {
        let Some((step, rest)) = steps.split_first() else { return Some(self) };
        match (self.fields.get(step), &self.items) {
            (Some(field), _) => field.shape.part(rest),
            (None, items) if self.types & ARRAY != 0 && step.parse::<usize>().is_ok() => {
                items.as_deref().unwrap_or(&UNKNOWN).part(rest)
            }
            _ if self.types & OBJECT != 0 && (self.fields.is_empty() || self.has_other_fields) => Some(&UNKNOWN),
            _ => None,
        }
    }

    /// Whether every value of this shape has the types and required fields that `wanted` asks for.
    pub fn always_fits(&self, wanted: &Self) -> bool {
        let field_fits = |(name, wanted): (&String, &Field)| match self.fields.get(name) {
            Some(field) => field.shape.always_fits(&wanted.shape) && (field.required || !wanted.is_needed()),
            None => !wanted.is_needed(),
        };
        let items_fit = |wanted: &Self| self.items.as_deref().unwrap_or(&UNKNOWN).always_fits(wanted);
        self.types & !wanted.types == 0
            && (self.types & OBJECT == 0 || wanted.fields.iter().all(field_fits))
            && (self.types & ARRAY == 0 || wanted.items.as_deref().is_none_or(items_fit))
    }

    /// Why no value of this shape fits `wanted`; `None` if some might.
    pub fn never_fits(&self, wanted: &Self) -> Option<String> {
        let common = self.types & wanted.types;
        match common {
            0 if self.types != 0 => Some(format!("is {self}, where {wanted} is needed")),
            ARRAY => {
                Some(format!("has items, each of which {}", self.items.as_ref()?.never_fits(wanted.items.as_ref()?)?))
            }
            OBJECT => wanted.fields.iter().filter(|(_, field)| field.is_needed()).find_map(|(name, field)| match self
                .part(std::slice::from_ref(name))
            {
                Some(own) => Some(format!("has a `{name}` that {}", own.never_fits(&field.shape)?)),
                None => Some(format!("has no `{name}`, which is required")),
            }),
            _ => None,
        }
    }

    /// The shape of a value that has both.
    fn both(mut self, other: Self) -> Self {
        self.types &= other.types;
        self.has_other_fields |= other.has_other_fields;
        for (name, mut field) in other.fields {
            if let Some(own) = self.fields.remove(&name) {
                field = Field {
                    shape: own.shape.both(field.shape),
                    required: own.required || field.required,
                    has_default: own.has_default || field.has_default,
                };
            }
            self.fields.insert(name, field);
        }
        self.items = self.items.into_iter().chain(other.items).map(|items| *items).reduce(Self::both).map(Box::new);
        self
    }

    /// The shape of a value that has one or the other.
    fn either(mut self, mut other: Self) -> Self {
        if self.types & other.types & OBJECT != 0 {
            for (name, own) in &mut self.fields {
                let twin = other.fields.remove(name);
                own.required &= twin.as_ref().is_some_and(|twin| twin.required);
                own.shape = twin
                    .into_iter()
                    .map(|twin| twin.shape)
                    .fold(std::mem::replace(&mut own.shape, Self::nothing()), Self::either);
            }
            other.fields.values_mut().for_each(|field| field.required = false);
        }
        if other.types & OBJECT != 0 {
            self.fields = if self.types & OBJECT == 0 {
                other.fields
            } else {
                self.fields.into_iter().chain(other.fields).collect()
            };
        }
        self.items = match (self.types & ARRAY != 0, other.types & ARRAY != 0) {
            (true, true) => self.items.zip(other.items).map(|(own, others)| Box::new(own.either(*others))),
            (true, false) => self.items,
            (false, _) => other.items,
        };
        Self {
            types: self.types | other.types,
            has_other_fields: self.has_other_fields || other.has_other_fields,
            ..self
        }
    }
}

impl Field {
    /// Whether a caller has to give it.
    pub fn is_needed(&self) -> bool {
        self.required && !self.has_default
    }
}

fn read(schema: &Json<'_>, root: &Json<'_>, depth: usize, parts_left: &mut usize) -> Shape {
    let mut shape = UNKNOWN.clone();
    if depth > MAX_DEPTH || *parts_left == 0 {
        return shape;
    }
    let list = |keyword: &str| schema.get(keyword).map(Json::items).unwrap_or_default();
    let properties = schema.get("properties").map(Json::members).unwrap_or_default();
    *parts_left = parts_left.saturating_sub(1 + properties.len().max(list("required").len()));
    let mut read = |part: &Json<'_>| read(part, root, depth + 1, parts_left);
    if let Some(kind) = schema.get("type") {
        shape.types =
            kind.items().iter().chain([kind]).filter_map(Json::as_str).fold(0, |types, name| types | type_bit(name));
    }
    if let Some(values) = list("enum").iter().chain(schema.get("const")).map(types_of).reduce(|all, one| all | one) {
        shape.types &= values;
    }
    for (name, property) in properties {
        shape.fields.insert(
            name.to_string(),
            Field { shape: read(property), required: false, has_default: property.get("default").is_some() },
        );
    }
    for name in list("required").iter().filter_map(Json::as_str) {
        shape
            .fields
            .entry(name.to_owned())
            .or_insert(Field { shape: UNKNOWN.clone(), required: true, has_default: false })
            .required = true;
    }
    // Authors who list fields mean an object, whether or not they say so.
    if shape.types == ANY && !shape.fields.is_empty() {
        shape.types = OBJECT;
    }
    shape.has_other_fields = schema
        .get("patternProperties")
        .or(schema.get("additionalProperties"))
        .is_some_and(|others| *others != Json::Bool(false));
    shape.items =
        schema.get("items").filter(|_| schema.get("prefixItems").is_none()).map(|items| Box::new(read(items)));
    let referenced = schema.get("$ref").and_then(|reference| root.local_reference(reference.as_str()?));
    shape = list("allOf").iter().chain(referenced).map(&mut read).fold(shape, Shape::both);
    let choices = [list("anyOf"), list("oneOf")].into_iter().filter(|choices| !choices.is_empty());
    choices.fold(shape, |shape, choices| shape.both(Shape::of_any(choices, &mut read)))
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types = if self.types & NUMBER == 0 { self.types } else { self.types & !INTEGER };
        let names: Vec<&str> =
            TYPES.into_iter().enumerate().filter(|(index, _)| types >> index & 1 == 1).map(|(_, name)| name).collect();
        formatter.write_str(&if self.types == ANY { "of any type".to_owned() } else { names.join(" or ") })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shape(schema: Value) -> Shape {
        Shape::of_schema(Some(&schema.try_into().unwrap()))
    }

    fn list_of(required: Value, year: &str) -> Shape {
        let book = json!({"required": required, "properties": {"title": {"type": "string"}, "year": {"type": year}}});
        shape(json!({"type": "array", "items": {"$ref": "#/$defs/Book"}, "$defs": {"Book": book}}))
    }

    #[test]
    fn nested_required_fields_and_their_types_must_fit() {
        let wanted = list_of(json!(["title", "year"]), "number");
        assert!(list_of(json!(["year", "title"]), "integer").always_fits(&wanted));
        let maybe = list_of(json!(["title"]), "integer");
        assert_eq!((maybe.always_fits(&wanted), maybe.never_fits(&wanted)), (false, None));
        assert_eq!(
            list_of(json!([]), "string").never_fits(&wanted).unwrap(),
            "has items, each of which has a `year` that is string, where number is needed"
        );
        assert!(Shape::of_value(&Json::parse("[]").unwrap()).always_fits(&wanted));
        assert!(
            !Shape::of_value(&Json::parse(r#"[{"title":"a","year":1},{"title":"b"}]"#).unwrap()).always_fits(&wanted)
        );
    }

    #[test]
    fn alternatives_promise_only_what_all_of_them_do() {
        let nullable = shape(json!({"anyOf": [{"required": ["id"]}, {"type": "null"}]}));
        assert!(nullable.fields["id"].required && !nullable.always_fits(&shape(json!({"type": "object"}))));
        let either = shape(json!({"oneOf": [{"required": ["id", "a"]}, {"required": ["id", "b"]}]}));
        assert_eq!(either.fields.values().map(|field| field.required).collect::<Vec<_>>(), [false, false, true]);
    }

    #[test]
    fn a_recursive_schema_has_a_finite_shape() {
        let node =
            shape(json!({"properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}, "id": {"type": "string"}}}));
        assert_eq!(node.part(&["left".into(), "id".into()]).unwrap().to_string(), "string");
        assert_eq!(node.part(&["left".into(), "nothing".into()]), None);
    }
}
