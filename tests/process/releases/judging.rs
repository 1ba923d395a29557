use serde_json::{Value, json};
use skillway_proto::v1::Handler;
use skillway_sdk::{Call, Reason, SkillError};

use crate::harness::{Dev, Probe, call, eventually, refused};

/// A skill's row in `skillway health`, once it counts `calls`.
pub async fn health(router: &crate::harness::Server, skill: &str, calls: u64) -> Value {
    let counted =
        async || Some(router.cli(&["health", skill]).await.json()[0].clone()).filter(|row| row["calls"] == calls);
    eventually("the calls are counted", counted).await
}

#[tokio::test]
async fn an_error_withholds_the_result_and_a_warning_only_counts() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({
        "name": "price", "side_effects": [], "cache": {"class": "pure"}, "output_schema": {"required": ["n"]},
        "assertions": [
            {"name": "positive", "expression": "output.n > 0", "severity": "critical"},
            {"name": "small", "expression": "output.n < 100", "severity": "warning"}
        ]
    }));
    let (_worker, client) = (dev.serve([probe.echo()]).await, dev.client());
    for n in [5, 500] {
        assert_eq!(call(&client, "price", json!({"n": n})).await.unwrap()["n"], n);
    }
    for _ in 0..2 {
        let error = refused(call(&client, "price", json!({"n": -4242})).await, Reason::AssertionFailed);
        assert!(
            error.handler() == Handler::Ran && error.message.contains("`positive`") && !error.message.contains("4242")
        );
    }
    refused(call(&client, "price", json!({})).await, Reason::SchemaViolation);
    assert_eq!(probe.runs(), 5, "a withheld result was cached");
    let row = health(&dev, "price", 5).await;
    assert_eq!([&row["availability"], &row["compliance"], &row["assertion_pass_rate"]], [1.0, 0.8, 0.25]);
    assert!(dev.process.stderr().contains("`positive` does not hold"));
}

#[tokio::test]
async fn assertions_redaction_and_the_summary_run_on_every_hit_and_before_an_answer_is_stored() {
    let dev = Dev::start(&["--capture", "order"]).await;
    let probe = Probe::new(json!({
        "name": "order", "side_effects": [], "cache": {"class": "fresh"}, "redact": ["/debug"],
        "summary": "{{ context.user }}: order {{ output.id }}",
        "assertions": [{"name": "allowed", "expression": "context.user != 'eve'"}],
        "output_schema": {"required": ["id", "debug"], "properties": {"id": {}, "debug": {}}}
    }));
    let (_worker, client) = (dev.serve([probe.echo()]).await, dev.client());
    let order = |user: &str| Call::json("order", r#"{"id": 7, "debug": "internal"}"#).user(user);
    for (user, cached) in [("ann", false), ("bob", true)] {
        let answer = client.invoke(order(user)).await.unwrap();
        assert_eq!(
            (&*answer.output_json, &answer.summary, answer.cached),
            (r#"{"id":7}"#, &format!("{user}: order 7"), cached)
        );
    }
    refused(client.invoke(order("eve")).await, Reason::AssertionFailed);
    client.invoke(order("ann").key("k")).await.unwrap();
    let replayed = client.invoke(order("ann").key("k")).await.unwrap();
    let shown = dev.cli(&["show", "order"]).await.json();
    assert_eq!(shown["output_schema"], json!({"required": ["id"], "properties": {"id": {}}}));
    assert_eq!(shown["contract"]["output_schema"], shown["output_schema"]);

    let record = dev.cli(&["run", &replayed.run_id]).await.ok().json();
    assert_eq!([&record["arguments_json"], &record["output_json"]], [r#"{"id":7}"#; 2]);
    let store = std::fs::read(dev.folder.path().join(".data/store.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&store).contains("internal"));
}

#[tokio::test]
async fn a_state_machine_fails_illegal_runs_and_every_error_names_the_last_state() {
    let dev = Dev::start(&[]).await;
    let machine = json!({"initial": "idle", "final": ["ready"], "transitions": [
        {"from": "idle", "on": "fetch", "to": "fetching"}, {"from": "fetching", "on": "done", "to": "ready"}
    ]});
    let probe = Probe::new(json!({"name": "steps", "side_effects": [], "state_machine": machine}));
    let skill = probe.answering(|arguments, context| {
        let events: Vec<String> = serde_json::from_str(arguments).unwrap();
        for event in events {
            match &*event {
                "give up" => return Err(SkillError::new("no data")),
                "crash" => panic!(),
                _ => context.emit(event),
            }
        }
        Ok("{}".into())
    });
    let (_worker, client) = (dev.serve([skill]).await, dev.client());
    call(&client, "steps", json!(["fetch", "done"])).await.unwrap();
    for (events, reason, last) in [
        (json!(["done"]), Reason::StateViolation, ("idle", "done")),
        (json!(["fetch"]), Reason::StateViolation, ("fetching", "fetch")),
        (json!([]), Reason::StateViolation, ("idle", "")),
        (json!(["fetch", "give up"]), Reason::SkillError, ("fetching", "fetch")),
        (json!(["fetch", "crash"]), Reason::SkillCrashed, ("fetching", "fetch")),
    ] {
        let error = refused(call(&client, "steps", events).await, reason);
        assert_eq!((&*error.last_state, &*error.last_event), last);
    }
    let drawn = dev.cli(&["graph", "states", "steps"]).await.ok().json();
    let lines = [
        "stateDiagram-v2",
        r#"state "idle" as n0"#,
        r#"state "fetching" as n1"#,
        r#"state "ready" as n2"#,
        "[*] --> n0",
        "n0 --> n1: fetch",
        "n1 --> n2: done",
        "n2 --> [*]",
    ];
    assert_eq!(drawn["mermaid"], lines.join("\n    "));
}

#[tokio::test]
async fn reported_side_effects_are_compared_with_the_declared_ones() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "look", "side_effects": ["read:orders"], "cache": {"class": "fresh"}}));
    let skill = probe.answering(|effect, context| {
        context.side_effect(effect.trim_matches('"'));
        Ok("{}".into())
    });
    let (_worker, client) = (dev.serve([skill]).await, dev.client());
    let look = async |effect: &str| client.invoke(Call::json("look", json!(effect).to_string())).await.unwrap();
    look("read:orders").await;
    let sneaky = look("write:orders").await;
    assert!(!look("write:orders").await.cached && !look("read:orders").await.cached);
    assert_eq!(health(&dev, "look", 4).await["side_effect_accuracy"], 0.5);
    assert!(dev.cli(&["run", &sneaky.run_id]).await.json()["notes"][0].as_str().unwrap().contains("write:orders"));
}

#[tokio::test]
async fn a_skills_page_keeps_its_authors_words_as_text() {
    let dev = Dev::start(&[]).await;
    let schema = json!({"required": ["id"], "properties": {"id": {"type": "string", "description": "a | b ```"}}});
    let _worker = dev
        .serve([Probe::new(
            json!({"name": "page", "version": "1.2.0", "description": "<img src=x>\n# big", "input_schema": schema}),
        )
        .echo()])
        .await;
    let page = crate::harness::run(crate::harness::skillway(["show", "page", "--markdown", "--router", &dev.grpc]), "")
        .await
        .ok()
        .stdout;
    for part in [
        "# page 1.2.0\n",
        r"\<img src=x\> \# big",
        r"| id | string | yes | a \| b \`\`\` |",
        "````json",
        "not declared (level 3)",
    ] {
        assert!(page.contains(part), "{part} is missing from {page}");
    }
}
