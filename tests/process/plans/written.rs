use serde_json::json;
use skillway_proto::v1::{PlanStatus, RunPlanRequest, StepState, run_plan_response::Event};
use skillway_sdk::{Reason, SkillError};

use super::{from, object, request, run, states};
use crate::harness::{Dev, Probe, refused, write};

fn plain(name: &str) -> Probe {
    Probe::new(json!({"name": name, "side_effects": []}))
}

#[tokio::test]
async fn case_4_values_keep_their_types_and_digits_and_results_are_never_read_as_references() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([plain("echo").echo()]).await;
    let plan = "\u{feff}input: {id: 9007199254740993, price: 1.50}\r\nsteps:\r\n\
        - {id: second, skill: echo, arguments: {all: {$from: first}, one: [{$from: first/id}]}}\r\n\
        - {id: first, skill: echo, arguments: {id: {$from: input/id}, n: {$from: input/big}, text: {$literal: {$from: input/price}}}}\r\n\
        output: {$from: second}\r\n";
    write(dev.folder.path(), "plan.yaml", plan);
    let file = dev.folder.path().join("plan.yaml");
    let ran =
        dev.cli(&["plan", file.to_str().unwrap(), "--input", r#"{"big": 123456789012345678901234567890}"#]).await.ok();
    let first = r#"{"id":9007199254740993,"n":123456789012345678901234567890,"text":{"$from":"input/price"}}"#;
    assert!(
        ran.stdout.starts_with(&format!(r#"{{"status":"success","output":{{"all":{first},"one":[9007199254740993]}}"#)),
        "{ran:?}"
    );
}

#[tokio::test]
async fn a_plan_is_checked_whole_before_anything_runs() {
    let dev = Dev::start(&[]).await;
    let first = Probe::new(
        json!({"name": "first", "side_effects": ["write:x"], "redact": ["/debug"], "output_schema": object(json!({"id": "string", "debug": "integer"}))}),
    );
    let second = Probe::new(
        json!({"name": "second", "side_effects": [], "input_schema": object(json!({"id": "integer", "note": "string"}))}),
    );
    let _worker = dev.serve([first.echo(), second.echo()]).await;
    let then = |step: serde_json::Value| json!({"steps": [{"skill": "first"}, step]});
    for (plan, reason, cause) in [
        (then(json!({"skill": "third"})), Reason::UnknownSkill, "the step `third`"),
        (
            then(json!({"skill": "second", "arguments": {"id": from("first/id"), "note": ""}})),
            Reason::InvalidPlan,
            "`first/id` is string, where integer is needed",
        ),
        (
            then(json!({"skill": "second", "arguments": {"id": from("first/debug"), "note": ""}})),
            Reason::InvalidPlan,
            "not in what first returns",
        ),
        (
            then(json!({"skill": "second", "arguments": {"note": from("first/id")}})),
            Reason::InvalidArguments,
            "/id: is required",
        ),
        (
            then(json!({"skill": "second", "arguments": {"id": "7", "note": from("first/id")}})),
            Reason::InvalidArguments,
            "/id",
        ),
        (
            then(json!({"skill": "second", "arguments": {"id": from("input/id")}})),
            Reason::InvalidPlan,
            "not in the plan's input",
        ),
        (then(json!({"skill": "second", "after": ["nothing"]})), Reason::InvalidPlan, "`nothing`, which is no step"),
        (then(json!({"skill": "first"})), Reason::InvalidPlan, "the id `first`"),
        (then(json!({"skill": "second", "args": {}})), Reason::InvalidPlan, "`args`"),
        (
            json!({"steps": [{"id": "a", "skill": "first", "after": ["b"]}, {"id": "b", "skill": "first", "after": ["a"]}]}),
            Reason::InvalidPlan,
            "a -> b -> a",
        ),
        (json!({"steps": vec![json!({"skill": "first"}); 257]}), Reason::TooLarge, "256"),
    ] {
        let error = refused(run(&dev.client(), plan).await, reason);
        assert!(error.never_ran() && error.message.contains(cause), "{error}");
    }
    let dry = dev
        .cli_with_input(&["plan", "-", "--dry-run"], json!({"steps": [{"skill": "first"}]}).to_string())
        .await
        .ok()
        .json();
    assert_eq!(
        [&dry["status"], &dry["steps"][0]["side_effects"], &dry["steps"][0]["state"]],
        [&json!("planned"), &json!(["write:x"]), &json!("not_run")]
    );
    assert_eq!(first.runs(), 0);
}

#[tokio::test]
async fn independent_steps_run_side_by_side_with_progress_under_the_plans_trace_and_deadline() {
    let dev = Dev::start(&[]).await;
    let (slow, last) = (plain("slow"), plain("last"));
    let reporting = slow.answering(|_, context| {
        context.progress(1.0, 1.0, "done");
        Ok("{}".into())
    });
    let (_worker, client) = (dev.serve([reporting, last.echo()]).await, dev.client());
    let plan = json!({"steps": [{"id": "a", "skill": "slow"}, {"id": "b", "skill": "slow"}, {"skill": "last", "after": ["a", "b"]}]});
    slow.hold();
    let mut events = Vec::new();
    let both_begun = async { (slow.run(1).await.1, slow.run(2).await.1, slow.release()) };
    let (report, (a, b, ())) =
        tokio::join!(client.run_plan(request(&plan), |event| events.push(event.clone())), both_begun);
    assert_eq!(report.unwrap().status(), PlanStatus::Success);
    assert_eq!(a.traceparent[..35], b.traceparent[..35]);
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Progress(_))).count(), 2);
    assert_eq!(
        events
            .iter()
            .filter(|event| matches!(event, Event::Step(step) if step.state() == StepState::Succeeded))
            .count(),
        3
    );

    slow.hold();
    let report = client.run_plan(RunPlanRequest { timeout_ms: 1000, ..request(&plan) }, |_| {}).await.unwrap();
    assert_eq!(
        (report.status(), states(&report)),
        (PlanStatus::Failed, ["a unknown", "b unknown", "last not_run"].map(String::from).into())
    );
}

#[tokio::test]
async fn a_failed_step_aborts_the_plan_or_is_skipped_with_its_dependents() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([plain("ok").echo(), plain("bad").answering(|_, _| Err(SkillError::new("no")))]).await;
    let plan = |on_failure: &str| {
        json!({"steps": [
            {"skill": "bad", "on_failure": on_failure}, {"id": "child", "skill": "ok", "arguments": from("bad")},
            {"id": "grandchild", "skill": "ok", "after": ["child"]}, {"id": "other", "skill": "ok"}
        ]})
    };
    let skipped = run(&dev.client(), plan("skip")).await.unwrap();
    assert_eq!((skipped.status(), &*skipped.steps[0].error.as_ref().unwrap().message), (PlanStatus::Partial, "no"));
    assert_eq!(states(&skipped), ["bad failed", "child skipped", "grandchild skipped", "other succeeded"]);
    let aborted = run(&dev.client(), plan("abort")).await.unwrap();
    assert_eq!(aborted.status(), PlanStatus::Failed);
    assert_eq!(states(&aborted), ["bad failed", "child not_run", "grandchild not_run", "other succeeded"]);
}
