//! The official conformance suite, on skills that stand in for the tools that it calls by name.

use std::process::Command;

use serde_json::{Value, json};
use skillway_sdk::{Skill, SkillError};

use super::probe;
use crate::harness::{Dev, repository, run};

fn skills() -> Vec<Skill> {
    let described = |name: &str, schema: Value| probe(name, json!({"description": name, "input_schema": schema}));
    let giving = |name: &str, blocks: Value| {
        described(name, json!({"type": "object"})).answering(move |_, context| {
            [0.0, 50.0, 100.0].into_iter().for_each(|done| context.progress(done, 100.0, ""));
            if blocks.is_null() {
                Err(SkillError::new("it failed"))
            } else {
                Ok(json!({"content": blocks}).to_string())
            }
        })
    };
    let text = json!({"type": "text", "text": "Some text."});
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let resource = json!({"type": "resource", "resource": {"uri": "test://a", "mimeType": "text/plain", "text": "A."}});
    vec![
        giving("test_simple_text", json!([text])),
        giving("test_image_content", json!([image])),
        giving("test_audio_content", json!([{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}])),
        giving("test_embedded_resource", json!([resource])),
        giving("test_multiple_content_types", json!([text, image, resource])),
        giving("test_tool_with_progress", json!([text])),
        giving("test_logging_tool", json!([text])),
        giving("test_streaming_elicitation", json!([text])),
        giving("test_error_handling", Value::Null),
    ]
}

async fn conforms_to(revision: &str) {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve(skills()).await;
    let installed = repository().join(".tools/fronts");
    let mut command = Command::new(installed.join("node"));
    command.arg(installed.join("node_modules/@modelcontextprotocol/conformance/dist/index.js"));
    command.args(["server", "--url", &format!("{}/mcp", dev.http), "--requirements", revision, "--expected-failures"]);
    command.arg(repository().join(format!("tests/process/fronts/expected-failures/{revision}.yaml")));
    let ran = run(command, "").await;
    assert!(ran.code == 0, "{}{}", ran.stdout, ran.stderr);
}

#[tokio::test]
async fn revision_2026_07_28_fails_only_where_expected() {
    conforms_to("2026-07-28").await;
}

#[tokio::test]
async fn revision_2025_11_25_fails_only_where_expected() {
    conforms_to("2025-11-25").await;
}
