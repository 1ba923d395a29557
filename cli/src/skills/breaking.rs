//! The changes to a contract that can break its callers.

use std::collections::HashSet;

use skillway_contract::{Contract, json::Json};

const LOWER_BOUNDS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// Whether one value of these admits all that another does is not worked out, so any change counts.
const OPAQUE: &[&str] = &[
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "prefixItems",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedProperties",
];
static ANYTHING: Json<'static> = Json::Bool(true);

/// What keeps `new` from being released after `old`.
pub fn objections(old: &Contract, new: &Contract) -> Vec<String> {
    let is_major = old.version.as_ref().zip(new.version.as_ref()).map_or(new.version.is_some(), |(old, new)| {
        new.major > old.major || (old.major, new.major) == (0, 0) && new.minor > old.minor
    });
    let breaking = if is_major { Vec::new() } else { changes(old, new) };
    let mut objections: Vec<_> =
        breaking.into_iter().map(|change| format!("needs a new major version: {change}")).collect();
    if old.version.is_some() && new.version < old.version {
        objections.push(format!("needs a version from {} up", old.version_text()));
    } else if objections.is_empty() && old.version.is_some() && new.version == old.version {
        objections.extend(new.differences(old).iter().map(|change| format!("needs a new version: {change}")));
    }
    objections
}

fn changes(old: &Contract, new: &Contract) -> Vec<String> {
    let outputs = [old, new].map(Contract::published_output_schema);
    let inputs =
        [old, new].map(|contract| contract.input_schema.as_ref().map_or(ANYTHING.clone(), |schema| schema.to_json()));
    let outputs = outputs.each_ref().map(|schema| schema.as_ref().map_or(ANYTHING.clone(), |schema| schema.to_json()));
    let mut found = Comparison::of(&inputs[0], &inputs[1], true);
    found.extend(Comparison::of(&outputs[1], &outputs[0], false));

    match (&old.side_effects, &new.side_effects) {
        (Some(_), None) => found.push("it no longer declares its side effects".to_owned()),
        (Some(before), Some(now)) => {
            let added = now.iter().filter(|effect| effect.level() as u8 > 1 && !before.contains(effect));
            found.extend(added.map(|effect| format!("it has the new side effect {effect}")));
        }
        (None, _) => {}
    }
    found.extend((old.is_idempotent() && !new.is_idempotent()).then(|| "it is no longer idempotent".to_owned()));
    let scopes = new.permissions.iter().filter(|scope| !old.permissions.contains(scope));
    found.extend(scopes.map(|scope| format!("it needs the new permission {scope}")));
    let checks = new
        .preconditions
        .iter()
        .filter(|check| old.preconditions.iter().all(|known| known.expression != check.expression));
    found.extend(checks.map(|check| format!("it has the new precondition {}", check.name)));
    found
}

/// Finds what a value that fits the giver's schema may have that the taker's refuses. Arguments are given under the old
/// schema and taken under the new; results go the other way.
struct Comparison<'a> {
    roots: [&'a Json<'a>; 2],
    is_input: bool,
    /// The pairs being compared, which a recursive schema leads back to.
    open: HashSet<[*const Json<'a>; 2]>,
}

impl<'a> Comparison<'a> {
    fn of(giver: &'a Json<'a>, taker: &'a Json<'a>, is_input: bool) -> Vec<String> {
        let path = if is_input { "input" } else { "output" };
        Self { roots: [giver, taker], is_input, open: HashSet::new() }.compare(giver, taker, path)
    }

    fn compare(&mut self, giver: &'a Json<'a>, taker: &'a Json<'a>, path: &str) -> Vec<String> {
        let pair = [giver, taker].map(std::ptr::from_ref);
        if *giver == Json::Bool(false) || !self.open.insert(pair) {
            return Vec::new();
        }
        let target = |side: usize, schema: &Json<'_>| self.roots[side].local_reference(schema.get("$ref")?.as_str()?);
        let branches = |schema: &'a Json<'a>| schema.get("anyOf").or(schema.get("oneOf")).map(Json::items);
        let found = match (target(0, giver), target(1, taker), branches(giver), branches(taker)) {
            (None, None, None, None) => self.compare_plain(giver, taker, path),
            (None, None, given, taken) => {
                let has_own_fields = giver.get("properties").is_some();
                let mut found = if has_own_fields { self.compare_plain(giver, taker, path) } else { Vec::new() };
                for given in
                    given.unwrap_or(std::slice::from_ref(giver)).iter().filter(|_| !has_own_fields || taken.is_some())
                {
                    let options = taken.unwrap_or(std::slice::from_ref(taker)).iter();
                    found.extend(
                        options.map(|taken| self.compare(given, taken, path)).min_by_key(Vec::len).unwrap_or_default(),
                    );
                }
                found
            }
            (given, taken, ..) => self.compare(given.unwrap_or(giver), taken.unwrap_or(taker), path),
        };
        self.open.remove(&pair);
        found
    }

