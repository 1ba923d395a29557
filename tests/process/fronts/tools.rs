use std::collections::BTreeSet;

use serde_json::json;

use super::{call_tool, get, post, probe, script, tool_names};
use crate::harness::{Dev, call};

#[tokio::test]
async fn tool_names_are_distinct_stable_and_legal_and_call_their_own_skills() {
    let long = "x".repeat(69);
    let mut names = [&format!("{long}1"), &format!("{long}2"), "a.b", "a_b", "订单", "查询", "9lives", "call_skill"]
        .map(str::to_owned);
    let mut exported = BTreeSet::new();
    for _ in 0..2 {
        let dev = Dev::start(&[]).await;
        let skill = |name: &String| {
            let own = json!(name).to_string();
            probe(name, json!({})).answering(move |_, _| Ok(own.clone()))
        };
        let _worker = dev.serve(names.iter().map(skill)).await;
        let (list, tools) =
            (get(&dev.http, "/v1/skills?tool_format=anthropic", &[]).await.json(), tool_names(&dev.http, &[]).await);
        assert_eq!(BTreeSet::from_iter(&tools).len(), names.len());
        for (index, tool) in tools.iter().enumerate() {
            let name = &list["skills"][index]["name"];
            assert!(tool.len() <= 48 && tool.starts_with(|first: char| first.is_ascii_alphabetic()), "{tool}");
            assert!(tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)), "{tool}");
            assert_eq!(list["tools"][index]["name"], *tool);
            assert_eq!(call(&dev.client(), tool, json!({})).await.unwrap(), *name);
            assert_eq!(post(&dev.http, &format!("/v1/skills/{tool}/call"), &[], "").await.json()["output"], *name);
            assert_eq!(call_tool(&dev.http, tool, "{}").await.json()["result"]["content"][0]["text"], *name);
        }
        exported.insert(tools);
        names.reverse();
    }
    assert_eq!(exported.len(), 1);
}

#[tokio::test]
async fn exports_fit_their_providers_and_calls_are_checked_against_the_original() {
    let schema = json!({
        "properties": {"additionalProperties": {"type": "string"}, "list": {"type": "array"}},
        "additionalProperties": {"type": "integer"},
        "anyOf": [{"required": ["a"], "properties": {"a": {"type": "integer"}}}, {"required": ["additionalProperties"]}],
    });
    let dev = Dev::start(&[]).await;
    let skills = [
        probe("odd", json!({"description": "Counts odd socks.", "input_schema": schema})),
        probe("plain_number", json!({"input_schema": {"type": "integer"}})),
    ];
    let _worker = dev.serve(skills.iter().map(|skill| skill.echo())).await;
    let mut exports = json!({});
    for format in ["openai", "openai-responses", "anthropic", "gemini"] {
        let selected =
            post(&dev.http, "/v1/select", &[], json!({"text": "count odd socks", "tool_format": format})).await;
        assert!(selected.json()["tools"].to_string().contains(r#""name":"odd""#), "{}", selected.text);
        exports[format] = get(&dev.http, &format!("/v1/skills?tool_format={format}"), &[]).await.json()["tools"].take();
    }
    script("providers.py", &[&exports.to_string()]).await;
    assert_eq!(call_tool(&dev.http, "odd", "{}").await.json()["result"]["isError"], true);
    assert_eq!(
        call_tool(&dev.http, "odd", json!({"additionalProperties": "x"})).await.json()["result"]["isError"],
        false
    );
    let wrapped = exports["anthropic"][1]["name"].as_str().unwrap();
    assert_eq!(call(&dev.client(), wrapped, json!({"arguments": 7})).await.unwrap(), 7);
    assert_eq!(get(&dev.http, "/v1/skills?tool_format=other", &[]).await.status, 400);
}
