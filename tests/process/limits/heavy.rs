//! The limits that take minutes or gigabytes to reach. `tests/limits` runs these on a release build.

use std::process::Command;

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};
use skillway_proto::v1::{RegisterRequest, RunPlanRequest, StepState, registry_client::RegistryClient};
use skillway_sdk::{Call, MeshError, Reason, Skill, Worker, WorkerOptions};
use tempfile::TempDir;
use tokio::{io::AsyncReadExt, net::TcpStream, task::JoinSet};

use super::{
    object_of,
    payloads::{INTERFACES, holds},
    probe, too_large,
};
use crate::harness::{Server, call, eventually, has_worker, refused, run, unary, worker_options, write};

const MAX_MEMORY_BYTES: u64 = 6 << 30;

fn capped(arguments: &[&str]) -> Command {
    let mut command = Command::new("prlimit");
    command.arg(format!("--data={MAX_MEMORY_BYTES}")).arg(std::env::var("LIMITS_BINARY").expect("run tests/limits"));
    command.args(arguments).env("SKILLWAY_MODEL", "none").env("SKILLWAY_CORES", "1");
    command
}

struct Mesh {
    server: Server,
    _data: TempDir,
}

impl Mesh {
    async fn start(arguments: &[&str]) -> Self {
        let (data, any) = (tempfile::tempdir().unwrap(), "127.0.0.1:0");
        let mut command = capped(&["dev", "--listen", any, "--http", any, "--registry-listen", any, "--data"]);
        command.arg(data.path()).args(arguments);
        Self { server: Server::start(command).await, _data: data }
    }

    async fn serve(&self, skills: impl IntoIterator<Item = Skill>) -> skillway_sdk::RunningWorker {
        let options = WorkerOptions { max_calls: 100_000, ..worker_options(&self.server.registry) };
        let worker = Worker::new().skills(skills).start(options).await.unwrap();
        has_worker(&self.server.client(), worker.url()).await;
        worker
    }

