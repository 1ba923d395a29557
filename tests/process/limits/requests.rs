//! What a request carries beside its arguments.

use serde_json::{Value, json};
use skillway_sdk::{
    Call, Reason,
    v1::{PlanStatus, RunPlanRequest, SelectRequest, Turn},
};

use super::{object_of, probe, too_large};
use crate::harness::{Dev, refused};

#[tokio::test]
async fn a_calls_fields_are_carried_whole_up_to_their_limits() {
    let dev = Dev::start(&[]).await;
    let echo = probe("echo", json!({"credentials": ["c"]}));
    let (_worker, client) = (dev.serve([echo.echo()]).await, dev.client());
    let (call, text) = (|| Call::json("echo", "{}"), |bytes: usize| "x".repeat(bytes));
    for over in [1, 1 << 20] {
        too_large(client.invoke(call().user(text(256 + over))).await, "256 bytes");
        too_large(client.invoke(call().conversation(text(256 + over))).await, "256 bytes");
        too_large(client.invoke(call().key(text(256 + over))).await, "256 bytes");
        too_large(client.invoke(call().label("l", text(4095 + over))).await, "4096 bytes");
        too_large(client.invoke(call().credential("c", text(65_535 + over))).await, "65536 bytes");
    }
    let full = call().user(text(256)).conversation(text(256)).key(text(256)).label("l", text(4095));
    client.invoke(full.credential("c", text(65_535))).await.unwrap();
    let (_, context) = echo.run(1).await;
    assert_eq!([context.user.len(), context.conversation.len(), context.credentials["c"].len()], [256, 256, 65_535]);
}

#[tokio::test]
async fn an_approval_holds_256_kib_of_arguments_and_a_key_64_kib_of_answer() {
    let dev = Dev::start(&[]).await;
    let skills = [probe("send", json!({"side_effects": ["send:mail"]})).echo(), probe("echo", json!({})).echo()];
    let (_worker, client) = (dev.serve(skills).await, dev.client());
    too_large(client.invoke(Call::json("send", object_of(3 << 20))).await, "256 KiB");
    let send = Call::json("send", object_of(256 << 10));
    let id = refused(client.invoke(send.clone()).await, Reason::NeedsApproval).approval_id.clone();
    dev.cli(&["approve", &id]).await.ok();
    assert_eq!(client.invoke(send.approval(id)).await.unwrap().output_json.len(), 256 << 10);

    let keyed = Call::json("echo", object_of(64 << 10)).key("k");
    client.invoke(keyed.clone()).await.unwrap();
    let again = client.invoke(keyed).await.unwrap();
    assert!(again.replayed && again.output_json.len() == 64 << 10);
}

#[tokio::test]
async fn a_selection_takes_32_kib_of_text_and_as_much_context() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([probe("weather", json!({"description": "Tells the weather forecast."})).echo()]).await;
    let client = dev.client();
    let select = |text_bytes: usize, turns: usize, turn_bytes: usize| {
        let text = |bytes: usize| "weather ".repeat(bytes / 8);
        let turns = vec![Turn { role: "user".into(), text: text(turn_bytes) }; turns];
        client.select_with(SelectRequest { text: text(text_bytes), turns, ..Default::default() })
    };
    too_large(select(3 << 20, 0, 0).await, "32 KiB");
    too_large(select(30 << 20, 0, 0).await, "limit");
    too_large(select(8, 32, 64 << 10).await, "32 KiB");
    too_large(select(8, 1000, 8).await, "limit is 32");
    assert_eq!(select(32 << 10, 32, 1024).await.unwrap().candidates[0].name, "weather");
}

#[tokio::test]
async fn a_plan_of_256_steps_runs_and_a_goal_copes_with_a_wide_input() {
    let dev = Dev::start(&[]).await;
    let echo = probe("echo", json!({}));
    let (_worker, client) = (dev.serve([echo.echo()]).await, dev.client());
    let run =
        |plan: Value| client.run_plan(RunPlanRequest { plan_json: plan.to_string(), ..Default::default() }, |_| {});
    let step = |index: usize| {
        let source = if index == 0 { "input".to_owned() } else { format!("s{}", index - 1) };
        json!({"id": format!("s{index}"), "skill": "echo", "arguments": {"$from": source}})
    };
    let report =
        run(json!({"input": [7], "steps": (0..256).map(step).collect::<Value>(), "output": {"$from": "s255"}}))
            .await
            .unwrap();
    assert_eq!((report.status(), &*report.output_json, echo.runs()), (PlanStatus::Success, "[7]", 256));

    let rows: Value = (0..50_000).map(|index| json!({index.to_string(): 0})).collect();
    refused(run(json!({"input": {"rows": rows}, "want": ["total"]})).await, Reason::InvalidPlan);
}
