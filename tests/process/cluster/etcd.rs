//! What a registry has to survive in etcd.

use std::time::Duration;

use serde_json::json;
use skillway_sdk::{Call, Reason, Worker};

use super::{keys_work, traffic::Traffic, writer};
use crate::harness::*;

const WORKERS: &str = "/skillway/mesh/workers/";

async fn mesh_on(etcd: Etcd, registry_arguments: &[&str]) -> Cluster {
    let mut cluster = Cluster::on(etcd);
    cluster.add_registry(registry_arguments).await;
    cluster.add_router(&[]).await;
    cluster
}

async fn compact(etcd: &Etcd) {
    etcd.control(&["compact", "--physical", &etcd.keys(WORKERS).await["header"]["revision"].to_string()]).await;
}

/// Waits until a new skill is served and a key is stored, which takes reads, writes, leases and watches.
async fn takes_changes(cluster: &Cluster, name: &str) {
    let worker = cluster.serve([writer(name).echo()]).await;
    keys_work(&cluster.routers[0].client(), name).await;
    worker.stop().await.unwrap();
}

#[tokio::test]
async fn the_registry_survives_a_lost_member_a_change_of_leader_and_compaction() {
    let mut cluster = mesh_on(Etcd::start(3).await, &[]).await;
    let _worker = cluster.serve([writer("save").echo()]).await;
    let traffic = Traffic::start([cluster.routers[0].client()], || Call::json("save", "{}"));

    // The registry starts on the first member.
    cluster.etcd.members[0].process.signal(Signal::SIGSTOP);
    takes_changes(&cluster, "while_a_member_hangs").await;
    cluster.etcd.members[0].process.signal(Signal::SIGCONT);

    let leader = cluster.etcd.leader().await;
    cluster.etcd.members[leader].process.kill();
    takes_changes(&cluster, "under_a_new_leader").await;

    compact(&cluster.etcd).await;
    takes_changes(&cluster, "after_compaction").await;
    assert!(traffic.finish().await > 0);
}

#[tokio::test]
async fn case_17_a_worker_whose_lease_is_revoked_registers_again() {
    let cluster = Cluster::with_routers(1, &[]).await;
    let _worker = cluster.serve([writer("save").echo()]).await;
    let traffic = Traffic::start([cluster.routers[0].client()], || Call::json("save", "{}"));
    let lease = async || cluster.etcd.keys(WORKERS).await["kvs"][0]["lease"].as_u64();
    let revoke = async || {
        let lease = lease().await?;
        cluster.etcd.try_control(&["lease", "revoke", &format!("{lease:x}")]).await.ok().map(|_| lease)
    };
    let revoked = eventually("the lease is revoked", revoke).await;
    assert_ne!(eventually("the worker registers again", lease).await, revoked);
    traffic.flows("after the lease was revoked").await;
}

#[tokio::test]
async fn case_17_a_cut_watch_catches_up_after_compaction() {
    let mut cluster = Cluster::with_routers(0, &[]).await;
    let direct = cluster.registry_urls();
    let (etcd_link, registry_link) = (Proxy::to(&cluster.etcd.urls()).await, Proxy::to(&direct).await);
    cluster.add_registry(&["--etcd", &etcd_link.url]).await;
    // One router's registry loses its watch of etcd; the other router loses its watch of the registry.
    for registry in [cluster.registries[1].grpc.clone(), registry_link.url.clone()] {
        cluster.add_router(&["--registry", &registry]).await;
    }
    let serve = async |name| Worker::new().skill(writer(name).echo()).start(worker_options(&direct)).await.unwrap();
    let lists = async |wanted: &str| {
        for router in &cluster.routers {
            let names = async || {
                let skills = router.client().list_skills(&[]).await.ok()?;
                skills.iter().map(|skill| skill.name.as_str()).eq([wanted]).then_some(())
            };
            eventually("the router lists just this skill", names).await;
        }
    };
    let a = serve("a").await;
    lists("a").await;

    [&etcd_link, &registry_link].into_iter().for_each(Proxy::cut);
    a.stop().await.unwrap();
    let _b = serve("b").await;
    compact(&cluster.etcd).await;
    [&etcd_link, &registry_link].into_iter().for_each(Proxy::mend);

    lists("b").await;
    for router in &cluster.routers {
        call(&router.client(), "b", json!({})).await.unwrap();
        refused(call(&router.client(), "a", json!({})).await, Reason::NoWorker);
    }
}

