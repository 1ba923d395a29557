//! One rate limit for the whole mesh.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use skillway_sdk::{Client, ClientOptions, Reason, Worker, WorkerOptions};

use crate::harness::*;

/// High enough that routers borrow shares, and low enough that a busy machine can offer much more.
const RATE: f64 = 40.0;
const BURST: f64 = 60.0;

fn limited(rate_limit: Value) -> Probe {
    Probe::new(json!({"name": "limited", "side_effects": [], "rate_limit": rate_limit}))
}

fn busy() -> Probe {
    limited(json!({"rate": format!("{RATE}/s"), "burst": BURST as u32}))
}

fn clients(cluster: &Cluster) -> Vec<Client> {
    cluster.routers.iter().map(Server::client).collect()
}

async fn is_admitted(client: &Client) -> bool {
    let refusal = call(client, "limited", json!({})).await.err();
    assert!(refusal.iter().all(|error| error.is(Reason::RateLimited) && error.retry_after_ms > 0), "{refusal:?}");
    refusal.is_none()
}

/// Makes `each` calls at once through every client, and counts those that ran.
async fn volley(clients: &[Client], each: usize) -> usize {
    let calls = clients.iter().flat_map(|client| (0..each).map(move |_| is_admitted(client)));
    join_all(calls).await.into_iter().filter(|admitted| *admitted).count()
}

