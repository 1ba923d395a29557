use serde_json::{Value, json};
use skillway_proto::v1::{Decision, PlanStatus, RunPlanRequest};
use skillway_sdk::Reason;

use super::{from, object, request, run, states};
use crate::harness::{Cluster, Dev, Probe, refused};

fn keyed(plan: &Value) -> RunPlanRequest {
    RunPlanRequest { idempotency_key: "k".into(), ..request(plan) }
}

#[tokio::test]
async fn a_plan_that_loses_its_router_after_a_write_resumes_on_another_and_writes_once() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let [find, write, confirm] = [("find", "read:x"), ("write", "write:x"), ("confirm", "read:x")]
        .map(|(name, effect)| Probe::new(json!({"name": name, "side_effects": [effect]})));
    let _worker = cluster.serve([find.counter(), write.echo(), confirm.echo()]).await;
    let plan = json!({"steps": [{"skill": "find"}, {"skill": "write", "arguments": from("find")}, {"skill": "confirm", "arguments": from("write")}]});
    let (first, second) = (cluster.routers[0].client(), cluster.routers[1].client());
    confirm.hold();
    let kill = async {
        confirm.run(1).await;
        cluster.routers[0].process.kill();
        confirm.release();
    };
    refused(tokio::join!(first.run_plan(keyed(&plan), |_| {}), kill).0, Reason::OutcomeUnknown);

    let report = second.run_plan(keyed(&plan), |_| {}).await.unwrap();
    assert_eq!(
        report.steps.iter().map(|step| (&*step.output_json, step.replayed)).collect::<Vec<_>>(),
        [("1", true), ("1", true), ("1", false)]
    );
    assert_eq!([find.runs(), write.runs(), confirm.runs()], [1, 1, 2]);
    refused(second.run_plan(keyed(&json!({"steps": [{"skill": "write"}]})), |_| {}).await, Reason::KeyConflict);
}

#[tokio::test]
async fn a_plan_that_stops_for_an_approval_goes_on_with_its_own_graph_and_versions() {
    let dev = Dev::start(&[]).await;
    let reserve = |name: &str, version: &str| {
        Probe::new(
            json!({"name": name, "version": version, "side_effects": ["write:stock"], "output_schema": object(json!({"ticket": "integer"}))}),
        )
    };
    let pay = |version: &str| {
        let (input, output) = (object(json!({"ticket": "integer"})), object(json!({"receipt": "string"})));
        Probe::new(
            json!({"name": "pay", "version": version, "side_effects": ["call:bank"], "input_schema": input, "output_schema": output}),
        )
    };
    let (stock, old, new) = (reserve("reserve", "1.0.0"), pay("1.0.0"), pay("2.0.0"));
    let receipt = |probe: &Probe| probe.answering(|_, _| Ok(r#"{"receipt": "paid"}"#.into()));
    let (_worker, client) =
        (dev.serve([stock.answering(|_, _| Ok(r#"{"ticket": 7}"#.into())), receipt(&old)]).await, dev.client());
    let plan = json!({"want": ["receipt"], "using": ["reserve", "pay"]});
    assert!(refused(run(&client, plan.clone()).await, Reason::InvalidPlan).message.contains("idempotency key"));

    let stopped = client.run_plan(keyed(&plan), |_| {}).await.unwrap();
    assert_eq!(
        (stopped.status(), states(&stopped)),
        (PlanStatus::NeedsApproval, ["reserve succeeded", "pay rejected"].map(String::from).into())
    );
    let approval =
        client.decide_approval(&stopped.steps[1].error.as_ref().unwrap().approval_id, Decision::Approve).await.unwrap();
    assert_eq!(approval.arguments_json, r#"{"ticket":7}"#);
    let _newer = dev.serve([receipt(&new)]).await;
    dev.cli(&["rollout", "promote", "pay"]).await.ok();
    for _ in 0..2 {
        assert_eq!(client.run_plan(keyed(&plan), |_| {}).await.unwrap().output_json, r#"{"receipt":"paid"}"#);
    }
    assert_eq!([stock.runs(), old.runs(), new.runs()], [1, 1, 0]);
}
