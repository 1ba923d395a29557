//! Each rule of the sandbox, on files and listeners that the test sets up.

use std::{fs, net::TcpListener, os::unix::fs::symlink};

use serde_json::{Value, json};
use skillway_sdk::{Call, MeshError, Reason};

use super::{Project, ask, logs, sleepers_become, unique_sleep};

const READ: &str = "def main(params): return open(params['path']).read()";
const WRITE: &str = "def main(params): return open(params['path'], 'w').write('x')";

#[track_caller]
fn assert_denied(outcome: Result<Value, MeshError>, setting: &str) {
    let error = outcome.unwrap_err();
    assert!(error.skill_code == "SANDBOX_DENIED" && error.message.contains(setting), "{error}");
}

#[tokio::test]
async fn a_script_reads_its_folder_and_the_workspace_and_no_more() {
    let project = Project::new()
        .function("reader", "", READ)
        .function("granted", "", READ)
        .skill("own", "", "main.sh", r#"cat "$SKILLWAY_SKILL_DIR/data.json""#)
        .file("skills/own/data.json", "1")
        .file("work/note", "shared")
        .file("work/.env", "KEY=private")
        .file("work/settings.toml", "token = 'private'")
        .file("outside/note", "private");
    let (outside, neighbour) = (project.path("outside/note"), project.path("skills/own/data.json"));
    let dev = project.serve(&["--grant=grant*=read:outside", "--config=work/settings.toml"]).await;
    assert_eq!(ask(&dev, "own", json!({})).await.unwrap(), 1);
    assert_eq!(ask(&dev, "reader", json!({"path": "note"})).await.unwrap(), "shared");
    for path in [&outside, &neighbour] {
        assert_denied(ask(&dev, "reader", json!({"path": path})).await, r#"grant."reader" = ["read:/PATH"]"#);
    }
    for path in [".env", "settings.toml"] {
        assert!(!format!("{:?}", ask(&dev, "reader", json!({"path": path})).await).contains("private"));
    }
    assert_eq!(ask(&dev, "granted", json!({"path": outside})).await.unwrap(), "private");
}

#[tokio::test]
async fn a_script_writes_only_in_the_workspace_and_only_if_it_says_so() {
    let project = Project::new()
        .function("reader", "side_effects: [read:files, write:cache]", WRITE)
        .function("writer", "side_effects: [write:files]", WRITE)
        .function("granted", "", WRITE)
        .file("work/more/skills/declared/skill.yaml", "name: declared\nrun: skill.py:main")
        .file("work/more/skills/declared/skill.py", WRITE)
        .file("work/.git/config", "")
        .file("outside/note", "kept");
    let (outside, work) = (project.path("outside/note"), project.path("work"));
    let dev = project.serve(&["work/more/skills", "--grant=granted=write", "--declare=declared=write:files"]).await;
    assert_denied(ask(&dev, "reader", json!({"path": "reader"})).await, r#"grant."reader" = ["write"]"#);
    assert!(!work.join("reader").exists());
    for skill in ["writer", "granted", "declared"] {
        ask(&dev, skill, json!({"path": skill})).await.unwrap();
        assert!(work.join(skill).exists());
    }
    for path in ["more/skills/declared/skill.yaml", ".git/config"] {
        assert_denied(ask(&dev, "writer", json!({"path": path})).await, "write:/PATH");
    }
    ask(&dev, "writer", json!({"path": outside})).await.unwrap_err();
    assert_eq!(fs::read_to_string(outside).unwrap(), "kept");
}

#[tokio::test]
async fn a_script_has_the_network_only_if_it_says_so() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = json!({"port": listener.local_addr().unwrap().port()});
    let connect = "import socket\ndef main(params): socket.create_connection(('127.0.0.1', params['port'])).close()";
    let project = Project::new().function("offline", "", connect).function("granted", "", connect);
    let dev =
        project.function("online", "side_effects: [read:network]", connect).serve(&["--grant=granted=network"]).await;
    assert_denied(ask(&dev, "offline", port.clone()).await, r#"grant."offline" = ["network"]"#);
    assert!(listener.accept().is_err());
    for skill in ["online", "granted"] {
        ask(&dev, skill, port.clone()).await.unwrap();
        assert!(listener.accept().is_ok());
    }
}

#[tokio::test]
async fn a_script_sees_only_the_variables_that_the_operator_passes() {
    let code = "import os\ndef main(params): return os.environ[params['name']]";
    let project = Project::new().function("plain", "", code).function("granted", "", code).function("all", "", code);
    let project = project.file("settings.toml", "grant.\"granted\" = [\"env:SHOP_*\"]\ngrant.all = [\"env:*\"]");
    let variables = [("SHOP_KEY", "k"), ("OTHER_KEY", "o")];
    let dev = project.serve_with(&["skills", "--config=settings.toml"], |command| _ = command.envs(variables)).await;
    assert_eq!(ask(&dev, "granted", json!({"name": "SHOP_KEY"})).await.unwrap(), "k");
    for (skill, name) in [("plain", "SHOP_KEY"), ("granted", "OTHER_KEY"), ("all", "SKILLWAY_MODEL")] {
        assert_denied(ask(&dev, skill, json!({"name": name})).await, "env:NAME");
    }
}

#[tokio::test]
async fn memory_processes_and_output_are_bounded() {
    let hold = "import time\ndef main(params): held = b'x' * (100 << 20); time.sleep(params['seconds'])";
    let seconds = unique_sleep();
    let project = Project::new()
        .function("greedy", "", hold)
        .function("roomy", "", hold)
        .skill("forks", "", "main.sh", &format!("for _ in $(seq 70); do sleep {seconds} & done; wait"))
        .skill("loud", "", "main.sh", "yes")
        .skill("noisy", "", "main.sh", "yes >&2")
        .function("long", "", "def main(): return 'x' * 2_000_000");
    let dev = project.serve(&["--grant=*=output:1MiB,memory:64MiB", "--grant=roomy=memory:256MiB"]).await;
    assert_denied(ask(&dev, "greedy", json!({"seconds": 300})).await, "memory:128MiB");
    ask(&dev, "roomy", json!({"seconds": 0.2})).await.unwrap();
    assert_denied(ask(&dev, "forks", json!({})).await, "processes:128");
    sleepers_become(0, &seconds).await;
    for skill in ["loud", "noisy", "long"] {
        assert_denied(ask(&dev, skill, json!({})).await, "output:2MiB");
    }
}

#[tokio::test]
async fn path_arguments_must_resolve_inside_the_workspace() {
    let schema = "input_schema: {properties: {path: {type: string, format: path}}}";
    let project =
        Project::new().function("reader", schema, READ).file("work/a b/note", "shared").file("note", "private");
    symlink(project.path("note"), project.path("work/link")).unwrap();
    let (inside, outside) = (project.path("work/a b/note"), project.path("note"));
    let dev = project.serve(&[]).await;
    for path in [json!("a b/note"), json!("a b/../a b/note"), json!(inside)] {
        assert_eq!(ask(&dev, "reader", json!({"path": path})).await.unwrap(), "shared");
    }
    for path in [json!("../note"), json!("link"), json!(outside)] {
        assert_denied(ask(&dev, "reader", json!({"path": path})).await, "/path must be a path inside the workspace");
    }
}

#[tokio::test]
async fn with_no_sandbox_scripts_run_only_on_the_operators_word() {
    let project = Project::new().skill("plain", "", "main.sh", "echo 1").skill("granted", "", "main.sh", "echo 1");
    let programs = project.path("programs");
    fs::create_dir(&programs).unwrap();
    symlink("/bin/sh", programs.join("sh")).unwrap();
    let dev = project
        .serve_with(&["skills", "--grant=granted=unsandboxed"], |command| _ = command.env("PATH", programs))
        .await;
    logs(&dev, "there is no sandbox here").await;
    assert_denied(ask(&dev, "plain", json!({})).await, r#"grant."plain" = ["unsandboxed"]"#);
    assert_eq!(ask(&dev, "granted", json!({})).await.unwrap(), 1);
}

#[tokio::test]
async fn no_process_is_left_after_a_result_a_timeout_or_a_cancel() {
    for flags in [&[][..], &["--no-sandbox"]] {
        let seconds = unique_sleep();
        let fork = format!("sleep {seconds} & (setsid sleep {seconds} &)");
        let project = Project::new()
            .skill("returns", "", "main.sh", &format!("{fork}; echo 1"))
            .skill("late", "timeout: 300s", "main.sh", &format!("{fork}; wait"))
            .skill("hangs", "", "main.sh", &format!("{fork}; wait"));
        let dev = project.serve(&[flags, &["--grant=late=time:40ms"]].concat()).await;
        for _ in 0..25 {
            assert_eq!(ask(&dev, "returns", json!({})).await.unwrap(), 1);
            assert!(ask(&dev, "late", json!({})).await.unwrap_err().is(Reason::Timeout));
        }
        sleepers_become(0, &seconds).await;

        let client = dev.client();
        tokio::select! {
            ended = client.invoke(Call::json("hangs", "{}")) => panic!("{ended:?}"),
            () = sleepers_become(2, &seconds) => {}
        }
        let cancelled = tokio::time::timeout(std::time::Duration::from_secs(20), sleepers_become(0, &seconds));
        cancelled.await.expect("the cancel, not the skill's timeout, ends the processes");
    }
}

#[tokio::test]
async fn a_killed_worker_leaves_no_process_and_the_next_removes_its_files() {
    let seconds = unique_sleep();
    let mut dev = Project::new().skill("hangs", "", "main.sh", &format!("setsid sleep {seconds}")).serve(&[]).await;
    let client = dev.client();
    let _call = tokio::spawn(async move { client.invoke(Call::json("hangs", "{}")).await });
    sleepers_become(1, &seconds).await;
    dev.restart().await;
    sleepers_become(0, &seconds).await;
    let temporary = dev.folder.path().join("tmp");
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 1);
    dev.process.stop().await;
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[tokio::test]
async fn no_script_reads_the_secrets_of_a_mesh_in_its_workspace() {
    let project = Project::new().function("reader", "", READ).file("work/note", "shared");
    project.command(&["token", "init", "work/mesh"]).await.ok();
    let dev = project.serve(&[]).await;
    assert_eq!(ask(&dev, "reader", json!({"path": "note"})).await.unwrap(), "shared");
    for path in ["mesh/operator.toml", "mesh/ca.key"] {
        assert!(dev.folder.path().join("work").join(path).exists());
        ask(&dev, "reader", json!({"path": path})).await.unwrap_err();
    }
}
