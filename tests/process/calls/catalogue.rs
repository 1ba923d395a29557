use futures_util::StreamExt;
use serde_json::{Value, json};
use skillway_proto::v1::{ListSkillsRequest, registry_client::RegistryClient};
use skillway_sdk::{MeshError, Reason, Worker, WorkerError, WorkerOptions};

use crate::harness::{
    Cluster, Dev, Probe, Server, call, eventually, refused, run, skillway, tool, unary, worker_options, write,
};

fn named(contract: Value, answer: &'static str) -> skillway_sdk::Skill {
    Probe::new(contract).answering(move |_, _| Ok(json!(answer).to_string()))
}

#[tokio::test]
async fn case_6_list_selection_and_watch_follow_a_worker_that_starts_and_stops() {
    let dev = Dev::start(&[]).await;
    let client = dev.client();
    let mut changes = client.watch_skills().await.unwrap();
    assert!(changes.next().await.unwrap().unwrap().changed.is_empty());
    write(
        dev.folder.path(),
        "skills.jsonl",
        json!({"name": "tides", "description": "Tide tables for a harbour", "side_effects": []}).to_string(),
    );
    let mut command = skillway(["worker", "skills.jsonl", "--registry", &dev.registry]);
    command.current_dir(dev.folder.path());
    let mut worker = Server::start(command).await;

    assert_eq!(changes.next().await.unwrap().unwrap().changed[0].name, "tides");
    assert_eq!(dev.cli(&["list"]).await.json()[0]["name"], "tides");
    assert_eq!(client.select("tide tables for the harbour").await.unwrap().pick, "tides");
    assert!(worker.process.stop().await.success());
    assert_eq!(changes.next().await.unwrap().unwrap().removed, ["tides"]);
    assert_eq!(dev.cli(&["list"]).await.json(), json!([]));
    assert_eq!(client.select("tide tables for the harbour").await.unwrap().pick, "");
    refused(call(&client, "tides", json!({})).await, Reason::NoWorker);
    refused(call(&client, "tidez", json!({})).await, Reason::UnknownSkill);
}

#[tokio::test]
async fn a_clashing_contract_is_refused_with_the_difference_also_after_a_restart() {
    let mut cluster = Cluster::with_routers(0, &[]).await;
    let contract = |kind: &str| json!({"name": "order", "version": "1.0.0", "input_schema": {"properties": {"id": {"type": kind}}}});
    cluster.serve([named(contract("string"), "")]).await.stop().await.unwrap();
    cluster.registries[0].restart().await;
    let options = worker_options(&cluster.registry_urls());
    let Err(WorkerError::Refused(error)) =
        Worker::new().skill(named(contract("integer"), "")).start(options.clone()).await
    else {
        panic!("accepted")
    };
    assert!(
        error.is(Reason::ContractConflict) && error.message.contains(r#"id/type was "string" and is now "integer""#),
        "{error}"
    );

    let skills = [named(contract("integer"), ""), named(json!({"name": "other"}), "")];
    let worker = Worker::new().skills(skills).start(WorkerOptions { skip_refused: true, ..options }).await.unwrap();
    assert_eq!(worker.refusals().iter().map(|refusal| refusal.skill.as_str()).collect::<Vec<_>>(), ["order"]);
}

#[tokio::test]
async fn of_clashing_contracts_that_race_through_two_registries_one_wins() {
    let mut cluster = Cluster::with_routers(0, &[]).await;
    cluster.add_registry(&[]).await;
    let register = async |index: usize| {
        let contract = json!({"name": "raced", "version": "1.0.0", "input_schema": {"maximum": index}});
        let mut registry = RegistryClient::new(unary::connect(&cluster.registries[index % 2].grpc).await);
        registry.register(unary::registration("127.0.0.1:1", &[contract])).await.map_err(MeshError::from)
    };
    let (won, lost): (Vec<_>, Vec<_>) =
        futures_util::future::join_all((0..10).map(register)).await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|outcome| drop(refused(outcome, Reason::ContractConflict)));
}

