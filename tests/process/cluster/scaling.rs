//! Workers and routers that come, go, slow down and fill up.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use skillway_sdk::{Call, Reason, Skill, Worker, WorkerOptions};

use super::{traffic::Traffic, writer};
use crate::harness::*;

fn sleeper(cold_start: &str) -> Probe {
    Probe::new(json!({"name": "sleeper", "description": "Wakes up.", "side_effects": [], "cold_start": cold_start}))
}

/// Registers `skill` and lets its only worker leave.
async fn scaled_to_zero(skill: &Probe) -> Cluster {
    let cluster = Cluster::with_routers(1, &[]).await;
    cluster.serve([skill.echo()]).await.stop().await.unwrap();
    let router = cluster.routers[0].client();
    eventually("the worker is gone", async || status(&router).await.ok()?.workers.is_empty().then_some(())).await;
    cluster
}

async fn gauge_reads(router: &Server, gauge: &str, value: usize) {
    let line = format!("skillway_{gauge}_calls{{skill=\"sleeper\"}} {value}");
    let read = async || {
        let metrics = reqwest::get(format!("{}/metrics", router.http)).await.ok()?.text().await.ok()?;
        metrics.lines().any(|other| other == line).then_some(())
    };
    eventually(&line, read).await;
}

#[tokio::test]
async fn a_rolling_restart_of_everything_fails_no_call() {
    let mut cluster = Cluster::on(Etcd::start(3).await);
    for _ in 0..2 {
        cluster.add_registry(&[]).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let contract = json!({"name": "save", "side_effects": ["write:orders"], "rate_limit": {"rate": "10000/s"}});
    write(folder.path(), "skills.jsonl", contract.to_string());
    let mut workers = Vec::new();
    for _ in 0..2 {
        let mut command = skillway(["worker", "skills.jsonl", "--registry", &cluster.registry_urls()]);
        command.args(["--listen", &format!("127.0.0.1:{}", free_port())]).current_dir(folder.path());
        workers.push(Server::start(command).await);
        cluster.add_router(&[]).await;
    }
    let clients: Vec<_> = (0..4).map(|_| client(&cluster.router_urls())).collect();
    let plain = Traffic::start(clients.clone(), || Call::json("save", "{}"));
    let keyed =
        Traffic::start(clients.into_iter().take(1), || Call::json("save", "{}").key(fastrand::u64(..).to_string()));
    plain.flows("at the start").await;

    for server in workers.iter_mut().chain(&mut cluster.routers).chain(&mut cluster.registries) {
        assert!(server.process.stop().await.success());
        plain.flows("while a server was down").await;
        server.restart().await;
        plain.flows("after a server came back").await;
    }
    for index in 0..3 {
        cluster.etcd.members[index].process.stop().await;
        cluster.etcd.members[index].process.restart();
        cluster.etcd.healthy().await;
    }
    plain.finish().await;
    assert!(keyed.finish().await > 0);
}

#[tokio::test]
async fn a_router_and_a_worker_that_drain_finish_the_call_that_is_running() {
    let mut cluster = Cluster::with_routers(1, &[]).await;
    let (save, router) = (writer("save"), cluster.routers[0].client());
    let worker = cluster.serve([save.echo()]).await;
    save.hold();
    let drain_both = async {
        save.run(1).await;
        cluster.routers[0].process.signal(Signal::SIGTERM);
        let ports = [cluster.routers[0].grpc.as_str(), worker.url()].map(|url| url.replace("http://", ""));
        let release_once_closed = async {
            let closed = async || ports.iter().all(|port| std::net::TcpStream::connect(port).is_err()).then_some(());
            eventually("both take no more connections", closed).await;
            save.release();
        };
        tokio::join!(worker.stop(), release_once_closed).0.unwrap();
    };
    assert_eq!(tokio::join!(call(&router, "save", json!({"n": 1})), drain_both).0, Ok(json!({"n": 1})));
    assert!(cluster.routers[0].process.ended().await.success());
}

#[tokio::test]
async fn a_new_worker_shares_the_calls_and_a_slow_one_gets_fewer() {
    let cluster = Cluster::with_routers(1, &[]).await;
    let (first, second, router) = (writer("save"), writer("save"), cluster.routers[0].client());
    let slow = Skill::raw(first.echo().contract().clone(), async |_, _| {
        tokio::time::sleep(Duration::from_millis(300)).await;
        Ok("\"slow\"".to_owned())
    });
    let _workers =
        [cluster.serve([first.echo()]).await, cluster.serve([slow]).await, cluster.serve([second.echo()]).await];
    let caller = async |_| {
        for _ in 0..100 {
            call(&router, "save", json!({})).await.unwrap();
        }
    };
    join_all((0..4).map(caller)).await;
    let (first, second) = (first.runs(), second.runs());
    assert!(first > 80 && second > 80 && (1..40).contains(&(400 - first - second)), "{first} and {second} of 400");
}

#[tokio::test]
async fn a_full_worker_pushes_back_and_the_call_goes_elsewhere() {
    let cluster = Cluster::with_routers(1, &[]).await;
    let (small, large, router) = (writer("save"), writer("save"), cluster.routers[0].client());
    let options = WorkerOptions { max_calls: 1, ..worker_options(&cluster.registry_urls()) };
    let small_worker = Worker::new().skill(small.echo()).start(options).await.unwrap();
    has_worker(&router, small_worker.url()).await;
    [&small, &large].into_iter().for_each(Probe::hold);
    let save = async || call(&router, "save", json!({})).await;
    let while_it_is_full = async {
        small.run(1).await;
        assert!(refused(save().await, Reason::Overloaded).never_ran());
        let worker = cluster.serve([large.echo()]).await;
        let release = async {
            large.run(20).await;
            [&small, &large].into_iter().for_each(Probe::release);
        };
        (tokio::join!(join_all((0..20).map(|_| save())), release).0, worker)
    };
    let (held, (others, _worker)) = tokio::join!(save(), while_it_is_full);
    assert!(held.is_ok() && others.iter().all(Result::is_ok));
    assert_eq!((small.runs(), large.runs()), (1, 20));
}

#[tokio::test]
async fn with_cold_start_calls_wait_in_a_bounded_queue_that_an_autoscaler_can_read() {
    let skill = sleeper("10m");
    let mut cluster = scaled_to_zero(&skill).await;
    // A router that never saw a worker of the skill offers it too.
    cluster.add_router(&[]).await;
    let (server, router) = (&cluster.routers[1], cluster.routers[1].client());
    assert_eq!(server.cli(&["list"]).await.json()[0]["name"], "sleeper");
    gauge_reads(server, "waiting", 0).await;
    skill.hold();
    let autoscaler = async {
        gauge_reads(server, "waiting", 1000).await;
        refused(call(&router, "sleeper", json!({})).await, Reason::Overloaded);
        let worker = cluster.serve([skill.echo()]).await;
        gauge_reads(server, "running", 1000).await;
        gauge_reads(server, "waiting", 0).await;
        skill.release();
        worker
    };
    let calls = join_all((0..1000).map(|n| call(&router, "sleeper", json!({"n": n}))));
    let (answers, _worker) = tokio::join!(calls, autoscaler);
    assert!(answers.into_iter().enumerate().all(|(n, answer)| answer == Ok(json!({"n": n}))));
}

#[tokio::test]
async fn a_held_call_ends_with_its_cold_start_or_its_deadline() {
    let cluster = scaled_to_zero(&sleeper("2s")).await;
    let router = cluster.routers[0].client();
    let hurried = router.invoke(Call::json("sleeper", "{}").timeout(Duration::from_millis(50)));
    let (patient, hurried) = tokio::join!(call(&router, "sleeper", json!({})), hurried);
    assert!(refused(patient, Reason::NoWorker).message.contains("cold_start"));
    refused(hurried, Reason::Timeout);
    gauge_reads(&cluster.routers[0], "waiting", 0).await;
}

#[tokio::test]
async fn a_write_on_one_router_clears_the_caches_of_the_others_even_after_a_cut() {
    let mut cluster = Cluster::with_routers(1, &[]).await;
    let link = Proxy::to(&cluster.registry_urls()).await;
    cluster.add_router(&["--registry", &link.url]).await;
    let reader = |name: &str| {
        Probe::new(json!({"name": name, "side_effects": [format!("read:{name}")], "cache": {"class": "pure"}}))
            .counter()
    };
    let _worker = cluster.serve([reader("orders"), reader("prices"), writer("save").echo()]).await;
    cluster.settled().await;
    let [here, there] = [0, 1].map(|index| cluster.routers[index].client());
    let read = async |name: &str| -> Value { call(&there, name, json!({})).await.unwrap() };
    let prices = read("prices").await;
    for cut in [false, true] {
        let cached = async || Some(read("orders").await).zip(Some(read("orders").await)).filter(|(a, b)| a == b);
        let (before, _) = eventually("the result is cached", cached).await;
        if cut {
            link.refuse();
        }
        call(&here, "save", json!({})).await.unwrap();
        link.mend();
        eventually("the other router reads afresh", async || (read("orders").await != before).then_some(())).await;
    }
    assert_eq!(read("prices").await, prices);
}

#[tokio::test]
async fn a_router_that_runs_out_of_processor_time_sheds_calls_and_recovers() {
    let cluster = Cluster::with_routers(1, &["--max-calls", "100000"]).await;
    let schema =
        json!({"type": "object", "properties": {"numbers": {"allOf": vec![json!({"items": {"minimum": 0}}); 40]}}});
    let costly = Probe::new(json!({"name": "costly", "side_effects": [], "input_schema": schema}));
    let (_worker, router) = (cluster.serve([costly.echo()]).await, cluster.routers[0].client());
    let check = async |_| call(&router, "costly", json!({"numbers": vec![7; 40]})).await;
    let outcomes = join_all((0..8000).map(check)).await;
    let shed: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(!shed.is_empty() && shed.iter().all(|error| error.is(Reason::Overloaded) && error.never_ran()));
    assert_eq!(costly.runs() + shed.len(), 8000);
    check(0).await.unwrap();
}