/// Calls until the bucket is empty and `seconds` have passed. Returns the calls that ran, and the time that it took.
async fn press(clients: &[Client], seconds: f64) -> (f64, f64) {
    let (started, mut ran) = (Instant::now(), 0);
    loop {
        let admitted = volley(clients, 8).await;
        ran += admitted;
        if admitted < 4 && started.elapsed().as_secs_f64() >= seconds {
            return (ran as f64, started.elapsed().as_secs_f64());
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

#[tokio::test]
async fn guarantee_6_one_limit_and_case_13_three_routers_share_one_burst() {
    let cluster = Cluster::with_routers(3, &[]).await;
    let skill = limited(json!({"rate": "1/h", "burst": 10}));
    let _worker = cluster.serve([skill.echo()]).await;
    cluster.settled().await;
    assert_eq!((volley(&clients(&cluster), 20).await, skill.runs()), (10, 10));

    let _another = cluster.serve([skill.echo().description("Worded anew.")]).await;
    assert_eq!(volley(&clients(&cluster), 20).await, 0, "a change of the catalogue refilled the bucket");
}

#[tokio::test]
async fn guarantee_6_one_limit_holds_at_a_high_rate_and_one_router_can_use_nine_tenths_of_it() {
    let cluster = Cluster::with_routers(3, &[]).await;
    let (_worker, routers) = (cluster.serve([busy().echo()]).await, clients(&cluster));
    cluster.settled().await;
    let started = Instant::now();
    let (spread, _) = press(&routers, 2.0).await;
    let (moving, _) = press(&routers[..1], 1.0).await;
    let (on_one, seconds) = press(&routers[..1], 4.0).await;
    assert!(spread + moving + on_one <= BURST + RATE * started.elapsed().as_secs_f64());
    assert!(on_one >= 0.9 * RATE * seconds, "{on_one} calls ran in {seconds} s");
}

#[tokio::test]
async fn guarantee_6_one_limit_for_each_caller_on_all_routers() {
    let folder = tempfile::tempdir().unwrap();
    let credentials = format!("--credentials={}/credentials.toml", folder.path().display());
    let token = async |name: &str, roles: &str| {
        let create = skillway(["token", "create", name, "--role", roles, "--skills", "*", &credentials]);
        run(create, "").await.ok().stdout.trim().to_owned()
    };
    let (mesh, first, second) = (
        token("mesh", "router,worker,operator").await,
        token("first", "caller").await,
        token("second", "caller").await,
    );
    let mut cluster = Cluster::on(Etcd::start(1).await);
    let skill = limited(json!({"rate": "1/h", "burst": 8, "per_caller": "5/h"}));
    cluster.add_registry(&[&credentials]).await;
    let options = WorkerOptions { token: Some(mesh.as_str().into()), ..worker_options(&cluster.registry_urls()) };
    let _worker = Worker::new().skill(skill.echo()).start(options).await.unwrap();
    for _ in 0..3 {
        cluster.add_router(&[&credentials, "--token", &mesh]).await;
    }
    let clients_of = |token: &str| -> Vec<Client> {
        let options = |router: &Server| ClientOptions {
            routers: vec![router.grpc.parse().unwrap()],
            token: Some(token.into()),
            ..Default::default()
        };
        cluster.routers.iter().map(|router| Client::new(options(router)).unwrap()).collect()
    };
    for operator in clients_of(&mesh) {
        Cluster::in_step(&operator).await;
    }
    assert_eq!(volley(&clients_of(&first), 10).await, 5);
    // The first caller's refused calls took nothing from the skill's own bucket.
    assert_eq!(volley(&clients_of(&second), 10).await, 3);
}

#[tokio::test]
async fn guarantee_6_one_limit_a_router_that_is_cut_off_keeps_to_its_last_share() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let link = Proxy::to(&cluster.registry_urls()).await;
    cluster.add_router(&["--registry", &link.url]).await;
    let (_worker, routers) = (cluster.serve([busy().echo()]).await, clients(&cluster));
    cluster.settled().await;
    press(&routers, 1.5).await;

    link.refuse();
    let started = Instant::now();
    let (alone, seconds) = press(&routers[2..], 2.0).await;
    // Its share was about a third, and may have been a half.
    assert!(alone >= RATE * seconds / 4.0 && alone <= (BURST + RATE * seconds) / 2.0, "{alone} in {seconds} s");
    let (together, _) = press(&routers, 3.0).await;
    assert!(alone + together <= 2.0 * (BURST + RATE * started.elapsed().as_secs_f64()));

    link.mend();
    cluster.settled().await;
    press(&routers, 1.0).await;
    let (mended, seconds) = press(&routers, 2.0).await;
    assert!(mended <= BURST + RATE * seconds, "{mended} in {seconds} s");
}

#[tokio::test]
async fn guarantee_6_one_limit_at_most_doubles_through_a_failover() {
    let mut cluster = Cluster::with_routers(0, &[]).await;
    cluster.add_registry(&[]).await;
    for _ in 0..3 {
        cluster.add_router(&[]).await;
    }
    let (_worker, routers) = (cluster.serve([busy().echo()]).await, clients(&cluster));
    cluster.settled().await;
    let started = Instant::now();
    let (before, _) = press(&routers[..1], 1.0).await;
    // The first registry leads, and the first router holds nearly all of the limit: the worst case.
    cluster.registries[0].process.kill();
    let (during, seconds) = press(&routers, 4.0).await;
    assert!(during >= RATE * seconds / 2.0, "{during} in {seconds} s");
    assert!(before + during <= 2.0 * (BURST + RATE * started.elapsed().as_secs_f64()) + BURST);

    cluster.settled().await;
    press(&routers, 1.0).await;
    let (after, seconds) = press(&routers, 2.0).await;
    assert!(after <= BURST + RATE * seconds, "{after} in {seconds} s");
}

#[tokio::test]
async fn a_busy_router_makes_no_round_trip_for_each_call_and_etcd_holds_no_counter() {
    let mut cluster = Cluster::with_routers(0, &[]).await;
    let link = Proxy::to(&cluster.registry_urls()).await;
    cluster.add_router(&["--registry", &link.url]).await;
    let _worker = cluster.serve([limited(json!({"rate": "100000/s", "per_caller": "50000/s"})).echo()]).await;
    let router = cluster.routers[0].client();
    let revision = async || cluster.etcd.keys("/skillway/leader").await["header"]["revision"].as_u64().unwrap();
    let (revision_before, sends_before, started) = (revision().await, link.sends(), Instant::now());
    for _ in 0..1000 {
        assert!(is_admitted(&router).await);
    }
    // The regular exchanges take a few sends each, four times a second.
    let (sends, regular) = (link.sends() - sends_before, 20 * started.elapsed().as_secs() as usize);
    assert!(sends < 200 + regular, "{sends} sends for 1000 calls");
    assert!(revision().await < revision_before + 10);
}
