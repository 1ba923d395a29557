use serde_json::{Value, json};
use skillway_proto::v1::PlanStatus;
use skillway_sdk::Reason;

use super::{from, run};
use crate::harness::{Dev, Probe, refused};

#[tokio::test]
async fn large_plans_with_large_steps_run_side_by_side() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([Probe::new(json!({"name": "echo", "side_effects": []})).echo()]).await;
    let (client, text) = (dev.client(), "é\n".repeat(30_000));
    // More of them than the router has threads for large texts.
    let step =
        |id: usize| json!({"id": id.to_string(), "skill": "echo", "arguments": {"own": id, "all": from("input")}});
    let plan = json!({
        "input": {"text": text},
        "steps": (0..6).map(step).collect::<Value>(),
        "output": [from("0/own"), from("5/own"), from("3/all/text")]
    });
    for report in futures_util::future::join_all((0..4).map(|_| run(&client, plan.clone()))).await {
        assert_eq!(report.unwrap().output_json, json!([0, 5, text]).to_string());
    }
}

#[tokio::test]
async fn references_are_limited_and_an_output_that_cannot_be_made_fails_the_plan_with_its_cause() {
    let dev = Dev::start(&["--max-payload=100KiB"]).await;
    let echo = Probe::new(json!({"name": "echo", "side_effects": []}));
    let _worker = dev.serve([echo.echo()]).await;
    let with_output = async |output: Value| {
        let steps = json!([{"skill": "echo", "arguments": {"id": 1, "text": "x".repeat(1000)}}]);
        run(&dev.client(), json!({"steps": steps, "output": output})).await
    };
    let many = |count: usize, reference: &str| json!(vec![from(reference); count]);

    let error = refused(with_output(many(2049, "echo/id")).await, Reason::InvalidPlan);
    assert!(error.message.contains("2048 references"), "{error}");
    let error = refused(with_output(json!({"k".repeat(1024): from("echo/id")})).await, Reason::InvalidPlan);
    assert!(error.message.contains("1024 bytes"), "{error}");
    assert_eq!(echo.runs(), 0);
    assert_eq!(with_output(many(2048, "echo/id")).await.unwrap().output_json, json!(vec![1; 2048]).to_string());

    for (output, cause) in
        [(from("echo/missing"), "`echo/missing` is not in"), (many(200, "echo/text"), "--max-payload")]
    {
        let report = with_output(output).await.unwrap();
        assert_eq!((report.status(), report.output_json.as_str()), (PlanStatus::Failed, ""));
        assert!(report.error.as_ref().unwrap().message.contains(cause), "{report:?}");
    }
}
