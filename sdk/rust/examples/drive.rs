//! A client that takes its orders as lines of JSON, as `sdk/tests/driver.py` describes.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use skillway_sdk::{AskRequest, Call, Client, MeshError, v1};
use tokio::io::{AsyncBufReadExt, BufReader};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Order {
    id: u64,
    op: String,
    skill: String,
    text: String,
    arguments: Value,
    user: String,
    key: String,
    traceparent: String,
    timeout_ms: u64,
    approval_ms: u64,
}

async fn carry_out(client: &Client, order: Order) -> Result<Value, MeshError> {
    match order.op.as_str() {
        "list" => return Ok(client.list_skills(&[]).await?.into_iter().map(|skill| skill.name).collect()),
        "get" => return Ok(client.get_skill(&order.skill).await?.contract_json.into()),
        "read" => return Ok(String::from_utf8_lossy(&client.read_skill(&order.skill, "").await?.data).into()),
        "select" => return Ok(client.select(order.text).await?.pick.into()),
        "plan" => {
            let (plan_json, idempotency_key) = (order.arguments.to_string(), order.key);
            let request = v1::RunPlanRequest { plan_json, idempotency_key, ..Default::default() };
            let report = client.run_plan(request, |_| println!("{}", json!({"id": order.id, "progress": ""}))).await?;
            return Ok(report.output_json.into());
        }
        "ask" => {
            let request =
                AskRequest { text: order.text, known_json: order.arguments.to_string(), ..Default::default() };
            let response = client.ask(request).await?;
            return Ok(json!([response.skill, response.output_json]));
        }
        _ => {}
    }
    let mut call =
        Call::new(order.skill, &order.arguments)?.user(order.user).key(order.key).trace(order.traceparent, "");
    if order.timeout_ms > 0 {
        call = call.timeout(Duration::from_millis(order.timeout_ms));
    }
    if order.approval_ms > 0 {
        call = call.wait_for_approval(Duration::from_millis(order.approval_ms));
    }
    let call = call.on_progress(move |progress| println!("{}", json!({"id": order.id, "progress": progress.message})));
    client.invoke(call).await?.output()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::from_env()?;
    let mut running = std::collections::HashMap::<u64, tokio::task::JoinHandle<()>>::new();
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (client, order): (_, Order) = (client.clone(), serde_json::from_str(&line)?);
        let id = order.id;
        if order.op == "cancel" {
            running[&id].abort();
            continue;
        }
        let answering = tokio::spawn(async move {
            let answer = match carry_out(&client, order).await {
                Ok(output) => json!({"id": id, "output": output}),
                Err(error) => json!({"id": id, "error": {
                    "reason": error.reason, "message": error.message, "handler": error.handler().label(),
                    "run_id": error.run_id, "approval_id": error.approval_id, "skill_code": error.skill_code,
                    "retry_after_ms": error.retry_after_ms,
                    "paths": error.violations.iter().map(|violation| violation.path.clone()).collect::<Value>(),
                }}),
            };
            println!("{answer}");
        });
        running.insert(id, answering);
    }
    Ok(())
}