    fn compare_plain(&mut self, giver: &'a Json<'a>, taker: &'a Json<'a>, path: &str) -> Vec<String> {
        let (old, new) = if self.is_input { (giver, taker) } else { (taker, giver) };
        let shown = |schema: &Json<'_>, keyword| {
            schema.get(keyword).map_or("absent".to_owned(), |value| format!("{:.80}", value.to_string()))
        };
        let narrowed =
            taker.members().iter().filter(|(keyword, limit)| refuses_more(keyword, giver.get(keyword), limit));
        let changed = narrowed.map(|(keyword, _)| {
            format!("{path}: `{keyword}` was {} and is now {}", shown(old, keyword), shown(new, keyword))
        });
        let mut found: Vec<String> = changed.collect();
        found.extend((*taker == Json::Bool(false)).then(|| format!("{path} is not allowed on both sides")));

        let fields = |schema: &'a Json<'a>| schema.get("properties").map_or(&[][..], Json::members);
        let field = |schema: &'a Json<'a>, name: &str| schema.get("properties")?.get(name);
        let required = |schema: &'a Json<'a>| schema.get("required").map_or(&[][..], Json::items);
        let is_gone = |name: &str| field(old, name).is_some() && field(new, name).is_none();
        found.extend(
            fields(old).iter().filter(|(name, _)| is_gone(name)).map(|(name, _)| format!("{path}/{name} is gone")),
        );
        for name in required(taker).iter().filter(|name| !required(giver).contains(name)).filter_map(Json::as_str) {
            let is_filled_in = self.is_input && field(taker, name).is_some_and(|field| field.get("default").is_some());
            let change = if self.is_input { "is now required" } else { "may now be missing" };
            found.extend((!is_filled_in && !is_gone(name)).then(|| format!("{path}/{name} {change}")));
        }
        let others = |schema: &'a Json<'a>| schema.get("additionalProperties").unwrap_or(&ANYTHING);
        for (name, given) in fields(giver).iter().filter(|(name, _)| !is_gone(name)) {
            found.extend(self.compare(given, field(taker, name).unwrap_or(others(taker)), &format!("{path}/{name}")));
        }
        for keyword in ["items", "additionalProperties"] {
            if let Some(taken) = taker.get(keyword) {
                found.extend(self.compare(giver.get(keyword).unwrap_or(&ANYTHING), taken, &format!("{path}/*")));
            }
        }
        found
    }
}

fn refuses_more(keyword: &str, given: Option<&Json<'_>>, taken: &Json<'_>) -> bool {
    fn choices<'a>(value: &'a Json<'a>) -> &'a [Json<'a>] {
        if let Json::Array(items) = value { items } else { std::slice::from_ref(value) }
    }
    let number = |value: &Json<'_>| value.to_value().as_f64();
    let is_taken = |choice: &Json<'_>| {
        let as_number = keyword == "type" && choice.as_str() == Some("integer");
        choices(taken).iter().any(|known| known == choice || as_number && known.as_str() == Some("number"))
    };
    match keyword {
        "type" | "enum" | "const" => given.is_none_or(|given| !choices(given).iter().all(is_taken)),
        _ if LOWER_BOUNDS.contains(&keyword) => given.is_none_or(|given| number(given) < number(taken)),
        _ if UPPER_BOUNDS.contains(&keyword) => given.is_none_or(|given| number(given) > number(taken)),
        _ => OPAQUE.contains(&keyword) && given.map(Json::canonical) != Some(taken.canonical()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(side: &str, old: &str, new: &str) -> Vec<String> {
        let contract = |schema| Contract::from_json(&format!(r#"{{"name":"a","{side}_schema":{schema}}}"#)).unwrap();
        changes(&contract(old), &contract(new))
    }

    #[test]
    fn narrower_arguments_and_wider_results_break_and_the_reverse_does_not() {
        for (wide, narrow) in [
            (r#"{"type":"number"}"#, r#"{"type":"integer"}"#),
            (r#"{"enum":["a","b"]}"#, r#"{"enum":["a"]}"#),
            (r#"{"items":{"maxLength":9}}"#, r#"{"items":{"maxLength":8}}"#),
            (r#"{"properties":{"a":{}}}"#, r#"{"properties":{"a":{}},"required":["a"]}"#),
            (r#"{"anyOf":[{"type":"string"},{"type":"null"}]}"#, r#"{"type":"string"}"#),
            (r#"{"type":"object"}"#, r#"{"type":"object","additionalProperties":false}"#),
            (
                r##"{"properties":{"next":{"$ref":"#"}}}"##,
                r##"{"properties":{"next":{"$ref":"#"}},"minProperties":1}"##,
            ),
        ] {
            assert!(
                !between("input", wide, narrow).is_empty() && !between("output", narrow, wide).is_empty(),
                "{wide}"
            );
            assert!(between("input", narrow, wide).is_empty() && between("output", wide, narrow).is_empty(), "{wide}");
        }
    }

    #[test]
    fn a_field_may_come_but_not_go() {
        let (one, two) = (r#"{"properties":{"a":{}}}"#, r#"{"properties":{"a":{},"b":{"type":"string"}}}"#);
        for side in ["input", "output"] {
            assert_eq!((between(side, one, two), between(side, two, one)), (vec![], vec![format!("{side}/b is gone")]));
        }
    }
}
