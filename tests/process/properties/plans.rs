//! Plans as text. `plans::random_graphs` has the properties of running them.

use serde_json::json;
use skillway_proto::v1::{Blame, RunPlanRequest};

use super::{cases, mutated};
use crate::harness::{Dev, Probe};

#[tokio::test]
async fn a_damaged_plan_is_checked_or_blamed_on_its_caller_and_runs_nothing() {
    let dev = Dev::start(&[]).await;
    let schema = json!({"type": "object", "properties": {"ids": {"type": "array", "items": {"type": "string"}}}});
    let probe =
        Probe::new(json!({"name": "echo", "side_effects": [], "input_schema": schema, "output_schema": schema}));
    let _worker = dev.serve([probe.echo()]).await;
    let plan = json!({
        "input": {"id": "A1"},
        "steps": [
            {"id": "first", "skill": "echo", "arguments": {"ids": [{"$from": "input/id"}, {"$literal": "x"}]}},
            {"skill": "echo", "after": ["first"], "on_failure": "skip", "arguments": {"ids": {"$from": "first/ids"}}}
        ],
        "output": {"$from": "echo/ids/0"}
    });
    let (client, plan) = (dev.client(), plan.to_string());
    let dry_run =
        |plan_json| client.run_plan(RunPlanRequest { plan_json, dry_run: true, ..Default::default() }, |_| {});
    assert_eq!(dry_run(plan.clone()).await.unwrap().steps.len(), 2);
    for mut random in cases(1000) {
        let damaged = mutated(&mut random, &plan);
        if let Err(error) = dry_run(damaged.clone()).await {
            assert_eq!(error.blame(), Blame::Caller, "{error} for {damaged:?}");
        }
    }
    assert_eq!(probe.runs(), 0);
}
