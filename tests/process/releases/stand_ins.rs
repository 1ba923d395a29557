use serde_json::{Value, json};
use skillway_sdk::{Call, Reason, Skill, SkillError};

use crate::harness::{Cluster, Dev, Probe, call, eventually, refused};

fn saying(contract: Value, word: &'static str) -> Skill {
    Probe::new(contract).answering(move |_, _| Ok(json!(word).to_string()))
}

#[tokio::test]
async fn a_fallback_is_a_stale_result_then_another_skill_then_a_message_and_is_marked() {
    let dev = Dev::start(&[]).await;
    let fallback = json!({"stale_cache": true, "skill": "archive", "message": "Try again later."});
    let live = json!({"name": "orders", "side_effects": ["read:orders"], "cache": {"class": "fresh", "ttl": "1ms"}, "fallback": fallback});
    let (worker, client) = (dev.serve([saying(live, "live")]).await, dev.client());
    let archive = dev.serve([saying(json!({"name": "archive", "side_effects": []}), "archived")]).await;
    assert!(client.invoke(Call::json("orders", "1")).await.unwrap().fallback.is_none());
    worker.stop().await.unwrap();

    let stale = dev.cli(&["call", "orders", "1"]).await.ok().json();
    assert_eq!(
        [&stale["output"], &stale["fallback"]],
        [&json!("live"), &json!({"reason": "NO_WORKER", "stale": true})]
    );
    let other = client.invoke(Call::json("orders", "2")).await.unwrap();
    assert_eq!(
        (&*other.output_json, &*other.served_by, other.fallback.as_ref().unwrap().stale),
        ("\"archived\"", "archive", false)
    );
    archive.stop().await.unwrap();
    assert_eq!(refused(call(&client, "orders", json!(2)).await, Reason::NoWorker).fallback_message, "Try again later.");
    assert_eq!(super::judging::health(&dev, "orders", 4).await["availability"], 0.25);
}

#[tokio::test]
async fn no_fallback_follows_a_write_that_began_a_callers_mistake_or_leads_to_a_higher_level() {
    let dev = Dev::start(&["--allow", "*"]).await;
    let (spare, mail) = (
        Probe::new(json!({"name": "spare", "side_effects": []})),
        Probe::new(json!({"name": "mail", "side_effects": ["send:mail"]})),
    );
    let failing = |name: &str, effect: &str, to: &str| {
        let contract = json!({"name": name, "side_effects": [effect], "fallback": {"skill": to}, "input_schema": {"type": "object"}, "retry": {"max_attempts": 1}});
        Probe::new(contract).answering(|_, _| Err(SkillError::retryable("down")))
    };
    let skills = [
        failing("write", "write:x", "spare"),
        failing("read", "read:x", "spare"),
        failing("up", "read:x", "mail"),
        failing("chain", "read:x", "read"),
    ];
    let (_worker, client) = (dev.serve(skills.into_iter().chain([spare.echo(), mail.echo()])).await, dev.client());
    for name in ["write", "up", "chain"] {
        refused(call(&client, name, json!({})).await, Reason::SkillUnavailable);
    }
    refused(call(&client, "read", json!(1)).await, Reason::InvalidArguments);
    assert_eq!((spare.runs(), mail.runs()), (0, 0));
    call(&client, "read", json!({})).await.unwrap();
    assert_eq!(spare.runs(), 1);
}

#[tokio::test]
async fn a_variant_takes_the_call_by_label_or_load_and_a_key_still_runs_once() {
    let dev = Dev::start(&[]).await;
    let variants = json!([
        {"when": "context.labels.plan == 'banned'", "disable": true},
        {"when": "context.labels.plan == 'free' or false", "use": "light"},
        {"when": "context.load == 'high'", "use": "light"}
    ]);
    let full =
        Probe::new(json!({"name": "full", "side_effects": ["write:x"], "max_concurrency": 1, "variants": variants}));
    let light = Probe::new(json!({"name": "light", "side_effects": ["write:x"]}));
    let (_worker, client) = (dev.serve([full.echo(), light.echo()]).await, dev.client());
    let served_by = async |call: Call| client.invoke(call).await.unwrap().served_by.clone();
    let plain = Call::json("full", "{}");
    assert_eq!(served_by(plain.clone()).await, "");
    refused(client.invoke(plain.clone().label("plan", "banned")).await, Reason::Disabled);
    assert_eq!(served_by(plain.clone().label("plan", "free").key("k")).await, "light");
    assert!(client.invoke(plain.clone().key("k")).await.unwrap().replayed);
    assert_eq!((full.runs(), light.runs()), (1, 1));

    full.hold();
    let under_load = async {
        full.run(2).await;
        assert_eq!(served_by(plain.clone()).await, "light");
        full.release();
    };
    tokio::join!(served_by(plain.clone()), under_load);
}

