//! Losing routers, registries and the whole control plane.

use serde_json::json;
use skillway_sdk::{Call, Client, Reason, Worker};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use super::{keys_work, traffic::Traffic, writer};
use crate::harness::*;

/// Waits until the router's only worker is, or is not, kept past its lease.
async fn lease_lapsed(router: &Client, lapsed: bool) {
    let seen = async || (status(router).await.ok()?.workers.first()?.lease_lapsed == lapsed).then_some(());
    eventually("the router knows of the worker's lease", seen).await;
}

#[tokio::test]
async fn guarantee_9_calls_outlive_the_control_plane() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let limited = json!({"name": "save", "side_effects": ["write:orders"], "rate_limit": {"rate": "10000/s"}});
    let (save, keyed, mail) = (Probe::new(limited), writer("keyed"), Probe::new(json!({"name": "mail"})));
    let _worker = cluster.serve([save.echo(), keyed.echo(), mail.echo()]).await;
    let router = cluster.routers[0].client();
    let approval = refused(call(&router, "mail", json!({})).await, Reason::NeedsApproval).approval_id.clone();
    cluster.routers[0].cli(&["approve", &approval]).await.ok();
    let approved = Call::json("mail", "{}").approval(approval);
    let fail_closed = async || {
        let (with_key, with_approval) =
            tokio::join!(router.invoke(Call::json("keyed", "{}").key("k")), router.invoke(approved.clone()));
        assert!(refused(with_key, Reason::Unavailable).never_ran());
        assert!(refused(with_approval, Reason::Unavailable).never_ran());
        assert_eq!((keyed.runs(), mail.runs()), (0, 0));
    };
    let traffic = Traffic::start(cluster.routers.iter().map(Server::client), || Call::json("save", "{}"));
    traffic.flows("at the start").await;

    cluster.etcd.members[0].process.kill();
    fail_closed().await;
    let leaderless = async || (!status(&router).await.ok()?.limits_problem.is_empty()).then_some(());
    eventually("no registry leads", leaderless).await;
    traffic.flows("without etcd").await;

    cluster.registries[0].process.kill();
    fail_closed().await;
    cluster.etcd.members[0].process.restart();
    cluster.etcd.healthy().await;
    let all_lapsed = async || cluster.etcd.keys("/skillway/mesh/workers/").await.get("kvs").is_none().then_some(());
    eventually("the worker's lease lapses", all_lapsed).await;
    traffic.flows("without a registry").await;

    cluster.registries[0].restart().await;
    cluster.settled().await;
    lease_lapsed(&router, false).await;
    keys_work(&router, "keyed").await;
    router.invoke(approved.clone()).await.unwrap();
    traffic.flows("after the control plane came back").await;
    assert_eq!(traffic.finish().await, save.runs());
}

#[tokio::test]
async fn a_worker_whose_lease_lapses_is_kept_while_it_answers_and_dropped_once_it_does_not() {
    let cluster = Cluster::with_routers(1, &[]).await;
    let (link, router) = (Proxy::to(&cluster.registry_urls()).await, cluster.routers[0].client());
    let worker = Worker::new().skill(writer("save").echo()).start(worker_options(&link.url)).await.unwrap();
    has_worker(&router, worker.url()).await;
    link.cut();
    lease_lapsed(&router, true).await;
    call(&router, "save", json!({})).await.unwrap();
    drop(worker);
    eventually("the worker is dropped", async || status(&router).await.ok()?.workers.is_empty().then_some(())).await;
    refused(call(&router, "save", json!({})).await, Reason::NoWorker);
}

#[tokio::test]
async fn routers_and_workers_move_to_the_next_registry_in_their_list() {
    let mut cluster = Cluster::with_routers(0, &[]).await;
    cluster.add_registry(&[]).await;
    cluster.add_router(&[]).await;
    let (worker, router) = (cluster.serve([writer("save").echo()]).await, cluster.routers[0].client());
    let traffic = Traffic::start([router.clone()], || Call::json("save", "{}"));
    // Whichever registry is in use, it is lost in one of the rounds.
    for (index, signal) in [Signal::SIGKILL, Signal::SIGSTOP].into_iter().enumerate() {
        cluster.registries[index].process.signal(signal);
        let added = format!("added_{index}");
        let (save, new) = (writer("save").echo().with_build_id(&added), writer(&added).echo());
        worker.replace_skills(vec![save, new]).await.unwrap();
        keys_work(&router, &added).await;
        cluster.settled().await;
        traffic.flows("with one registry lost").await;
        cluster.registries[index].restart().await;
    }
    traffic.finish().await;
}

#[tokio::test]
async fn a_client_moves_to_the_next_router_in_its_list() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let save = writer("save");
    let (_worker, both) = (cluster.serve([save.echo()]).await, client(&cluster.router_urls()));
    call(&both, "save", json!({})).await.unwrap();
    for index in 0..2 {
        cluster.routers[index].process.kill();
        // The key lets the client send again a call that left before it saw the connection close.
        both.invoke(Call::json("save", "{}").key(index.to_string())).await.unwrap();
        run(skillway(["call", "save", "--router", &cluster.router_urls()]), "").await.ok();
        cluster.routers[index].restart().await;
    }
    assert_eq!(save.runs(), 5);
}

#[tokio::test]
async fn a_router_is_ready_only_once_it_has_a_catalogue_and_stays_ready() {
    let cluster = Cluster::with_routers(0, &[]).await;
    let (_worker, link) = (cluster.serve([writer("save").echo()]).await, Proxy::to(&cluster.registry_urls()).await);
    link.refuse();
    let [grpc, http] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
    let mut router =
        Process::spawn(skillway(["router", "--json", "--listen", &grpc, "--http", &http, "--registry", &link.url]));
    let probe = async |path: &str| Some(reqwest::get(format!("http://{http}/{path}")).await.ok()?.status().as_u16());
    let health = async || {
        let mut health = HealthClient::new(unary::connect(&grpc).await);
        health.check(HealthCheckRequest::default()).await.unwrap().into_inner().status()
    };
    assert_eq!(eventually("the router listens", async || probe("healthz").await).await, 200);
    assert_eq!((probe("readyz").await, health().await), (Some(503), ServingStatus::NotServing));
    assert!(refused(call(&client(&grpc), "save", json!({})).await, Reason::Unavailable).never_ran());
    assert_eq!(router.stdout(), "");

    link.mend();
    router.ready().await;
    link.refuse();
    call(&client(&grpc), "save", json!({})).await.unwrap();
    assert_eq!((probe("readyz").await, health().await), (Some(200), ServingStatus::Serving));
}
