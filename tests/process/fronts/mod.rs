//! MCP, HTTP, tool definitions and the console. `tests/tools/fronts` installs the clients and the browser.

mod clients;
mod conformance;
mod console;
mod http;
mod mcp;
mod tools;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Probe, Ran, repository, run};

const BIG: &str = r#"{"id":9007199254740993,"wide":123456789012345678901234567890,"fine":0.10000000000000000001}"#;

/// A skill with no side effects, unless `fields` says otherwise.
fn probe(name: &str, mut fields: Value) -> Probe {
    fields["name"] = name.into();
    fields.as_object_mut().unwrap().entry("side_effects").or_insert(json!([]));
    Probe::new(fields)
}

fn sender() -> Probe {
    let schema = json!({"type": "object", "required": ["amount"], "properties": {"amount": {"type": "integer"}}});
    probe("pay", json!({"description": "Pays a bill.", "side_effects": ["send:money"], "input_schema": schema}))
}

/// Runs one of `scripts/` with the installed Python or Node, and asserts that it succeeds.
async fn script(name: &str, arguments: &[&str]) -> Ran {
    let installed = repository().join(".tools/fronts");
    let mut command = Command::new(installed.join(if name.ends_with(".py") { "python/bin/python" } else { "node" }));
    command.arg(repository().join("tests/process/fronts/scripts").join(name)).args(arguments);
    command.env("NODE_PATH", installed.join("node_modules"));
    run(command, "").await.ok()
}

struct Reply {
    status: u16,
    headers: reqwest::header::HeaderMap,
    text: String,
}

impl Reply {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{}: {}", self.status, self.text))
    }
}

fn request(method: reqwest::Method, url: String, headers: &[(&str, &str)]) -> reqwest::RequestBuilder {
    let request = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().request(method, url);
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))
}

async fn send(request: reqwest::RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    Reply {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        text: response.text().await.unwrap(),
    }
}

async fn get(base: &str, path: &str, headers: &[(&str, &str)]) -> Reply {
    send(request(reqwest::Method::GET, format!("{base}{path}"), headers)).await
}

async fn post(base: &str, path: &str, headers: &[(&str, &str)], body: impl ToString) -> Reply {
    send(request(reqwest::Method::POST, format!("{base}{path}"), headers).body(body.to_string())).await
}

/// A 2026-07-28 request from a client that shows forms. `params` is the text between the braces.
async fn rpc(base: &str, headers: &[(&str, &str)], method: &str, name: &str, params: &str) -> Reply {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let own = [
        ("content-type", "application/json"),
        ("accept", "application/json, text/event-stream"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", method),
        ("mcp-name", name),
    ];
    let comma = if params.is_empty() { "" } else { "," };
    let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{"_meta":{meta}{comma}{params}}}}}"#);
    post(base, "/mcp", &[&own, headers].concat(), body).await
}

async fn call_tool(base: &str, name: &str, arguments: impl std::fmt::Display) -> Reply {
    rpc(base, &[], "tools/call", name, &format!(r#""name":"{name}","arguments":{arguments}"#)).await
}

async fn tool_names(base: &str, headers: &[(&str, &str)]) -> Vec<String> {
    let list = rpc(base, headers, "tools/list", "", "").await.json();
    list["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}