#[tokio::test]
async fn the_form_first_seen_latest_serves_and_calls_reach_only_its_fingerprint() {
    let dev = Dev::start(&[]).await;
    let client = dev.client();
    let description = async || client.get_skill("a").await.unwrap().skill.unwrap().description;
    let old = json!({"name": "a", "side_effects": [], "description": "old"});
    let _first = dev.serve([named(old.clone(), "same interface")]).await;
    let reworded =
        dev.serve([named(json!({"name": "a", "side_effects": [], "description": "new"}), "same interface")]).await;
    let _again = dev.serve([named(old, "same interface")]).await;
    assert_eq!(description().await, "new");

    let changed = dev
        .serve([named(json!({"name": "a", "side_effects": [], "input_schema": {"type": "object"}}), "changed")])
        .await;
    for _ in 0..20 {
        assert_eq!(call(&client, "a", json!({})).await.unwrap(), "changed");
    }
    changed.stop().await.unwrap();
    reworded.stop().await.unwrap();
    eventually("the old form is back", async || (description().await == "old").then_some(())).await;
}

#[tokio::test]
async fn the_registry_refuses_what_it_would_not_enforce_or_cannot_hold() {
    let dev = Dev::start(&[]).await;
    let mut registry = RegistryClient::new(unary::connect(&dev.registry).await);
    let many: Vec<Value> = (0..20_001).map(|index| json!({"name": format!("s{index}")})).collect();
    for (contracts, reason, cause) in [
        (
            vec![json!({"name": "a", "timout": "1s"})],
            Reason::InvalidContract,
            "a: unknown key `timout`; the nearest valid key is `timeout`",
        ),
        (vec![json!({"name": "a", "run": "main.py"})], Reason::InvalidContract, "`run`"),
        (
            vec![json!({"name": "a", "input_schema": {"$ref": "other.json"}})],
            Reason::InvalidContract,
            "nothing is fetched",
        ),
        (
            vec![json!({"name": "a", "preconditions": [{"name": "p", "expression": "("}]})],
            Reason::InvalidContract,
            "syntax error",
        ),
        (vec![json!({"name": "a"}), json!({"name": "a", "priority": 1})], Reason::InvalidContract, "twice"),
        (many, Reason::TooLarge, "20000"),
        (vec![json!({"name": "a", "description": "x".repeat(5 << 20)})], Reason::TooLarge, "batches"),
    ] {
        let error = refused(
            registry.register(unary::registration("127.0.0.1:1", &contracts)).await.map_err(MeshError::from),
            reason,
        );
        assert!(error.message.contains(cause), "{error}");
    }
    assert!(dev.client().list_skills(&[]).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_catalogue_of_many_batches_appears_whole_and_is_listed_in_pages() {
    let cluster = Cluster::with_routers(1, &[]).await;
    let client = cluster.routers[0].client();
    let mut changes = client.watch_skills().await.unwrap();
    changes.next().await;
    let contract =
        |index: usize| json!({"name": format!("s{index:04}"), "version": "1.0.0", "tags": [format!("t{}", index % 5)]});
    let _worker = cluster.serve((0..2500).map(|index| named(contract(index), ""))).await;
    assert_eq!(changes.next().await.unwrap().unwrap().changed.len(), 2500);
    assert_eq!(client.list_skills(&[]).await.unwrap().len(), 2500);
    let request =
        ListSkillsRequest { tags: vec!["t1".into()], page_size: 2, page_token: "s0002".into(), ..Default::default() };
    let page =
        client.request(request, |mut router, request| async move { router.list_skills(request).await }).await.unwrap();
    assert_eq!((&*page.skills[0].name, &*page.skills[1].name, &*page.next_page_token), ("s0006", "s0011", "s0016"));
}

#[tokio::test]
async fn grpcurl_needs_no_files() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([named(json!({"name": "hello", "side_effects": []}), "hi")]).await;
    let grpcurl = async |body: &str, method: &str| {
        let mut command = std::process::Command::new(tool("grpcurl"));
        command.args(["-plaintext", "-d", body, dev.grpc.trim_start_matches("http://"), method]);
        run(command, "").await
    };
    assert!(grpcurl("{}", "grpc.health.v1.Health/Check").await.ok().stdout.contains("\"SERVING\""));
    assert!(
        grpcurl(r#"{"skill": "hello", "arguments_json": "{}"}"#, "skillway.v1.Router/Invoke")
            .await
            .ok()
            .stdout
            .contains("hi")
    );
    let refusal = grpcurl(r#"{"skill": "nothing"}"#, "skillway.v1.Router/Invoke").await.stderr;
    assert!(refusal.contains("NotFound") && refusal.contains("UNKNOWN_SKILL"), "{refusal}");
}
