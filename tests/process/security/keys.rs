use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use skillway_sdk::{Call, Reason, SkillError};

use super::secured::Secured;
use crate::harness::{Cluster, Dev, Probe, call, client, has_worker, refused};

fn charge() -> Probe {
    Probe::new(json!({"name": "charge", "side_effects": ["write:accounts"]}))
}

fn keyed(key: &str) -> Call {
    Call::json("charge", r#"{"amount": 5, "to": "shop"}"#).key(key)
}

#[tokio::test]
async fn guarantee_4_one_key_one_run_through_two_routers_and_restarts() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let probe = charge();
    let worker = cluster.serve([probe.counter()]).await;
    let clients = [0, 1].map(|index| cluster.routers[index].client());
    let answers: Vec<_> = join_all((0..100).map(|index| clients[index % 2].invoke(keyed("k"))))
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert!(answers.iter().all(|answer| answer.output_json == "1" && answer.run_id == answers[0].run_id));
    assert_eq!((probe.runs(), answers.iter().filter(|answer| !answer.replayed).count()), (1, 1));

    worker.stop().await.unwrap();
    cluster.etcd.members[0].process.restart();
    cluster.registries[0].restart().await;
    cluster.routers[0].restart().await;
    let reordered =
        cluster.routers[0].cli(&["call", "charge", r#"{"to":"shop","amount":5}"#, "--key", "k"]).await.ok().json();
    assert_eq!([&reordered["output"], &reordered["replayed"]], [&json!(1), &json!(true)]);
    refused(clients[0].invoke(Call::json("charge", r#"{"amount": 500}"#).key("k")).await, Reason::KeyConflict);
}

#[tokio::test]
async fn a_key_belongs_to_its_caller_user_and_skill() {
    let mesh = Secured::start(1, &[], &[]).await;
    let (probe, refund) = (charge(), Probe::new(json!({"name": "refund", "side_effects": ["write:accounts"]})));
    let _worker = mesh.serve([probe.counter(), refund.counter()]).await;
    let (first, second) = (mesh.caller("first", "none").await, mesh.caller("second", "none").await);
    for replayed in [false, true] {
        for (client, call) in [
            (&first, keyed("k")),
            (&second, keyed("k")),
            (&first, keyed("k").user("ann")),
            (&first, Call::json("refund", "{}").key("k")),
        ] {
            assert_eq!(client.invoke(call).await.unwrap().replayed, replayed);
        }
    }
    assert_eq!((probe.runs(), refund.runs()), (3, 1));
}

#[tokio::test]
async fn a_keyed_call_outlives_a_caller_that_leaves_or_runs_out_of_time() {
    let dev = Dev::start(&[]).await;
    let probe = charge();
    let _worker = dev.serve([probe.counter()]).await;
    probe.hold();
    tokio::select! {
        _ = async { dev.client().invoke(keyed("left")).await } => panic!("the handler is held"),
        _ = probe.run(1) => {}
    }
    assert!(
        !refused(dev.client().invoke(keyed("late").timeout(Duration::from_secs(1))).await, Reason::Timeout).never_ran()
    );
    probe.release();
    for (key, output) in [("left", "1"), ("late", "2")] {
        assert_eq!(dev.client().invoke(keyed(key)).await.unwrap().output_json, output);
    }
    assert_eq!(probe.runs(), 2);
}

#[tokio::test]
async fn a_router_that_dies_mid_call_leaves_the_outcome_unknown_and_never_a_second_run() {
    let mut cluster = Cluster::with_routers(1, &[]).await;
    let probe = charge();
    let worker = cluster.serve([probe.counter()]).await;
    let first = cluster.routers[0].client();
    cluster.add_router(&[]).await;
    has_worker(&cluster.routers[1].client(), worker.url()).await;
    let both = client(&cluster.router_urls());
    probe.hold();
    let kill = async {
        probe.run(1).await;
        cluster.routers[0].process.kill();
    };
    refused(tokio::join!(first.invoke(keyed("k")), kill).0, Reason::OutcomeUnknown);
    probe.release();
    let error = refused(both.invoke(keyed("k")).await, Reason::OutcomeUnknown);
    assert_eq!((&error.run_id, probe.runs()), (&probe.run(1).await.1.run_id, 1));
}

#[tokio::test]
async fn errors_are_replayed_too_and_an_answer_over_64_kib_is_not_kept() {
    let dev = Dev::start(&[]).await;
    let (probe, client) = (charge(), dev.client());
    let answer = |_: &str, context: &skillway_sdk::Context| match context.idempotency_key.parse::<usize>() {
        Ok(bytes) => Ok(json!("x".repeat(bytes - 2)).to_string()),
        Err(_) => Err(SkillError::new("card declined")),
    };
    let _worker = dev.serve([probe.answering(answer)]).await;
    for _ in 0..2 {
        assert_eq!(refused(client.invoke(keyed("declined")).await, Reason::SkillError).message, "card declined");
        assert_eq!(client.invoke(keyed("65536")).await.unwrap().output_json.len(), 65_536);
    }
    assert_eq!(client.invoke(keyed("65537")).await.unwrap().output_json.len(), 65_537);
    refused(client.invoke(keyed("65537")).await, Reason::ResultNotKept);
    assert_eq!(probe.runs(), 3);
}

#[tokio::test]
async fn a_full_ledger_refuses_new_keys_evicts_none_and_stops_nothing_else() {
    let dev = Dev::start(&["--ledger-budget", "200KiB"]).await;
    let (probe, client) = (charge(), dev.client());
    let _worker = dev.serve([probe.answering(|_, _| Ok(json!("x".repeat(20_000)).to_string()))]).await;
    let mut outcomes = Vec::new();
    for key in 0..8 {
        outcomes.push(client.invoke(keyed(&key.to_string())).await);
    }
    assert_eq!((outcomes.iter().flatten().count(), probe.runs()), (5, 5));
    assert!(refused(outcomes.pop().unwrap(), Reason::StoreFull).message.contains("--ledger-budget"));
    assert!(client.invoke(keyed("0")).await.unwrap().replayed);
    let _late = dev.serve([Probe::new(json!({"name": "gated"})).echo()]).await;
    refused(call(&client, "gated", json!({})).await, Reason::NeedsApproval);
    call(&client, "charge", json!({})).await.unwrap();
}
