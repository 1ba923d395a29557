//! What arrives over HTTP: trace headers, run ids, queries, and the bodies of the JSON API and of MCP.

use serde_json::{Value, json};
use skillway_transport::trace::TraceParent;

use super::{cases, mutated};
use crate::harness::{Dev, Probe, call};

#[test]
fn a_damaged_trace_header_is_ignored_or_passed_on_with_its_ids() {
    for mut random in cases(5000) {
        let parent = TraceParent { trace_id: random.u128(1..), span_id: random.u64(1..), sampled: random.bool() };
        assert_eq!(TraceParent::parse(&parent.header()), Some(parent));
        let damaged = mutated(&mut random, &parent.header());
        if let Some(read) = TraceParent::parse(&damaged) {
            assert_eq!(read.header()[2..52], damaged[2..52].to_lowercase());
        }
    }
}

#[tokio::test]
async fn a_damaged_request_is_answered_in_json_and_never_as_a_fault_of_the_mesh() {
    let dev = Dev::start(&["--http", "127.0.0.1:0"]).await;
    let _worker = dev.serve([Probe::new(json!({"name": "echo", "side_effects": []})).echo()]).await;
    let run_id = dev.cli(&["call", "echo"]).await.ok().json()["run_id"].as_str().unwrap().to_owned();
    let rpc = |method: &str, params: Value| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let samples = [
        (
            "/v1/invoke",
            "",
            json!({"skill": "echo@*", "arguments": {"a": [1.5]}, "labels": {"a": "b"}, "timeout_ms": 90_000}),
        ),
        ("/v1/select", "", json!({"text": "echo", "turns": [{"role": "user", "text": "a"}], "known": {"a": 1}})),
        ("/mcp", "", rpc("tools/call", json!({"name": "echo", "arguments": {"a": 1}, "_meta": {"a": "b"}}))),
        ("/mcp", "", rpc("tools/call", json!({"name": "find_skills", "arguments": {"query": "echo"}}))),
        ("/mcp", "", rpc("resources/read", json!({"uri": "skill://echo/SKILL.md"}))),
        ("/v1/skills?", "page_size=10&tags=a&page_token=e", Value::Null),
        ("/v1/admin/runs/", &run_id, Value::Null),
    ];
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    for mut random in cases(300) {
        let (route, rest, body) = random.choice(&samples).unwrap();
        let damaged = mutated(&mut random, &if body.is_null() { rest.to_string() } else { body.to_string() });
        let request = match body {
            Value::Null => http.get(format!("{}{route}{damaged}", dev.http)),
            _ => http.post(format!("{}{route}", dev.http)).body(damaged.clone()),
        };
        let request =
            request.header("content-type", "application/json").header("accept", "application/json, text/event-stream");
        let reply = request.send().await.unwrap();
        let (status, text) = (reply.status().as_u16(), reply.text().await.unwrap());
        let is_json = text.is_empty() || skillway_contract::json::Json::parse(&text).is_ok();
        assert!(status != 500 && is_json, "{route} {damaged:?}: {status} {text}");
    }
    call(&dev.client(), "echo", json!({})).await.unwrap();
    assert!(!dev.process.stderr().contains("panicked"), "{}", dev.process.stderr());
}
