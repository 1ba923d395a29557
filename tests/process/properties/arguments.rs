//! Arguments: their JSON, the keys that are made of them, and aliases.

use fastrand::Rng;
use serde_json::{Value, json};
use skillway_contract::{Contract, ExpressionContext, compile, json::Json};

use super::{cases, mutated, text, value};

/// The same value in other words: keys shuffled, spaces added, characters escaped.
fn respelled(random: &mut Rng, value: &Value) -> String {
    let (open, mut parts, close): (_, Vec<String>, _) = match value {
        Value::String(text) if random.bool() => {
            return format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>());
        }
        Value::Array(items) => ("[", items.iter().map(|item| respelled(random, item)).collect(), "]"),
        Value::Object(members) => {
            let member = |(key, value)| format!("{} :\t{}", respelled(random, &json!(key)), respelled(random, value));
            ("{", members.iter().map(member).collect(), "}")
        }
        _ => return value.to_string(),
    };
    if value.is_object() {
        random.shuffle(&mut parts);
    }
    format!("{open} {}\r\n{close}", parts.join(" , "))
}

fn key(text: &str) -> String {
    Json::parse(text).unwrap().canonical()
}

#[test]
fn a_call_key_depends_on_the_value_and_not_on_its_spelling() {
    for mut random in cases(2000) {
        let (one, other) = (value(&mut random, 3), value(&mut random, 1));
        let canonical = key(&one.to_string());
        assert_eq!(key(&respelled(&mut random, &one)), canonical);
        assert_eq!(serde_json::from_str::<Value>(&canonical).unwrap(), one);
        assert_eq!(key(&other.to_string()) == canonical, one == other, "{one} and {other}");
    }
}

#[test]
fn whatever_passes_as_json_means_the_same_to_another_parser() {
    let mut accepted = 0;
    for mut random in cases(5000) {
        let original = value(&mut random, 3).to_string();
        let changed = mutated(&mut random, &original);
        let Ok(parsed) = Json::parse(&changed) else { continue };
        accepted += 1;
        // Unlike `Value`, this takes numbers of any size.
        assert!(serde_json::from_str::<serde::de::IgnoredAny>(&changed).is_ok(), "{changed:?}");
        let read = |text: &str| serde_json::from_str::<Value>(text).ok();
        assert_eq!(read(&parsed.to_string()), read(&changed), "{changed:?}");
    }
    assert!(accepted > 100);
}

#[test]
fn an_alias_changes_only_the_values_that_it_points_at() {
    for mut random in cases(500) {
        let (field, spelling, meaning) = (text(&mut random), text(&mut random), value(&mut random, 2));
        let pointer = format!("/list/*/{}", field.replace('~', "~0").replace('/', "~1"));
        let contract = json!({"name": "a", "aliases": {pointer: {&spelling: meaning}}});
        let compiled = compile(&Contract::from_json(&contract.to_string()).unwrap()).unwrap();
        let given: Vec<Value> =
            (0..4).map(|_| if random.bool() { json!(spelling) } else { value(&mut random, 1) }).collect();
        let arguments = |list: &[Value]| {
            let items = |values: &[Value]| values.iter().map(|value| json!({&field: value})).collect::<Value>();
            json!({"list": items(list), "elsewhere": items(&given)})
        };
        let meant: Vec<Value> =
            given.iter().map(|value| if *value == json!(spelling) { &meaning } else { value }).cloned().collect();
        let sent = arguments(&given).to_string();
        let received = compiled.check_arguments(&sent, &ExpressionContext::default()).unwrap().unwrap_or(sent);
        assert_eq!(serde_json::from_str::<Value>(&received).unwrap(), arguments(&meant), "{contract}");
    }
}