#[tokio::test]
async fn the_registry_gets_a_new_token_when_etcds_expires() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "key", "signs the tokens of this test");
    let tokens = format!("--auth-token=jwt,priv-key={}/key,sign-method=HS256,ttl=2s", folder.path().display());
    let mut etcd = Etcd::start_with(1, "http", &[tokens, "--bcrypt-cost=4".into()], &[]).await;
    for command in [
        "user add root:root-password",
        "user grant-role root root",
        "role add mesh",
        "role grant-permission mesh --prefix readwrite /skillway/",
        "user add mesh:mesh-password",
        "user grant-role mesh mesh",
        "auth enable",
    ] {
        etcd.control(&command.split(' ').collect::<Vec<_>>()).await;
    }
    etcd.client_arguments.push("--user=root:root-password".into());
    let cluster = mesh_on(etcd, &["--etcd-user", "mesh", "--etcd-password", "mesh-password"]).await;
    let _worker = cluster.serve([writer("save").echo()]).await;
    let keyed = || Call::json("save", "{}").key(fastrand::u64(..).to_string());
    let traffic = Traffic::start([cluster.routers[0].client()], keyed);
    // The lives of two tokens.
    tokio::time::sleep(Duration::from_secs(4)).await;
    takes_changes(&cluster, "with_a_later_token").await;
    assert!(traffic.finish().await > 0);
}

#[tokio::test]
async fn the_registry_reaches_etcd_over_tls_with_a_client_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| format!("{}/{name}", folder.path().display());
    for authority in ["ours", "other"] {
        run(skillway(["token", "init", &file(authority)]), "").await.ok();
    }
    let flags = |names: [&str; 3], files: [&str; 3]| [0, 1, 2].map(|at| format!("--{}={}", names[at], file(files[at])));
    let client_files = ["ours/ca.pem", "ours/client.pem", "ours/client.key"];
    let server =
        flags(["trusted-ca-file", "cert-file", "key-file"], ["ours/ca.pem", "ours/server.pem", "ours/server.key"]);
    let server = [&server[..], &["--client-cert-auth".into()]].concat();
    let etcd = Etcd::start_with(1, "https", &server, &flags(["cacert", "cert", "key"], client_files)).await;
    let registry_flags = |files| flags(["etcd-ca", "etcd-cert", "etcd-key"], files);

    let strange_authority = registry_flags(["other/ca.pem", "ours/client.pem", "ours/client.key"]);
    let strange_client = registry_flags(["ours/ca.pem", "other/client.pem", "other/client.key"]);
    for (arguments, cause) in
        [(&strange_authority[..], "certificate"), (&strange_client, "etcd at"), (&strange_client[..1], "etcd at")]
    {
        let mut command = skillway(["registry", "--listen", "127.0.0.1:0", "--etcd", &etcd.urls()]);
        command.args(arguments);
        let registry = Process::spawn(command);
        eventually("the registry says why it waits", async || registry.stderr().contains(cause).then_some(())).await;
        assert_eq!(registry.stdout(), "");
    }
    let cluster = mesh_on(etcd, &registry_flags(client_files).each_ref().map(String::as_str)).await;
    takes_changes(&cluster, "over_tls").await;
}

#[tokio::test]
async fn a_restore_forgets_later_keys_and_reopens_approvals_but_fails_no_call() {
    let mut cluster = Cluster::with_routers(1, &[]).await;
    let (keyed, mail, router) = (writer("keyed"), Probe::new(json!({"name": "mail"})), cluster.routers[0].client());
    let _early = cluster.serve([keyed.counter(), mail.echo()]).await;
    let with_key =
        async |key: &str| router.invoke(Call::json("keyed", "{}").key(key)).await.map(|answer| answer.replayed);
    let approval = refused(call(&router, "mail", json!({})).await, Reason::NeedsApproval).approval_id.clone();
    cluster.routers[0].cli(&["approve", &approval]).await.ok();
    with_key("before").await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let snapshot = format!("{}/snapshot", folder.path().display());
    cluster.etcd.control(&["snapshot", "save", &snapshot]).await;

    with_key("after").await.unwrap();
    router.invoke(Call::json("mail", "{}").approval(&approval)).await.unwrap();
    let _late = cluster.serve([writer("late").echo()]).await;
    let traffic = Traffic::start([router.clone()], || Call::json("late", "{}"));
    cluster.etcd.restore(&snapshot).await;
    let both_listed = async || (cluster.etcd.keys(WORKERS).await["count"] == 2).then_some(());
    eventually("the later worker registers again", both_listed).await;
    takes_changes(&cluster, "after_the_restore").await;
    traffic.flows("through the restore").await;

    assert_eq!((with_key("before").await, with_key("after").await), (Ok(true), Ok(false)));
    let voided = cluster.routers[0].cli(&["deny", "--all-open"]).await.ok().json();
    assert_eq!((&voided["id"], &voided["state"]), (&json!(approval), &json!("denied")));
    assert!(router.invoke(Call::json("mail", "{}").approval(&approval)).await.unwrap_err().never_ran());
    assert_eq!(mail.runs(), 1);
    cluster.add_router(&[]).await;
    call(&cluster.routers[1].client(), "late", json!({})).await.unwrap();
}
