use futures_util::future::join_all;
use serde_json::json;
use skillway_proto::v1::{Handler, NotStarted, execute_response::Outcome};
use skillway_sdk::{Call, Reason, SkillError};

use crate::harness::{
    Cluster, Dev, Probe, Proxy, call, client, eventually, has_worker, refused, status, unary::UnaryWorker,
};

/// A worker that takes the call and then loses its connection.
async fn dropping_worker(dev: &Dev, contract: serde_json::Value) -> UnaryWorker {
    let worker = UnaryWorker::start(&dev.registry, contract, |_, link| {
        link.refuse();
        None
    });
    let worker = worker.await;
    has_worker(&dev.client(), &worker.link.url).await;
    worker
}

#[tokio::test]
async fn guarantee_3_never_twice_by_us_and_case_10_a_lost_worker_leaves_the_outcome_unknown() {
    let dev = Dev::start(&[]).await;
    let contract = json!({"name": "add", "side_effects": ["write:counter"], "retry": {"max_attempts": 5}});
    let workers = [dropping_worker(&dev, contract.clone()).await, dropping_worker(&dev, contract).await];
    let error = refused(call(&dev.client(), "add", json!({})).await, Reason::OutcomeUnknown);
    assert_eq!(error.handler(), Handler::MayHaveRun);
    assert_eq!(workers[0].runs() + workers[1].runs(), 1);
}

#[tokio::test]
async fn guarantee_3_never_twice_by_us_when_the_client_loses_its_router() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "add", "side_effects": ["write:counter"]}));
    let (_worker, links) = (dev.serve([probe.echo()]).await, [Proxy::to(&dev.grpc).await, Proxy::to(&dev.grpc).await]);
    let client = client(&format!("{},{}", links[0].url, links[1].url));
    probe.hold();
    let cut = async {
        probe.run(1).await;
        links.iter().for_each(Proxy::refuse);
        probe.run(1).await.1.ended().await;
        links.iter().for_each(Proxy::mend);
    };
    refused(tokio::join!(call(&client, "add", json!({})), cut).0, Reason::OutcomeUnknown);
    probe.release();
    call(&client, "add", json!({})).await.unwrap();
    assert_eq!(probe.runs(), 2);
}

#[tokio::test]
async fn a_write_goes_elsewhere_when_it_is_certain_that_it_never_began() {
    let dev = Dev::start(&[]).await;
    let contract = json!({"name": "add", "side_effects": ["write:counter"]});
    let full =
        UnaryWorker::start(&dev.registry, contract.clone(), |_, _| Some(Outcome::NotStarted(NotStarted::default())))
            .await;
    let dead = format!("127.0.0.1:{}", crate::harness::free_port());
    let mut registry =
        skillway_proto::v1::registry_client::RegistryClient::new(crate::harness::unary::connect(&dev.registry).await);
    registry.register(crate::harness::unary::registration(&dead, std::slice::from_ref(&contract))).await.unwrap();
    let (probe, client) = (Probe::new(contract), dev.client());
    let _worker = dev.serve([probe.echo()]).await;
    for _ in 0..60 {
        assert_eq!(client.invoke(Call::json("add", "{}")).await.unwrap().attempts, 1);
    }
    assert_eq!(probe.runs(), 60);
    assert!(full.runs() > 0);
    let ejected = status(&client).await.unwrap().workers.into_iter().filter(|worker| worker.ejected);
    assert_eq!(ejected.map(|worker| worker.address).collect::<Vec<_>>(), [format!("http://{dead}")]);
}

#[tokio::test]
async fn an_idempotent_call_is_retried_on_another_worker() {
    let dev = Dev::start(&[]).await;
    let contract = json!({"name": "look", "side_effects": ["read:orders"]});
    let dropping = dropping_worker(&dev, contract.clone()).await;
    let _worker = dev.serve([Probe::new(contract).echo()]).await;
    let retried = async || {
        Some(dev.client().invoke(Call::json("look", "{}")).await.unwrap().attempts).filter(|_| dropping.runs() > 0)
    };
    assert_eq!(eventually("a call goes to the worker that drops it", retried).await, 2);
}

#[tokio::test]
async fn a_passing_fault_is_retried_only_if_idempotent_and_within_the_budget() {
    let dev = Dev::start(&[]).await;
    let retry = json!({"max_attempts": 3, "backoff": "1ms"});
    let probes = [("read", "read:x"), ("write", "write:x")]
        .map(|(name, effect)| Probe::new(json!({"name": name, "side_effects": [effect], "retry": retry})));
    let _worker =
        dev.serve(probes.iter().map(|probe| probe.answering(|_, _| Err(SkillError::retryable("busy"))))).await;
    let client = dev.client();
    for name in ["read", "write"] {
        assert_eq!(refused(call(&client, name, json!({})).await, Reason::SkillUnavailable).message, "busy");
    }
    assert_eq!(probes.each_ref().map(Probe::runs), [3, 1]);
    assert_eq!(probes[0].run(3).await.1.attempt, 3);

    join_all((0..1000).map(|_| call(&client, "read", json!({})))).await;
    assert!(
        (1100..1600).contains(&probes[0].runs()),
        "{} runs; without a budget there would be 3,000",
        probes[0].runs()
    );
}

#[tokio::test]
async fn case_11_a_skills_own_errors_are_neither_retried_nor_held_against_it() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "find", "side_effects": [], "retry": {"max_attempts": 3}}));
    let _worker = dev
        .serve([probe.answering(|id, _| if id == "1" { Ok("1".into()) } else { Err(SkillError::new("not found")) })])
        .await;
    let client = dev.client();
    for _ in 0..20 {
        refused(call(&client, "find", json!(0)).await, Reason::SkillError);
    }
    assert!(!status(&client).await.unwrap().workers[0].ejected);
    call(&client, "find", json!(1)).await.unwrap();
    assert_eq!(probe.runs(), 21);
}

#[tokio::test]
async fn separate_processes_on_etcd_share_one_skills_calls_and_favour_the_idle_worker() {
    let cluster = Cluster::with_routers(1, &[]).await;
    let probes = [(); 3].map(|()| Probe::new(json!({"name": "echo", "version": "1.0.0", "side_effects": []})));
    let _workers = join_all(probes.iter().map(|probe| cluster.serve([probe.echo()]))).await;
    let client = cluster.routers[0].client();
    assert_eq!(client.list_skills(&[]).await.unwrap()[0].workers, 3);
    for index in 0..150 {
        assert_eq!(call(&client, "echo", json!(index)).await.unwrap(), index);
    }
    let before = probes.each_ref().map(Probe::runs);
    assert!(before.iter().all(|runs| *runs >= 10), "{before:?}");

    probes[0].hold();
    let mut held = Vec::new();
    for started in 151..=250 {
        let client = client.clone();
        held.push(tokio::spawn(async move { call(&client, "echo", json!(0)).await }));
        eventually("the call begins", async || {
            (probes.iter().map(Probe::runs).sum::<usize>() == started).then_some(())
        })
        .await;
    }
    assert!(probes[0].runs() - before[0] < 20, "the stuck worker took {} of 100", probes[0].runs() - before[0]);
}
