use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use skillway_sdk::{Call, Client, Reason, SkillError};

use crate::harness::{Dev, Probe, call, eventually, refused, unary};

fn cached(name: &str, cache: Value) -> Probe {
    Probe::new(json!({"name": name, "side_effects": ["read:orders"], "cache": cache}))
}

async fn answer(client: &Client, call: Call) -> (String, bool) {
    let answer = client.invoke(call).await.unwrap();
    (answer.output_json.clone(), answer.cached)
}

#[tokio::test]
async fn guarantee_7_no_crossing_and_case_12_each_user_gets_their_own() {
    let dev = Dev::start(&[]).await;
    let whoami = Probe::new(
        json!({"name": "whoami", "side_effects": [], "credentials": ["key"], "cache": {"class": "user", "ttl": "1h"}}),
    );
    let pure = cached("pure", json!({"class": "pure"}));
    let identity = |probe: &Probe| {
        probe.answering(|_, context| {
            Ok(json!([context.principal, context.user, context.conversation, context.credentials.get("key")])
                .to_string())
        })
    };
    let (_worker, client) = (dev.serve([identity(&whoami), identity(&pure)]).await, dev.client());
    for from_cache in [false, true] {
        for (user, conversation, key) in
            [("ann", "1", "k"), ("bob", "1", "k"), ("ann", "2", "k"), ("ann", "1", "other"), ("an", "n1", "k")]
        {
            let call = Call::json("whoami", "{}").user(user).conversation(conversation).credential("key", key);
            assert_eq!(
                answer(&client, call).await,
                (json!(["local", user, conversation, key]).to_string(), from_cache)
            );
        }
    }
    let anonymous = json!(["", "", "", null]).to_string();
    assert_eq!(answer(&client, Call::json("pure", r#"{"a":1,"b":2}"#).user("ann")).await, (anonymous.clone(), false));
    assert_eq!(answer(&client, Call::json("pure", r#"{"b": 2, "a": 1}"#).user("bob")).await, (anonymous, true));
}

#[tokio::test]
async fn guarantee_7_no_crossing_of_builds_or_fingerprints() {
    let dev = Dev::start(&[]).await;
    let skill = |build: &'static str, schema: Value| {
        let probe = Probe::new(
            json!({"name": "code", "side_effects": [], "cache": {"class": "pure"}, "output_schema": schema}),
        );
        let text = json!(format!("{build} {schema}")).to_string();
        (
            probe
                .answering({
                    let text = text.clone();
                    move |_, _| Ok(text.clone())
                })
                .with_build_id(build),
            text,
        )
    };
    let (worker, client) = (dev.serve([]).await, dev.client());
    for (skill, text) in [skill("one", json!({})), skill("two", json!({})), skill("two", json!({"type": "string"}))] {
        worker.replace_skills(vec![skill]).await.unwrap();
        let first_of_new =
            async || client.invoke(Call::json("code", "{}")).await.ok().filter(|answer| answer.output_json == text);
        assert!(!eventually("the new code answers", first_of_new).await.cached);
        assert_eq!(answer(&client, Call::json("code", "{}")).await, (text, true));
    }
}

#[tokio::test]
async fn only_successes_of_a_declared_class_are_kept_and_only_for_their_ttl() {
    let dev = Dev::start(&[]).await;
    let probes = [
        cached("none", Value::Null),
        cached("user", json!({"class": "user"})),
        cached("fresh", json!({"class": "fresh", "ttl": "1s"})),
    ];
    let failing = cached("failing", json!({"class": "pure"}));
    let _worker = dev
        .serve(probes.iter().map(Probe::counter).chain([failing.answering(|_, _| Err(SkillError::new("no")))]))
        .await;
    let client = dev.client();
    for run in 1..=2 {
        assert_eq!(call(&client, "none", json!({})).await.unwrap(), run);
        assert_eq!(call(&client, "user", json!({})).await.unwrap(), run);
        refused(call(&client, "failing", json!({})).await, Reason::SkillError);
        assert_eq!(failing.runs(), run);
    }
    let hit = eventually("a result is cached", async || {
        Some(answer(&client, Call::json("fresh", "{}")).await).filter(|answer| answer.1)
    })
    .await;
    eventually("it expires", async || (answer(&client, Call::json("fresh", "{}")).await.0 != hit.0).then_some(()))
        .await;
}

#[tokio::test]
async fn identical_calls_on_two_runtimes_run_once_and_keep_their_own_deadlines() {
    let dev = Dev::start(&[]).await;
    let probe = cached("shared", json!({"class": "fresh"}));
    let (_worker, client) = (dev.serve([probe.counter()]).await, dev.client());
    probe.hold();
    let hasty = client.invoke(Call::json("shared", "{}").timeout(Duration::from_secs(2)));
    let patient = async {
        probe.run(1).await;
        join_all((0..20).map(|_| unary::invoke(&dev.grpc, unary::request("shared", "{}")))).await
    };
    let (_, answers) = tokio::join!(async { (refused(hasty.await, Reason::Timeout), probe.release()) }, patient);
    assert!(answers.into_iter().all(|answer| answer.unwrap().output_json == "1"));
    assert_eq!(probe.runs(), 1);
}

#[tokio::test]
async fn a_write_drops_what_is_cached_or_in_flight_from_its_resource() {
    let dev = Dev::start(&[]).await;
    let (orders, weather) = (
        cached("orders", json!({"class": "fresh"})),
        json!({"name": "weather", "side_effects": ["read:network"], "cache": {"class": "fresh"}}),
    );
    let cancel = Probe::new(json!({"name": "cancel", "side_effects": ["write:orders"]}));
    let _worker = dev
        .serve([
            orders.counter(),
            Probe::new(weather).counter(),
            cancel.answering(|_, _| Err(SkillError::new("half done"))),
        ])
        .await;
    let client = dev.client();
    let read = async |name: &str| call(&client, name, json!({})).await.unwrap();
    let write = async || refused(call(&client, "cancel", json!({})).await, Reason::SkillError);
    assert_eq!([read("orders").await, read("orders").await, read("weather").await], [1, 1, 1]);
    write().await;
    assert_eq!([read("orders").await, read("orders").await, read("weather").await], [2, 2, 1]);

    write().await;
    orders.hold();
    let write_meanwhile = async {
        orders.run(3).await;
        write().await;
        orders.release();
    };
    assert_eq!(tokio::join!(read("orders"), write_meanwhile).0, 3);
    assert_eq!(read("orders").await, 4);
}
