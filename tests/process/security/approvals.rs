use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use skillway_proto::v1::{ApprovalState, Decision};
use skillway_sdk::{Call, Client, Reason};

use super::secured::Secured;
use crate::harness::{Dev, PATIENCE, Probe, eventually, refused, run};

fn payment() -> Probe {
    Probe::new(json!({"name": "pay", "side_effects": ["call:bank"], "max_concurrency": 1}))
}

fn pay(amount: u32) -> Call {
    Call::json("pay", json!({"amount": amount}).to_string()).user("ann")
}

async fn ask(client: &Client, call: Call) -> String {
    refused(client.invoke(call).await, Reason::NeedsApproval).approval_id.clone()
}

#[tokio::test]
async fn guarantee_5_approved_means_this_call_and_case_21() {
    let mut mesh = Secured::start(2, &[], &[]).await;
    let probe = Probe::new(json!({"name": "pay", "side_effects": ["call:bank"]}));
    let _worker = mesh.serve([probe.echo()]).await;
    let token = mesh.token("agent", &["--role", "caller,approver", "--skills", "*"]).await;
    let (agent, other) = (mesh.client(0, &token), mesh.caller("other", "none").await);
    let id = ask(&agent, pay(5)).await;
    assert_eq!(ask(&agent, pay(5)).await, id);
    refused(agent.invoke(pay(5).approval(&id)).await, Reason::NeedsApproval);
    refused(agent.decide_approval(&id, Decision::Approve).await, Reason::PermissionDenied);
    refused(other.wait_approval(&id, Duration::ZERO).await, Reason::NotFound);
    let elsewhere = mesh.client(0, &mesh.token("mail-approver", &["--role", "approver", "--skills", "mail.*"]).await);
    assert!(elsewhere.list_approvals(true).await.unwrap().is_empty());
    refused(elsewhere.decide_approval(&id, Decision::Approve).await, Reason::NotFound);

    mesh.cluster.registries[0].restart().await;
    let operator = async |arguments: &[&str]| {
        mesh.cluster.routers[1].cli(&[arguments, &["--token", &mesh.operator]].concat()).await.ok().json()
    };
    let pending = operator(&["approvals"]).await;
    assert_eq!(
        [&pending[0]["id"], &pending[0]["skill"], &pending[0]["arguments"], &pending[0]["caller"]],
        [&json!(id), &json!("pay"), &json!({"amount": 5}), &json!("agent")]
    );
    operator(&["approve", &id]).await;

    refused(agent.invoke(pay(500).approval(&id)).await, Reason::ApprovalInvalid);
    refused(agent.invoke(pay(5).user("bob").approval(&id)).await, Reason::ApprovalInvalid);
    refused(other.invoke(pay(5).approval(&id)).await, Reason::ApprovalInvalid);
    let clients = [agent, mesh.client(1, &token)];
    let outcomes = join_all((0..20).map(|index| clients[index % 2].invoke(pay(5).approval(&id)))).await;
    let answers: Vec<_> = outcomes.iter().flatten().collect();
    assert_eq!((answers.len(), probe.runs()), (1, 1));

    let record = &operator(&["approvals", "--all"]).await[0];
    assert_eq!(
        [&record["state"], &record["decided_by"], &record["run_id"]],
        [&json!("spent"), &json!("operator"), &json!(answers[0].run_id)]
    );
}

#[tokio::test]
async fn an_approval_does_not_carry_over_to_another_fingerprint() {
    let dev = Dev::start(&[]).await;
    let (client, _worker) = (dev.client(), dev.serve([payment().echo()]).await);
    let id = ask(&client, pay(5)).await;
    client.decide_approval(&id, Decision::Approve).await.unwrap();
    let _changed =
        dev.serve([Probe::new(json!({"name": "pay", "side_effects": ["call:bank", "delete:account"]})).echo()]).await;
    refused(client.invoke(pay(5).approval(id)).await, Reason::ApprovalInvalid);
}

#[tokio::test]
async fn a_caller_can_wait_for_a_yes_or_a_no() {
    let dev = Dev::start(&[]).await;
    let (probe, client) = (payment(), dev.client());
    let _worker = dev.serve([probe.echo()]).await;
    for (command, runs) in [("deny", 0), ("approve", 1)] {
        let decide = async {
            let pending =
                eventually("the call waits", async || client.list_approvals(false).await.unwrap().pop()).await;
            dev.cli(&[command, &pending.id]).await.ok();
        };
        let outcome = tokio::join!(client.invoke(pay(5).wait_for_approval(PATIENCE)), decide).0;
        assert_eq!(
            (outcome.err().map(|error| error.reason.clone()), probe.runs()),
            ((runs == 0).then(|| "APPROVAL_DENIED".to_owned()), runs)
        );
    }
}

