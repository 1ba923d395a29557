use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::json;
use skillway_sdk::{Call, Client, Reason, Skill};

use crate::harness::{Cluster, Dev, Etcd, Probe, eventually, refused};

pub fn version(number: &str, output: &'static str) -> Skill {
    let contract =
        json!({"name": "total", "version": number, "side_effects": [], "output_schema": {"type": "integer"}});
    Probe::new(contract).answering(move |_, _| Ok(output.into()))
}

pub async fn served(client: &Client, call: Call) -> String {
    client.invoke(call).await.unwrap().version.clone()
}

fn in_conversation(number: usize) -> Call {
    Call::json("total", "{}").conversation(number.to_string())
}

/// Which of 400 conversations get this version.
async fn conversations_on(client: &Client, version: &str) -> BTreeSet<usize> {
    let versions = join_all((0..400).map(|number| served(client, in_conversation(number)))).await;
    (0..400).filter(|number| versions[*number] == version).collect()
}

#[tokio::test]
async fn under_traffic_on_two_routers_a_bad_version_is_rolled_back_unaided_and_a_good_one_reaches_everyone() {
    let mut cluster = Cluster::on(Etcd::start(1).await);
    cluster.add_registry(&["--rollout-step", "1s"]).await;
    for _ in 0..2 {
        cluster.add_router(&[]).await;
    }
    let _stable = cluster.serve([version("1.0.0", "1")]).await;
    let clients = [0, 1].map(|index| cluster.routers[index].client());
    let (mut calls, mut broken) = (0, 0);
    let traffic = async {
        loop {
            calls += 1;
            if let Err(error) = clients[calls % 2].invoke(in_conversation(calls)).await {
                assert!(error.is(Reason::SchemaViolation), "{error}");
                broken += 1;
            }
        }
    };
    let releases = async {
        let bad = cluster.serve([version("2.0.0", "\"wrong\"")]).await;
        let waited = cluster.routers[0].cli(&["rollout", "wait", "total@2.0.0", "--timeout", "60s"]).await;
        assert!(
            waited.code == 1 && waited.json()["note"].as_str().unwrap().contains("broke the output schema"),
            "{waited:?}"
        );
        let good = cluster.serve([version("2.0.1", "2")]).await;
        let waited = cluster.routers[1].cli(&["rollout", "wait", "total@2.0.1", "--timeout", "100s"]).await.ok();
        assert!(
            ["5%", "25%", "50%"].iter().all(|share| cluster.registries[0]
                .process
                .stderr()
                .contains(&format!("2.0.1 is healthy, and now gets {share}"))),
            "{waited:?}"
        );
        (bad, good)
    };
    let _workers = tokio::select! {
        workers = releases => workers,
        _ = traffic => unreachable!(),
    };
    assert!(broken >= 5 && broken * 20 < calls, "{broken} of {calls} calls met the bad version");

    cluster.registries[0].restart().await;
    cluster.routers[0].restart().await;
    for client in &clients {
        assert_eq!(conversations_on(client, "2.0.1").await.len(), 400);
        refused(client.invoke(Call::json("total@=2.0.0", "{}")).await, Reason::Disabled);
        assert_eq!(served(client, Call::json("total@^1", "{}")).await, "1.0.0");
    }
}

#[tokio::test]
async fn a_canary_starts_with_its_group_and_routers_agree_on_its_conversations() {
    let cluster = Cluster::with_routers(2, &["--canary-group", "tester-*"]).await;
    let _workers = (cluster.serve([version("1.0.0", "1")]).await, cluster.serve([version("1.1.0", "2")]).await);
    let clients = [0, 1].map(|index| cluster.routers[index].client());
    assert!(conversations_on(&clients[0], "1.1.0").await.is_empty());
    let tried = clients[0].invoke(in_conversation(0).user("tester-1")).await.unwrap();
    assert_eq!(
        (&*tried.version, &cluster.routers[0].cli(&["run", &tried.run_id]).await.json()["group"]),
        ("1.1.0", &json!("canary"))
    );
    assert_eq!(served(&clients[0], Call::json("total@1.1.0", "{}")).await, "1.1.0");
    refused(clients[0].invoke(Call::json("total@^3", "{}")).await, Reason::NoWorker);

    let mut before = BTreeSet::new();
    for (percent, expected) in [("5", 8..40), ("50%", 160..240)] {
        cluster.routers[0].cli(&["rollout", "set", "total", percent]).await.ok();
        let now = conversations_on(&clients[0], "1.1.0").await;
        assert!(expected.contains(&now.len()) && now.is_superset(&before), "{} conversations at {percent}", now.len());
        eventually("the other router agrees", async || {
            (conversations_on(&clients[1], "1.1.0").await == now).then_some(())
        })
        .await;
        before = now;
    }
    cluster.routers[0].cli(&["rollout", "promote", "total"]).await.ok();
    assert_eq!(conversations_on(&clients[0], "1.1.0").await.len(), 400);
}

#[tokio::test]
async fn calls_spill_to_the_new_version_as_old_workers_go_but_never_to_one_that_was_rolled_back() {
    let dev = Dev::start(&[]).await;
    let client = dev.client();
    let (first, second) = (dev.serve([version("1.0.0", "1")]).await, dev.serve([version("1.0.0", "1")]).await);
    let new = dev.serve([version("2.0.0", "2")]).await;
    first.stop().await.unwrap();
    assert!((160..240).contains(&conversations_on(&client, "2.0.0").await.len()));
    second.stop().await.unwrap();
    assert_eq!(conversations_on(&client, "2.0.0").await.len(), 400);

    dev.cli(&["rollout", "rollback", "total"]).await.ok();
    new.stop().await.unwrap();
    let _again = dev.serve([version("2.0.0", "2")]).await;
    assert!(refused(client.invoke(in_conversation(0)).await, Reason::Disabled).message.contains("rolled back"));
    dev.cli(&["rollout", "promote", "total@2.0.0"]).await.ok();
    assert_eq!(served(&client, in_conversation(0)).await, "2.0.0");
    assert_eq!(dev.cli(&["rollout", "promote", "total@9.0.0"]).await.json()["error"]["reason"], "NOT_FOUND");
}

#[tokio::test]
async fn an_only_version_that_is_degraded_keeps_serving_and_recovers_by_itself() {
    let dev = Dev::start(&["--health-window", "3s"]).await;
    let _worker = dev
        .serve([Probe::new(json!({"name": "echo", "side_effects": [], "output_schema": {"type": "integer"}})).echo()])
        .await;
    let client = dev.client();
    for (arguments, degraded) in [("\"wrong\"", true), ("1", false)] {
        let flagged = async || {
            assert_eq!(client.invoke(Call::json("echo", arguments)).await.is_err(), degraded);
            (client.list_skills(&[]).await.unwrap()[0].degraded == degraded).then_some(())
        };
        eventually("the flag follows", flagged).await;
        client.invoke(Call::json("echo", "1")).await.unwrap();
    }
}

#[tokio::test]
async fn a_canary_that_serves_alone_is_the_stable_version_for_the_next_one() {
    let dev = Dev::start(&[]).await;
    let (first, _second) = (dev.serve([version("1.0.0", "1")]).await, dev.serve([version("1.1.0", "2")]).await);
    first.stop().await.unwrap();
    let _third = dev.serve([version("1.2.0", "3")]).await;
    let rollout = dev.cli(&["rollout", "total"]).await.ok().json();
    assert_eq!([&rollout[0]["stable"], &rollout[0]["canary"]], ["1.1.0", "1.2.0"], "{rollout}");
}
