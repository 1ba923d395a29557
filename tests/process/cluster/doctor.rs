//! `skillway doctor` on meshes with real faults.

use serde_json::Value;
use skillway_sdk::{Worker, WorkerOptions};

use super::writer;
use crate::harness::*;

/// Waits until the doctor reports an error with these words in this part.
async fn names(routers: &str, part: &str, words: &str) {
    let named = async || {
        let ran = run(skillway(["doctor", "--json", "--router", routers]), "").await;
        let has = |finding: &Value, field: &str, text: &str| finding[field].as_str().unwrap().contains(text);
        let fits = |it: &Value| has(it, "severity", "error") && has(it, "part", part) && has(it, "message", words);
        ran.json()["findings"].as_array().unwrap().iter().any(fits).then_some(ran.code)
    };
    assert_eq!(eventually(&format!("the doctor says of {part}: {words}"), named).await, 1);
}

#[tokio::test]
async fn the_doctor_passes_a_sound_mesh_and_names_each_broken_part() {
    let mut cluster = Cluster::with_routers(2, &[]).await;
    let (_worker, routers) = (cluster.serve([writer("save").echo()]).await, cluster.router_urls());
    cluster.settled().await;
    let sound = run(skillway(["doctor", "--router", &routers]), "").await.ok().stdout;
    assert_eq!(sound.matches("1 skill on 1 worker").count(), 2, "{sound}");
    assert!(sound.contains("it has no credentials"), "{sound}");

    let nowhere = format!("127.0.0.1:{}", free_port());
    let options = WorkerOptions { advertise: Some(nowhere.clone()), ..worker_options(&cluster.registry_urls()) };
    let _misplaced = Worker::new().skill(writer("lost").echo()).start(options).await.unwrap();
    names(&routers, "worker", &nowhere).await;

    cluster.routers[1].process.kill();
    names(&routers, &cluster.routers[1].grpc.replace("http://", "router "), "Check that it is running").await;

    cluster.etcd.members[0].process.kill();
    names(&routers, "registry", &format!("etcd at {}", cluster.etcd.urls())).await;

    cluster.registries[0].process.kill();
    names(&routers, "router", &format!("serves its last catalogue: cannot reach {}", cluster.registry_urls())).await;
}

#[tokio::test]
async fn the_doctor_names_a_lost_registry_and_a_lost_or_full_etcd_member_that_calls_do_not_show() {
    let mut cluster = Cluster::on(Etcd::start_with(3, "http", &["--quota-backend-bytes=400000".into()], &[]).await);
    for _ in 0..2 {
        cluster.add_registry(&[]).await;
    }
    cluster.add_router(&[]).await;
    let routers = cluster.router_urls();
    cluster.registries[1].process.kill();
    names(&routers, "control plane", &cluster.registries[1].grpc.replace("http://", "the registry at ")).await;

    let filler = "x".repeat(100_000);
    eventually("etcd is full", async || cluster.etcd.try_control(&["put", "filler", &filler]).await.err()).await;
    names(&routers, "control plane", "NOSPACE").await;

    cluster.etcd.members[2].process.signal(Signal::SIGSTOP);
    names(&routers, "control plane", &format!("etcd at {} did not answer", cluster.etcd.members[2].url)).await;
}
