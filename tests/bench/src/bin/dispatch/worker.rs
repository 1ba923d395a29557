//! The echo worker, an ordinary user of the Rust SDK.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;
use skillway_bench::contract;
use skillway_sdk::{Contract, Skill, Worker, WorkerOptions};

pub const BUILD_ID: &str = "bench";

/// The proxies have no registry to learn it from.
pub const CALL_TOKEN: &str = "the-benchmark-worker-on-loopback";

static RUNS: AtomicU64 = AtomicU64::new(0);

/// Checked both ways, and under a rate limit that is never reached.
pub fn echo_contract() -> Contract {
    let schema = json!({
        "type": "object",
        "required": ["id", "name", "amount", "tags", "note"],
        "additionalProperties": false,
        "properties": {
            "id": {"type": "integer", "minimum": 0},
            "name": {"type": "string", "minLength": 1},
            "amount": {"type": "number"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "note": {"type": "string"}
        }
    });
    contract(json!({
        "name": "echo", "side_effects": [], "permissions": ["echo"], "rate_limit": {"rate": "5000000/s"},
        "input_schema": schema, "output_schema": schema
    }))
}

pub async fn run() -> anyhow::Result<()> {
    let echo = Skill::raw(echo_contract(), async |arguments, _| {
        RUNS.fetch_add(1, Ordering::Relaxed);
        Ok(arguments)
    });
    let runs = Skill::raw(contract(json!({"name": "runs", "side_effects": []})), async |_, _| {
        Ok(RUNS.load(Ordering::Relaxed).to_string())
    });
    let options = WorkerOptions {
        build_id: Some(BUILD_ID.to_owned()),
        call_token: Some(CALL_TOKEN.into()),
        ..WorkerOptions::from_env()?
    };
    let worker = Worker::new().skills([echo, runs]).start(options).await?;
    println!("{}", json!({"ready": true, "grpc": worker.url()}));
    std::future::pending().await
}
