use std::path::Path;

use serde_json::json;

use crate::harness::{Etcd, Ran, Server, eventually, run, skillway, write};

async fn start(folder: &Path, role: &str, arguments: &[&str]) -> Server {
    let mut command = skillway([&[role, "--listen", "127.0.0.1:0"], arguments].concat());
    command.arg("--config").arg(folder.join(format!("mesh/{role}.toml"))).env("SKILLWAY_HTTP", "127.0.0.1:0");
    Server::start(command).await
}

async fn command(folder: &Path, arguments: &[&str]) -> Ran {
    let mut command = skillway(arguments);
    command.current_dir(folder);
    run(command, "").await
}

#[tokio::test]
async fn three_commands_make_a_mesh_with_tokens_and_mutual_tls_on_every_hop() {
    let (etcd, folder) = (Etcd::start(1).await, tempfile::tempdir().unwrap());
    let folder = folder.path();
    command(folder, &["token", "init", "mesh", "--mutual"]).await.ok();
    let registry = start(folder, "registry", &["--etcd", &etcd.urls()]).await;
    let router = start(folder, "router", &["--registry", &registry.grpc]).await;

    write(folder, "skills.jsonl", json!({"name": "hello", "side_effects": []}).to_string());
    let worker =
        start(folder, "worker", &[folder.join("skills.jsonl").to_str().unwrap(), "--registry", &registry.grpc]).await;
    assert!([&registry.grpc, &router.grpc, &router.http, &worker.grpc].iter().all(|url| url.starts_with("https://")));
    let call =
        async |flags: &[&str]| command(folder, &[&["call", "hello", "--router", &router.grpc], flags].concat()).await;
    eventually("the call succeeds", async || (call(&["--config", "mesh/agent.toml"]).await.code == 0).then_some(()))
        .await;
    command(folder, &["doctor", "--router", &router.grpc, "--config", "mesh/operator.toml"]).await.ok();

    let settings: toml::Table = std::fs::read_to_string(folder.join("mesh/agent.toml")).unwrap().parse().unwrap();
    let (token, certificate) = (
        ["--token", settings["token"].as_str().unwrap()],
        ["--tls-cert", "mesh/client.pem", "--tls-key", "mesh/client.key"],
    );
    let authority = ["--tls-ca", "mesh/ca.pem"];
    call(&[&token[..], &authority, &certificate].concat()).await.ok();
    assert_eq!(call(&[token, authority].concat()).await.code, 1, "no client certificate");
    assert!(call(&[&token[..], &certificate].concat()).await.stderr.contains("unknown authority"));
    assert!(call(&[&authority[..], &certificate].concat()).await.stderr.contains("UNAUTHENTICATED"));

    command(folder, &["token", "init", "next", "--mutual"]).await.ok();
    for file in ["ca.pem", "server.pem", "server.key"] {
        std::fs::copy(folder.join("next").join(file), folder.join("mesh").join(file)).unwrap();
    }
    let renewed = ["--tls-ca", "next/ca.pem", "--tls-cert", "next/client.pem", "--tls-key", "next/client.key"];
    command(folder, &[&["list", "--router", &router.grpc], &token[..], &renewed].concat()).await.ok();
}

#[tokio::test]
async fn tokens_never_cross_a_network_in_the_clear_and_nothing_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    command(folder.path(), &["token", "init", "mesh"]).await.ok();
    assert_eq!(command(folder.path(), &["token", "init", "mesh"]).await.code, 2);
    let plain =
        command(folder.path(), &["router", "--listen", "0.0.0.0:0", "--credentials", "mesh/credentials.toml"]).await;
    assert!(plain.code == 2 && plain.stderr.contains("--tls-cert"), "{plain:?}");
    let unscoped = command(folder.path(), &["token", "create", "new", "--config", "mesh/router.toml"]).await;
    assert!(unscoped.code == 2 && unscoped.stderr.contains("--skills"), "{unscoped:?}");
    let listed = command(folder.path(), &["token", "list", "--json", "--config", "mesh/router.toml"]).await.ok().json();
    assert_eq!(
        listed.as_array().unwrap().iter().map(|entry| &entry["name"]).collect::<Vec<_>>(),
        ["router", "worker", "agent", "operator"]
    );
}
