use serde_json::json;
use skillway_proto::v1::{Blame, Handler, RunStatus};
use skillway_sdk::{Call, Context, Reason, Skill, SkillError};
use tonic::Code;

use crate::harness::{Dev, Probe, call, refused, unary};

#[tokio::test]
async fn guarantee_1_checked_both_ways() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({
        "name": "total", "side_effects": [], "aliases": {"/carrier": {"United Parcel": "ups"}},
        "input_schema": {"required": ["id"], "properties": {
            "id": {"type": "string"}, "carrier": {"enum": ["ups"]}, "limit": {"default": 5}
        }},
        "output_schema": {"properties": {"total": {"type": "integer"}}}
    }));
    let _worker = dev.serve([probe.answering(|_, _| Ok(r#"{"total": "withheld"}"#.into()))]).await;

    let error =
        refused(unary::invoke(&dev.grpc, unary::request("total", r#"{"id": 7}"#)).await, Reason::InvalidArguments);
    assert_eq!(
        (error.code, error.blame(), error.handler()),
        (Code::InvalidArgument as i32, Blame::Caller, Handler::NeverRan)
    );
    assert_eq!(error.violations[0].path, "/id");
    assert!(error.violations[0].expected.contains("string") && !error.run_id.is_empty());
    assert_eq!(probe.runs(), 0);

    let error = refused(
        call(&dev.client(), "total", json!({"id": "7", "carrier": "United Parcel"})).await,
        Reason::SchemaViolation,
    );
    assert_eq!(
        (error.status(), error.blame(), error.handler()),
        (RunStatus::SchemaViolation, Blame::Skill, Handler::Ran)
    );
    assert!(error.message.contains("/total") && !format!("{error:?}").contains("withheld"));
    assert_eq!(probe.run(1).await.0, r#"{"id":"7","carrier":"ups","limit":5}"#);
}

#[tokio::test]
async fn guarantee_2_exact_json_and_case_4_digits_survive_every_front_and_the_cache() {
    #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
    struct Id {
        id: u128,
    }
    let dev = Dev::start(&[]).await;
    let contract = json!({"name": "echo", "side_effects": [], "cache": {"class": "pure"}, "input_schema": {"properties": {"n": {"default": 1}}}});
    let (probe, client) = (Probe::new(contract), dev.client());
    let _worker = dev.serve([probe.echo(), Skill::new("typed", async |id: Id, _| Ok(id)).side_effects([])]).await;

    for (runs, digits) in [(1, "9007199254740993"), (2, "9007199254740992"), (3, "123456789012345678901234567890.10")] {
        let (arguments, result) = (format!(r#"{{"id": {digits}}}"#), format!(r#"{{"id":{digits},"n":1}}"#));
        assert_eq!(client.invoke(Call::json("echo", &arguments)).await.unwrap().output_json, result);
        assert_eq!(unary::invoke(&dev.grpc, unary::request("echo", &arguments)).await.unwrap().output_json, result);
        assert!(dev.cli(&["call", "echo", &arguments]).await.ok().stdout.contains(&result));
        assert_eq!(probe.runs(), runs);
    }
    assert_eq!(client.call::<Id>("typed", &Id { id: u128::MAX }).await.unwrap().id, u128::MAX);
    let error = refused(client.invoke(Call::json("echo", r#"{"id": 1, "id": 2}"#)).await, Reason::InvalidArguments);
    assert!(error.message.contains("twice"));
}

#[tokio::test]
async fn case_2_a_recursive_schema_registers_and_validates() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Node {
        children: Vec<Node>,
    }
    fn size(node: &Node) -> usize {
        1 + node.children.iter().map(size).sum::<usize>()
    }
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([Skill::new("size", async |node: Node, _| Ok(size(&node))).side_effects([])]).await;
    assert_eq!(call(&dev.client(), "size", json!({"children": [{"children": [{"children": []}]}]})).await.unwrap(), 3);
    let error =
        refused(call(&dev.client(), "size", json!({"children": [{"children": [{}]}]})).await, Reason::InvalidArguments);
    assert_eq!(error.violations[0].path, "/children/0/children/0/children");
}

#[tokio::test]
async fn case_5_a_skills_own_error_is_a_normal_response_and_not_a_schema_error() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "order", "side_effects": [], "output_schema": {"required": ["total"]}}));
    let _worker =
        dev.serve([probe.answering(|_, _| Err(SkillError::new("order not found").with_code("NO_ORDER")))]).await;
    let response = unary::invoke(&dev.grpc, unary::request("order", "")).await.unwrap();
    let error = response.error.as_ref().unwrap();
    assert_eq!(
        (response.status(), &*error.message, &*error.skill_code),
        (RunStatus::Failed, "order not found", "NO_ORDER")
    );
    let ran = dev.cli(&["call", "order"]).await;
    assert_eq!(
        (ran.code, &ran.json()["status"], &ran.json()["error"]["message"]),
        (1, &json!("failed"), &json!("order not found"))
    );
}

#[tokio::test]
async fn a_panic_fails_one_call_and_its_text_goes_only_to_the_log() {
    async fn divide(by: u32, context: Context) -> Result<u32, SkillError> {
        assert!(by != 0, "internal detail, {}", context.credentials["password"]);
        Ok(12 / by)
    }
    let dev = Dev::start(&[]).await;
    let skill = Skill::new("divide", divide)
        .side_effects([])
        .with_contract(|contract| contract.credentials = vec!["password".into()]);
    let (_worker, client) = (dev.serve([skill]).await, dev.client());
    let error =
        refused(client.invoke(Call::json("divide", "0").credential("password", "hunter2")).await, Reason::SkillCrashed);
    assert!(!error.message.contains("internal detail"));
    let log = dev.process.stderr();
    assert!(log.contains("internal detail") && log.contains(&error.run_id) && !log.contains("hunter2"), "{log}");
    assert_eq!(call(&client, "divide", json!(4)).await.unwrap(), 3);
}

#[tokio::test]
async fn case_18_large_payloads_pass_and_one_past_the_limit_fails_alone() {
    let dev = Dev::start(&["--max-payload", "16MiB"]).await;
    let text = |mebibytes: usize| format!("\"{}\"", "x".repeat(mebibytes << 20));
    let (echo, bystander) = (
        Probe::new(json!({"name": "echo", "side_effects": []})),
        Probe::new(json!({"name": "other", "side_effects": []})),
    );
    let huge = Probe::new(json!({"name": "huge", "side_effects": [], "retry": {"max_attempts": 3}}));
    let _worker = dev.serve([echo.echo(), bystander.echo(), huge.answering(move |_, _| Ok(text(17)))]).await;
    let client = dev.client();
    bystander.hold();
    let waiting = tokio::spawn({
        let client = client.clone();
        async move { call(&client, "other", json!(1)).await }
    });
    bystander.run(1).await;

    assert!(client.invoke(Call::json("echo", text(5))).await.unwrap().output_json == text(5));
    assert!(unary::invoke(&dev.grpc, unary::request("echo", text(5))).await.unwrap().output_json == text(5));
    for outcome in [
        client.invoke_raw(Call::json("echo", text(17))).await,
        unary::invoke(&dev.grpc, unary::request("echo", text(17))).await,
    ] {
        let error = refused(outcome, Reason::TooLarge);
        assert!(error.never_ran() && error.message.contains("--max-payload"), "{error}");
    }
    assert_eq!(refused(call(&client, "huge", json!({})).await, Reason::TooLarge).handler(), Handler::Ran);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    refused(client.invoke(Call::json("echo", deep)).await, Reason::TooLarge);
    assert_eq!((echo.runs(), huge.runs()), (2, 1));
    bystander.release();
    assert_eq!(waiting.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn a_level_3_skill_runs_only_when_allow_listed_and_the_refusal_prints_the_line_to_add() {
    let skills =
        [json!({"name": "mail.send", "side_effects": ["SEND_MESSAGE"]}), json!({"name": "maps.look"})].map(Probe::new);
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve(skills.iter().map(Probe::echo)).await;
    let mut lines = Vec::new();
    for name in ["mail.send", "maps.look"] {
        let error = refused(call(&dev.client(), name, json!({})).await, Reason::NeedsApproval);
        lines.push(error.message.lines().last().unwrap().to_owned());
    }
    assert_eq!(skills.each_ref().map(Probe::runs), [0, 0]);

    crate::harness::write(dev.folder.path(), "settings.toml", lines.join("\n"));
    let allowed = Dev::start(&["--config", dev.folder.path().join("settings.toml").to_str().unwrap()]).await;
    let _worker = allowed.serve(skills.iter().map(Probe::echo)).await;
    for name in ["mail.send", "maps.look"] {
        call(&allowed.client(), name, json!({})).await.unwrap();
    }
    assert_eq!(allowed.cli(&["show", "maps.look"]).await.json()["level"], 1);
}
