//! The echo worker, an ordinary user of the Rust SDK.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use skillway_bench::contract;
use skillway_sdk::{Contract, Skill, Worker, WorkerOptions};

pub const BUILD_ID: &str = "bench";

/// The proxies have no registry to learn it from.
pub const CALL_TOKEN: &str = "the-benchmark-worker-on-loopback";

static RUNS: AtomicU64 = AtomicU64::new(0);

/// Checked both ways, and under a rate limit that is never reached.
fn echo_contract(name: &str, more: Value) -> Contract {
    let row = json!({
        "type": "object",
        "required": ["sku", "count", "price"],
        "properties": {
            "sku": {"type": "string"},
            "count": {"type": "integer", "minimum": 0},
            "price": {"type": "number"},
            "state": {"enum": ["packed", "shipped", "returned"]}
        }
    });
    let schema = json!({
        "type": "object",
        "required": ["id", "name", "amount", "tags", "note"],
        "additionalProperties": false,
        "properties": {
            "id": {"type": "integer", "minimum": 0},
            "name": {"type": "string", "minLength": 1},
            "amount": {"type": "number"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "note": {"type": "string"},
            "rows": {"type": "array", "items": row},
            "debug": {"type": "string"}
        }
    });
    let mut fields = json!({
        "name": name, "side_effects": [], "permissions": ["echo"], "rate_limit": {"rate": "5000000/s"},
        "input_schema": schema, "output_schema": schema
    });
    fields.as_object_mut().expect("an object").extend(more.as_object().cloned().unwrap_or_default());
    contract(fields)
}

pub fn fingerprint() -> String {
    echo_contract("echo", Value::Null).fingerprint()
}

pub async fn run() -> anyhow::Result<()> {
    let judged = json!({
        "preconditions": [{"name": "has_amount", "expression": "input.amount > 0"}],
        "assertions": [{"name": "same_id", "expression": "output.id == input.id", "severity": "critical"}],
        "redact": ["/debug"],
        "summary": "Order {{ output.id }} is for {{ output.name }}."
    });
    let contracts = [
        echo_contract("echo", Value::Null),
        echo_contract("cached", json!({"cache": {"class": "pure"}})),
        echo_contract("judged", judged),
        echo_contract("write", json!({"side_effects": ["write:orders"]})),
    ];
    let echoes = contracts.map(|contract| {
        Skill::raw(contract, async |arguments, _| {
            RUNS.fetch_add(1, Ordering::Relaxed);
            Ok(arguments)
        })
    });
    let runs = Skill::raw(contract(json!({"name": "runs", "side_effects": []})), async |_, _| {
        Ok(RUNS.load(Ordering::Relaxed).to_string())
    });
    let options = WorkerOptions {
        build_id: Some(BUILD_ID.to_owned()),
        call_token: Some(CALL_TOKEN.into()),
        ..WorkerOptions::from_env()?
    };
    let worker = Worker::new().skills(echoes).skill(runs).start(options).await?;
    println!("{}", json!({"ready": true, "grpc": worker.url()}));
    std::future::pending().await
}
