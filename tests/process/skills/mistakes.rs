//! What the command line says to a newcomer's mistakes.

use std::{fs::File, net::TcpListener};

use serde_json::json;

use super::{Project, ask, logs};
use crate::harness::{Dev, free_port, run, skillway};

#[tokio::test]
async fn a_mistyped_log_level_is_refused_and_a_mistyped_variable_is_named() {
    for filter in ["debgu", "warn,skillway=lound"] {
        let ran = run(skillway(["completions", "bash", "--log", filter]), "").await;
        assert!(ran.code == 2 && ran.stderr.contains("is not a level"), "{ran:?}");
    }
    let mut command = skillway(["completions", "bash", "--log", "WARN, skillway_router=debug"]);
    command.env("SKILLWAY_RUOTER", "x").env("SKILLWAY_BUILD_ID", "1");
    let warning = run(command, "").await.ok().stderr;
    assert_eq!(warning, "warning: SKILLWAY_RUOTER is not a setting; the nearest is SKILLWAY_ROUTER\n");
}

#[tokio::test]
async fn a_port_in_use_names_its_flag() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let ran = run(skillway(["router", "--listen", "127.0.0.1:0", "--http", &taken]), "").await;
    assert!(ran.code == 2 && ran.stderr.contains("--http sets another address"), "{ran:?}");
}

#[tokio::test]
async fn a_router_that_cannot_be_reached_comes_with_advice() {
    let nowhere = format!("127.0.0.1:{}", free_port());
    for command in [&["list"][..], &["call", "a"], &["rollout", "wait", "a"]] {
        let ran = run(skillway(command.iter().chain(&["--router", &nowhere])), "").await;
        assert!(ran.code == 1 && ran.stderr.contains("`skillway dev PATH` starts a mesh"), "{ran:?}");
    }
    let dev = Dev::start(&[]).await;
    let ran = run(skillway(["list", "--router", &dev.grpc.replace("http:", "https:")]), "").await;
    assert!(ran.stderr.contains("it does not speak TLS"), "{ran:?}");
}

#[test]
fn a_closed_pipe_is_no_failure_and_a_full_disk_is() {
    let closed = || std::io::pipe().unwrap().1;
    assert_eq!(skillway(["completions", "bash"]).stdout(closed()).status().unwrap().code(), Some(0));
    assert_eq!(skillway(["check", "no-such-folder"]).stderr(closed()).status().unwrap().code(), Some(1));
    let full = skillway(["completions", "bash"]).stdout(File::create("/dev/full").unwrap()).output().unwrap();
    assert!(full.status.code() == Some(1) && full.stderr.starts_with(b"error: cannot write"), "{full:?}");
}

#[tokio::test]
async fn a_traceback_has_only_the_authors_frames() {
    let dev = Project::new().function("broken", "", "def main(): return 1 / 0").serve(&[]).await;
    ask(&dev, "broken", json!({})).await.unwrap_err();
    logs(&dev, "ZeroDivisionError").await;
    let log = dev.process.stderr();
    assert!(log.contains("skills/broken/skill.py") && !log.contains("skillway_host.py"), "{log}");
}