#[tokio::test]
async fn past_its_budget_across_routers_a_conversation_gets_the_cheaper_variant_or_a_refusal() {
    let cluster = Cluster::with_routers(2, &["--conversation-budget", "1000"]).await;
    let skill = |name: &str, tokens: u32, variants: Value| json!({"name": name, "side_effects": [], "cost": {"estimated_tokens": tokens}, "variants": variants});
    let reporting = Probe::new(skill("reports", 1, json!([]))).answering(|_, context| {
        context.used_tokens(500, 100);
        Ok("{}".into())
    });
    let deep = saying(skill("deep", 400, json!([{"when": "false", "use": "quick"}])), "deep");
    let _worker = cluster
        .serve([
            reporting,
            deep,
            saying(skill("quick", 10, json!([])), "quick"),
            saying(skill("free", 0, json!([])), "free"),
        ])
        .await;
    let clients = [0, 1].map(|index| cluster.routers[index].client());
    let invoke = async |router: usize, skill: &str, conversation: &str| {
        clients[router].invoke(Call::json(skill, "{}").conversation(conversation)).await
    };
    invoke(0, "reports", "c").await.unwrap();
    assert_eq!(invoke(0, "deep", "c").await.unwrap().served_by, "");
    assert_eq!(invoke(0, "deep", "c").await.unwrap().served_by, "quick");
    refused(invoke(0, "reports", "c").await, Reason::BudgetExceeded);
    // Ten tokens a try, so the second router's own count stays far below the budget.
    let mut tries = 0;
    let error =
        eventually("the other router has heard", async || (invoke(1, "quick", "c").await.err(), tries += 1).0).await;
    assert!(error.is(Reason::BudgetExceeded) && tries < 100, "{error} after {tries} tries");
    invoke(1, "free", "c").await.unwrap();
    assert_eq!(invoke(1, "deep", "other").await.unwrap().served_by, "");
}

#[tokio::test]
async fn guarantee_1_checked_both_ways_a_stand_in_is_held_to_the_contract_that_was_called() {
    let dev = Dev::start(&[]).await;
    let guarded = |name: &str, field: &str, stand_in: Value| {
        json!({
            "name": name, "side_effects": [], "retry": {"max_attempts": 1}, field: stand_in,
            "output_schema": {"required": ["id"]}, "redact": ["/secret"],
            "preconditions": [{"name": "open", "expression": "input.closed is undefined"}],
            "assertions": [{"name": "positive", "expression": "output.id | default(1) > 0"}],
        })
    };
    let varied = Probe::new(guarded("varied", "variants", json!([{"when": "true", "use": "loose"}])));
    let down = Probe::new(guarded("down", "fallback", json!({"skill": "loose"})));
    let loose = Probe::new(json!({"name": "loose", "side_effects": [], "summary": "{{ output }}"}));
    let skills = [varied.echo(), down.answering(|_, _| Err(SkillError::retryable("down"))), loose.echo()];
    let (_worker, client) = (dev.serve(skills).await, dev.client());

    refused(call(&client, "varied", json!({"closed": 1})).await, Reason::PreconditionFailed);
    assert_eq!(loose.runs(), 0);
    let keyed = Call::json("varied", r#"{"id":1,"secret":2}"#).key("k");
    for given in [Call::json("down", r#"{"id":1,"secret":2}"#), keyed.clone(), keyed] {
        let answer = client.invoke(given).await.unwrap();
        assert_eq!((&*answer.output_json, &*answer.summary), (r#"{"id":1}"#, ""));
    }
    refused(call(&client, "varied", json!({"id": 0})).await, Reason::AssertionFailed);
    refused(call(&client, "varied", json!({})).await, Reason::SchemaViolation);
    refused(call(&client, "down", json!({"id": 0})).await, Reason::SkillUnavailable);
}
