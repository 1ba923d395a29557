//! Several skills as one graph.

mod dependencies;
mod goals;
mod large;
mod random_graphs;
mod resuming;
mod written;

use serde_json::{Value, json};
use skillway_proto::v1::{PlanReport, RunPlanRequest};
use skillway_sdk::{Client, MeshError};

fn request(plan: &Value) -> RunPlanRequest {
    RunPlanRequest { plan_json: plan.to_string(), ..Default::default() }
}

async fn run(client: &Client, plan: Value) -> Result<PlanReport, MeshError> {
    client.run_plan(request(&plan), |_| {}).await
}

fn from(reference: &str) -> Value {
    json!({"$from": reference})
}

/// Each step as `id state`.
fn states(report: &PlanReport) -> Vec<String> {
    report.steps.iter().map(|step| format!("{} {}", step.id, step.state().label())).collect()
}

/// An object that has all these fields, each of the given type or schema.
fn object(fields: Value) -> Value {
    let schema = |(name, kind): (&String, &Value)| {
        (name.clone(), if kind.is_string() { json!({"type": kind}) } else { kind.clone() })
    };
    let fields = fields.as_object().unwrap();
    json!({"type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": fields.iter().map(schema).collect::<Value>()})
}