    async fn register(&self, request: RegisterRequest) -> Result<(), MeshError> {
        let mut registry = RegistryClient::new(unary::connect(&self.server.registry).await);
        Ok(registry.register(request).await.map(drop)?)
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        print!("({} MiB) ", self.server.process.memory_bytes() >> 20);
    }
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn payloads_of_4_and_of_64_mib() {
    for (arguments, limit) in [(&[][..], 4 << 20), (&["--max-payload", "64MiB"], 64 << 20)] {
        let mesh = Mesh::start(arguments).await;
        let _worker = mesh.serve([probe("echo", json!({})).echo()]).await;
        holds(
            &mesh.server,
            &INTERFACES,
            &object_of(limit),
            &[object_of(limit + 1), object_of(256 << 20)],
            "--max-payload",
        )
        .await;
    }
    let ran = run(capped(&["router", "--max-payload", "65MiB"]), "").await;
    assert!(ran.code == 2 && ran.stderr.contains("64"), "{ran:?}");
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn the_densest_64_mib_are_checked_both_ways() {
    let mesh = Mesh::start(&["--max-payload", "64MiB"]).await;
    let schema = json!({"items": {"type": "integer", "minimum": 0}});
    let checks = json!([{"name": "long", "expression": "input | length > 0"}]);
    let fields = json!({"input_schema": schema, "output_schema": schema, "preconditions": checks});
    let _worker = mesh.serve([probe("echo", fields).echo()]).await;
    let (client, zeros) = (mesh.server.client(), format!("[{}0]", "0,".repeat((32 << 20) - 2)));
    assert!(client.invoke_raw(Call::json("echo", zeros.as_str())).await.unwrap().output_json == zeros);
    let wrong = zeros.replace("0,0,", "\"a\",");
    refused(client.invoke_raw(Call::json("echo", wrong)).await.map(drop), Reason::InvalidArguments);
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn skills_20_000_a_worker_and_100_000_a_mesh() {
    let mesh = Mesh::start(&["--lease-ttl", "10m"]).await;
    let offer = |worker: usize, skills: usize| {
        let contracts: Vec<Value> = (0..skills).map(|index| json!({"name": format!("w{worker}.s{index}")})).collect();
        unary::registration(&format!("127.0.0.1:{}", 1 + worker), &contracts)
    };
    too_large(mesh.register(offer(0, 20_001)).await, "20000");
    for worker in 0..5 {
        mesh.register(offer(worker, 20_000)).await.unwrap();
    }
    too_large(mesh.register(offer(5, 20_000)).await, "100000");
    mesh.register(offer(0, 20_000)).await.unwrap();
    let client = mesh.server.client();
    eventually("all are listed", async || (client.list_skills(&[]).await.ok()?.len() == 100_000).then_some(())).await;
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn a_chain_of_20_000_dependencies() {
    let mesh = Mesh::start(&["--lease-ttl", "10m"]).await;
    let link = |index: usize| {
        let needs: Vec<String> = (index.saturating_sub(2)..index).map(|lower| format!("s{lower}")).collect();
        json!({"name": format!("s{index}"), "side_effects": [], "dependencies": needs})
    };
    let chain = unary::registration("127.0.0.1:1", &(0..20_000).map(link).collect::<Vec<_>>());
    let outcome = tokio::time::timeout(crate::harness::PATIENCE, mesh.register(chain)).await.unwrap();
    assert!(refused(outcome, Reason::InvalidContract).message.contains("8 deep"));
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn workers_10_000_a_mesh() {
    let mesh = Mesh::start(&["--lease-ttl", "10m"]).await;
    let registry = RegistryClient::new(unary::connect(&mesh.server.registry).await);
    let offer = || unary::registration("127.0.0.1:1", &[json!({"name": "a"})]);
    let register = async |_: usize| registry.clone().register(offer()).await.map_err(MeshError::from);
    assert!(stream::iter(0..10_000).map(register).buffer_unordered(32).all(async |outcome| outcome.is_ok()).await);
    too_large(register(10_000).await, "10000 workers");
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn contracts_of_512_mib_in_all() {
    let mesh = Mesh::start(&[]).await;
    let batch = |batch: usize| {
        let contract = |index| json!({"name": format!("b{batch}.s{index}"), "description": "x".repeat(250 << 10)});
        let request = unary::registration("127.0.0.1:1", &(0..16).map(contract).collect::<Vec<_>>());
        RegisterRequest { contracts_only: true, ..request }
    };
    for index in 0..130 {
        mesh.register(batch(index)).await.unwrap();
    }
    let _last_room = mesh.register(batch(130)).await;
    assert!(refused(mesh.register(batch(131)).await, Reason::StoreFull).message.contains("512 MiB"));
    let _worker = mesh.serve([probe("small", json!({})).echo()]).await;
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn calls_4096_a_core_and_16_384_a_stream() {
    for (arguments, limit, words) in [(&[][..], 4096, "--max-calls"), (&["--max-calls", "100000"], 16_384, "16384")] {
        let (mesh, slow) = (Mesh::start(arguments).await, probe("slow", json!({"timeout": "5m"})));
        let (_worker, client) = (mesh.serve([slow.echo()]).await, mesh.server.client());
        let mut open = JoinSet::new();
        slow.hold();
        // In waves, since one burst of this size is shed.
        while open.len() < limit {
            for client in vec![client.clone(); 256] {
                open.spawn(async move { call(&client, "slow", json!({})).await });
            }
            slow.run(open.len()).await;
        }
        for outcome in join_all((0..3 * limit).map(|_| call(&client, "slow", json!({})))).await {
            let error = refused(outcome, Reason::Overloaded);
            assert!(error.message.contains(words) || error.message.contains("faster than"), "{error}");
        }
        assert!(refused(call(&client, "slow", json!({})).await, Reason::Overloaded).message.contains(words));
        slow.release();
        assert!(open.join_all().await.iter().all(Result::is_ok));
        assert_eq!(slow.runs(), limit);
    }
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn connections_16_384_a_port() {
    let mesh = Mesh::start(&[]).await;
    let (_worker, client) = (mesh.serve([probe("echo", json!({})).echo()]).await, mesh.server.client());
    call(&client, "echo", json!(1)).await.unwrap();
    let mut served = Vec::new();
    for _ in 0..17_000 {
        let mut connection = TcpStream::connect(mesh.server.grpc.trim_start_matches("http://")).await.unwrap();
        tokio::io::AsyncWriteExt::write_all(&mut connection, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0")
            .await
            .unwrap();
        let answer = tokio::time::timeout(crate::harness::PATIENCE, connection.read_u8())
            .await
            .expect("neither served nor refused");
        served.extend(answer.is_ok().then_some(connection));
    }
    assert!((16_380..16_384).contains(&served.len()), "{}", served.len());
    call(&client, "echo", json!(1)).await.unwrap();
    drop(served);
    eventually("there is room again", async || call(&mesh.server.client(), "echo", json!(1)).await.ok()).await;
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn a_cache_of_256_mib() {
    let (mesh, pure) = (Mesh::start(&[]).await, probe("pure", json!({"cache": {"class": "pure"}})));
    let _worker = mesh.serve([pure.answering(|_, _| Ok(object_of(1 << 20)))]).await;
    let client = mesh.server.client();
    let is_cached = async |index: usize| client.invoke_raw(Call::json("pure", index.to_string())).await.unwrap().cached;
    let hits = async |count| stream::iter(0..count).filter(|index| is_cached(*index)).count().await;
    assert_eq!([hits(240).await, hits(240).await], [0, 240]);
    hits(2500).await;
    assert!(!is_cached(0).await && mesh.server.process.memory_bytes() < 600 << 20);
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn a_plan_with_32_mib_of_results() {
    let mesh = Mesh::start(&[]).await;
    let _worker = mesh.serve([probe("large", json!({})).answering(|_, _| Ok(object_of(4 << 20)))]).await;
    let steps: Value = (0..256).map(|index| json!({"id": index.to_string(), "skill": "large"})).collect();
    let request = RunPlanRequest { plan_json: json!({"steps": steps}).to_string(), ..Default::default() };
    let report = mesh.server.client().run_plan(request, |_| {}).await.unwrap();
    assert_eq!(report.steps.iter().filter(|step| step.state() == StepState::Succeeded).count(), 8);
    assert!(report.steps.iter().filter_map(|step| step.error.as_ref()).all(|error| error.message.contains("32 MiB")));
}

#[tokio::test]
#[ignore = "tests/limits"]
async fn a_skill_folder_of_64_mib_and_files_of_100_gib() {
    let folder = tempfile::tempdir().unwrap();
    let check = async |path: &str| {
        let mut command = capped(&["check", path]);
        command.current_dir(folder.path());
        let ran = run(command, "").await;
        (ran.code, ran.stdout + &ran.stderr)
    };
    let sparse = |name: &str, bytes| {
        write(folder.path(), name, "");
        std::fs::File::create(folder.path().join(name)).unwrap().set_len(bytes).unwrap();
    };
    write(
        folder.path(),
        "notes/SKILL.md",
        "---\nname: notes\ndescription: Takes notes. Use when asked to.\n---\nText\n",
    );
    sparse("notes/data.bin", (64 << 20) - 100);
    assert_eq!(check("notes").await.0, 0);
    for (file, path) in [
        ("notes/data.bin", "notes"),
        ("a/skill.yaml", "a"),
        ("b/SKILL.md", "b"),
        ("c.jsonl", "c.jsonl"),
        ("d.json", "d.json"),
    ] {
        sparse(file, 100 << 30);
        let (code, said) = check(path).await;
        assert!([1, 2].contains(&code) && said.contains(" MiB"), "{file}: {said:.300}");
    }
}