#[tokio::test]
async fn an_approval_expires() {
    let dev = Dev::start(&["--approval-ttl", "2s"]).await;
    let (client, _worker) = (dev.client(), dev.serve([payment().echo()]).await);
    let approved = ask(&client, pay(1)).await;
    client.decide_approval(&approved, Decision::Approve).await.unwrap();
    let undecided = ask(&client, pay(2)).await;
    assert_eq!(client.wait_approval(&undecided, PATIENCE).await.unwrap().state(), ApprovalState::Expired);
    refused(client.decide_approval(&undecided, Decision::Approve).await, Reason::ApprovalInvalid);
    assert!(
        refused(client.invoke(pay(1).approval(approved)).await, Reason::ApprovalInvalid).message.contains("expired")
    );
}

#[tokio::test]
async fn a_key_and_an_approval_are_given_back_when_the_handler_never_began() {
    let dev = Dev::start(&[]).await;
    let (probe, client) = (payment(), dev.client());
    let _worker = dev.serve([probe.echo()]).await;
    let mut calls = Vec::new();
    for amount in [1, 2] {
        let id = ask(&client, pay(amount)).await;
        client.decide_approval(&id, Decision::Approve).await.unwrap();
        calls.push(pay(amount).key(amount.to_string()).approval(id));
    }
    probe.hold();
    let crowded_out = async {
        probe.run(1).await;
        refused(client.invoke(calls[1].clone()).await, Reason::Overloaded);
        probe.release();
    };
    tokio::join!(client.invoke(calls[0].clone()), crowded_out).0.unwrap();
    assert!(!client.invoke(calls[1].clone()).await.unwrap().replayed);
    assert!(client.invoke(calls[1].clone()).await.unwrap().replayed);
    assert_eq!(probe.runs(), 2);
}

#[tokio::test]
async fn an_application_confirms_only_for_its_own_user_and_an_allow_list_names_principals() {
    let mesh = Secured::start(1, &["--allow", "pay=batch-*"], &[]).await;
    let _worker = mesh.serve([payment().echo()]).await;
    mesh.caller("batch-7", "none").await.invoke(pay(5)).await.unwrap();

    let (plain, app, other_app) = (
        mesh.caller("plain", "none").await,
        mesh.caller("app", "confirm_for_user").await,
        mesh.caller("other", "confirm_for_user").await,
    );
    refused(plain.confirm_approval(&ask(&plain, pay(5)).await, "ann", true).await, Reason::PermissionDenied);
    refused(app.confirm_approval(&ask(&app, pay(5).user("")).await, "", true).await, Reason::PermissionDenied);
    let id = ask(&app, pay(5)).await;
    refused(other_app.confirm_approval(&id, "ann", true).await, Reason::NotFound);
    refused(app.confirm_approval(&id, "bob", true).await, Reason::PermissionDenied);
    assert_eq!(app.confirm_approval(&id, "ann", true).await.unwrap().decided_by, "app, for its user ann");
    app.invoke(pay(5).approval(id)).await.unwrap();
}

#[tokio::test]
async fn under_dev_a_terminal_is_asked_there_and_then_and_always_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    crate::harness::write(folder.path(), "skills.jsonl", r#"{"name": "mail", "side_effects": ["send:mail"]}"#);
    let mut dev = Dev::start_in(folder, &["skills.jsonl"], |_| {}).await;
    assert!(dev.process.stderr().contains("need an approval for each call: mail"));
    for (answer, code) in [("n\n", 1), ("y\n", 0), ("always\n", 0)] {
        let mut terminal = std::process::Command::new("python3");
        terminal.args(["-c", "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"]);
        terminal.args([env!("CARGO_BIN_EXE_skillway"), "call", "mail", r#"{"to": "ops"}"#, "--router", &dev.grpc]);
        let ran = run(terminal, answer).await;
        assert!(
            ran.code == code && ran.stdout.contains(r#""to": "ops""#) && ran.stdout.contains("[a]lways"),
            "{ran:?}"
        );
    }
    dev.restart().await;
    dev.cli(&["call", "mail", r#"{"to": "anyone"}"#]).await.ok();
    dev.cli(&["deny", "--all-open"]).await.ok();
    assert_eq!(dev.cli(&["call", "mail"]).await.json()["error"]["reason"], "NEEDS_APPROVAL");
}
