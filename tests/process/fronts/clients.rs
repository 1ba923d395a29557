//! The official clients, on each transport and in both eras of the protocol.

use serde_json::json;
use skillway_sdk::{Skill, SkillError};

use super::{probe, script, sender};
use crate::harness::{Dev, eventually};

/// `connections` is how many the script makes. On each it pays once, and cancels one call of `wait`.
async fn run_client(name: &str, connections: usize) {
    let (dev, pay, wait) = (Dev::start(&[]).await, sender(), probe("wait", json!({"timeout": "10m"})));
    let total =
        probe(
            "total",
            json!({"output_schema": {"type": "object", "required": ["total"], "properties": {"total": true}}}),
        )
        .answering(|arguments, _| {
            if arguments == "{}" { Err(SkillError::new("order not found")) } else { Ok(arguments.to_owned()) }
        });
    let waiting = wait.echo();
    let waiting = Skill::raw(waiting.contract().clone(), move |arguments, context| {
        let waiting = waiting.clone();
        async move {
            context.progress(1.0, 2.0, "halfway");
            waiting.run(arguments, context).await
        }
    });
    wait.hold();
    // The script has a second worker start and stop by calling this.
    let (switch, mut switched) = tokio::sync::mpsc::unbounded_channel();
    let toggle = probe("toggle", json!({})).answering(move |_, _| Ok(switch.send(()).is_ok().to_string()));
    let _worker = dev.serve([pay.echo(), total, waiting, toggle]).await;
    let follow = async {
        loop {
            switched.recv().await;
            let late = dev.serve([probe("late", json!({})).echo()]).await;
            switched.recv().await;
            late.stop().await.unwrap();
        }
    };
    let arguments = [&format!("{}/mcp", dev.http), env!("CARGO_BIN_EXE_skillway"), &dev.grpc];
    tokio::select! {
        _ = script(name, &arguments) => {}
        () = follow => {}
    }
    assert_eq!((pay.runs(), wait.runs()), (connections, connections));
    let all_cancelled = async || {
        let runs = super::get(&dev.http, "/v1/admin/runs?skill=wait", &[]).await;
        (runs.text.matches("CANCELLED").count() == connections).then_some(())
    };
    eventually("each cancellation reaches the router", all_cancelled).await;
}

#[tokio::test]
async fn the_official_python_client_works_on_both_transports_in_both_eras() {
    run_client("client.py", 4).await;
}

#[tokio::test]
async fn the_official_typescript_client_works_on_both_transports_in_both_eras() {
    run_client("client.cjs", 4).await;
}
