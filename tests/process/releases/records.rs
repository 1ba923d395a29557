use futures_util::future::join_all;
use serde_json::{Value, json};
use skillway_sdk::{Call, Reason, SkillError};

use crate::harness::{Cluster, Dev, Probe, call, eventually, refused};

#[tokio::test]
async fn a_run_is_found_from_another_router_and_its_version_outlives_its_record() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let _worker =
        cluster.serve([Probe::new(json!({"name": "echo", "version": "1.2.0", "side_effects": []})).echo()]).await;
    let run_id = cluster.routers[0]
        .client()
        .invoke(Call::json("echo", r#"{"secret": 1}"#).conversation("c1"))
        .await
        .unwrap()
        .run_id
        .clone();
    let found = cluster.routers[1].cli(&["run", &run_id]).await.ok();
    let record = found.json();
    let expected = json!({"complete": true, "skill": "echo", "version": "1.2.0", "group": "stable", "caller": "local", "conversation": "c1", "attempts": 1, "status": "success"});
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(record[name], *value, "{name}"));
    assert!(
        record["input_hash"] == record["output_hash"]
            && record["worker"] != ""
            && record["duration_us"].as_u64() > Some(0)
    );
    assert!(!found.stdout.contains("secret"));

    cluster.routers[0].restart().await;
    let remains = cluster.routers[1].cli(&["run", &run_id]).await.ok().json();
    assert_eq!(remains["complete"], false);
    for name in ["version", "fingerprint", "group", "deployed_at"] {
        assert!(remains[name] == record[name] && record[name] != "", "{name}");
    }
}

#[tokio::test]
async fn failures_outlast_a_flood_of_successes_and_every_run_reaches_the_json_log() {
    let mut dev = Dev::start(&["--run-log", "runs.jsonl"]).await;
    let quiet = Probe::new(json!({"name": "quiet", "side_effects": [], "observability": {"log_level": "warn"}}));
    let probe = Probe::new(json!({"name": "echo", "side_effects": []}));
    let fail_on_zero = |probe: &Probe| {
        probe.answering(|number, _| if number == "0" { Err(SkillError::new("zero")) } else { Ok("{}".into()) })
    };
    let (_worker, client) = (dev.serve([fail_on_zero(&probe), fail_on_zero(&quiet)]).await, dev.client());
    let failure = refused(call(&client, "echo", json!(0)).await, Reason::SkillError);
    let success = client.invoke(Call::json("echo", "1")).await.unwrap();
    // In batches, since a slow router would shed some of one large burst.
    for _ in 0..21 {
        futures_util::future::try_join_all((0..100).map(|_| call(&client, "echo", json!(1)))).await.unwrap();
    }
    assert_eq!(dev.cli(&["run", &failure.run_id]).await.json()["reason"], "SKILL_ERROR");
    assert_eq!(dev.cli(&["run", &success.run_id]).await.json()["complete"], false);

    join_all([0, 1].map(|number| call(&client, "quiet", json!(number)))).await;
    probe.hold();
    tokio::select! {
        _ = call(&client, "echo", json!(2)) => panic!("the handler is held"),
        _ = probe.run(2103) => {}
    }
    dev.process.stop().await;
    let lines: Vec<Value> = std::fs::read_to_string(dev.folder.path().join("runs.jsonl"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines.len(), 2104);
    assert_eq!(
        [&lines[0]["format"], &lines[0]["run_id"], &lines[2102]["skill"], &lines[2103]["reason"]],
        [&json!(1), &json!(failure.run_id), &json!("quiet"), &json!("CANCELLED")]
    );
}

#[tokio::test]
async fn the_review_groups_failures_refusals_and_repeats_from_all_routers() {
    let cluster = Cluster::with_routers(2, &[]).await;
    let probe = Probe::new(json!({"name": "find", "side_effects": [], "input_schema": {"type": "integer"}}));
    let _worker = cluster.serve([probe.answering(|_, _| Err(SkillError::new("not found")))]).await;
    let clients = [0, 1].map(|index| cluster.routers[index].client());
    join_all((0..10).map(|index| call(&clients[index % 2], "find", json!(index)))).await;
    join_all((0..4).map(|_| call(&clients[0], "find", json!("same mistake")))).await;
    let counted = async || {
        Some(cluster.routers[1].cli(&["review"]).await.json())
            .filter(|review| review["failures"][0]["count"] == 10 && review["repeats"][0]["count"] == 4)
    };
    let review = eventually("all calls are in the review", counted).await;
    assert_eq!(
        [&review["failures"][0]["reason"], &review["reasons"][1]["reason"], &review["refusals"][0]["caller"]],
        ["SKILL_ERROR", "INVALID_ARGUMENTS", "local"]
    );
    assert_eq!(review["repeats"].as_array().unwrap().len(), 1);
    cluster.routers[1].cli(&["run", review["repeats"][0]["run_id"].as_str().unwrap()]).await.ok();
}
