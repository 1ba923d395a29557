use std::collections::BTreeMap;

use prost::Message;
use serde_json::json;
use skillway_sdk::{Call, Reason, WorkerError};
use skillway_transport::{Connector, Secret};
use tonic::Code;

use super::secured::Secured;
use crate::harness::{Probe, call, eventually, refused};

/// How an RPC of any kind answers one empty message.
pub async fn code_of(url: &str, method: &str, token: Option<&str>) -> Code {
    let connector = Connector::default().with_token(token.map(Secret::from).as_ref()).unwrap();
    let mut client = tonic::client::Grpc::new(connector.connect(&url.parse().unwrap()).await.unwrap());
    let request = tonic::Request::new(futures_util::stream::iter([()]));
    let opened = client.streaming(request, method.parse().unwrap(), tonic_prost::ProstCodec::<(), ()>::default()).await;
    opened.map_or_else(|status| status.code(), |_| Code::Ok)
}

/// The roles that may use each RPC. No role may use a worker's, which take only the secret that routers hold.
const ALLOWED: &[(&str, &str, &[&str])] = &[
    (
        "Router",
        "Invoke InvokeStream Select Ask RunPlan Feedback ListSkills WatchSkills GetSkill ReadSkill WaitApproval ConfirmApproval",
        &["caller"],
    ),
    ("Mcp", "Relay", &["caller"]),
    ("Admin", "ListApprovals", &["approver", "operator"]),
    ("Admin", "DecideApproval", &["approver"]),
    (
        "Admin",
        "GetStatus ListFeedback RemoveFeedback ListRollouts ChangeRollout GetHealth GetReview GetRun ListRuns",
        &["operator"],
    ),
    ("Registry", "Register Heartbeat Deregister", &["worker"]),
    (
        "Coordination",
        "WatchCatalogue SyncRouter LookUpKey ClaimRun FinishRun RequestApproval ReadApproval ScanApprovals RecordDecision \
         DescribeRegistry StoreExamples RemoveExamples WatchExamples SteerRollout ReportHealth ReadHealth ReadRunGroups FindRun",
        &["router"],
    ),
    ("Worker", "Execute ExecuteStream ReadFile", &[]),
];

#[tokio::test]
async fn every_rpc_refuses_no_token_a_bad_token_and_each_wrong_role() {
    let allowed: BTreeMap<(String, String), &[&str]> = ALLOWED
        .iter()
        .flat_map(|(service, methods, roles)| {
            methods.split_whitespace().map(|method| ((service.to_string(), method.to_owned()), *roles))
        })
        .collect();
    let files = prost_types::FileDescriptorSet::decode(skillway_proto::DESCRIPTORS).unwrap().file;
    let services = files.iter().flat_map(|file| &file.service);
    let mut declared: Vec<_> = services
        .flat_map(|service| service.method.iter().map(|method| (service.name().to_owned(), method.name().to_owned())))
        .collect();
    declared.sort();
    assert_eq!(declared, allowed.keys().cloned().collect::<Vec<_>>(), "every RPC must be listed in ALLOWED");

    let mesh = Secured::start(1, &[], &[]).await;
    let worker = mesh.serve([]).await;
    let mut tokens = Vec::new();
    for role in skillway_transport::auth::Role::ALL.map(|role| role.to_string()) {
        tokens.push((
            mesh.token(&format!("only-{role}"), &["--role", &role, "--skills", "*", "--scope", "*"]).await,
            role,
        ));
    }
    for ((service, method), roles) in allowed {
        let url = match service.as_str() {
            "Router" | "Admin" | "Mcp" => &mesh.cluster.routers[0].grpc,
            "Worker" => worker.url(),
            _ => &mesh.cluster.registries[0].grpc,
        };
        let path = format!("/skillway.v1.{service}/{method}");
        for token in [None, Some("sw_wrong"), Some("a.b.c")] {
            assert_eq!(code_of(url, &path, token).await, Code::Unauthenticated, "{path} with {token:?}");
        }
        for (token, role) in &tokens {
            let code = code_of(url, &path, Some(token)).await;
            match (service.as_str(), roles.contains(&role.as_str())) {
                ("Worker", _) => assert_eq!(code, Code::Unauthenticated, "{path} as {role}"),
                (_, false) => assert_eq!(code, Code::PermissionDenied, "{path} as {role}"),
                (_, true) => assert!(
                    ![Code::Unauthenticated, Code::PermissionDenied, Code::Unimplemented].contains(&code),
                    "{path} as {role}: {code}"
                ),
            }
        }
    }
}

#[tokio::test]
async fn one_team_can_neither_take_over_nor_shadow_anothers_skill() {
    let mesh = Secured::start(1, &[], &[]).await;
    let token = mesh.token("shipping", &["--role", "worker", "--skills", "shipping.*"]).await;
    for contract in [
        json!({"name": "billing.refund", "version": "9.0.0"}),
        json!({"name": "shipping.refund", "prefer_over": ["billing.refund"]}),
    ] {
        let Err(WorkerError::Refused(error)) = mesh.serve_as(&token, [Probe::new(contract).echo()]).await else {
            panic!("accepted")
        };
        assert!(error.is(Reason::PermissionDenied) && error.message.contains("billing.refund"), "{error}");
    }
    mesh.serve_as(&token, [Probe::new(json!({"name": "shipping.track"})).echo()]).await.unwrap();
}

#[tokio::test]
async fn a_revoked_or_expired_token_stops_working_on_an_open_stream_and_a_broken_file_changes_nothing() {
    let mesh = Secured::start(1, &[], &[]).await;
    let _worker = mesh.serve([Probe::new(json!({"name": "echo", "side_effects": []})).echo()]).await;
    let stops_working = async |client: &skillway_sdk::Client| {
        call(client, "echo", json!({})).await.unwrap();
        let error = eventually("the token is refused", async || call(client, "echo", json!({})).await.err()).await;
        assert!(error.is(Reason::Unauthenticated), "{error}");
    };
    stops_working(&mesh.client(0, &mesh.token("brief", &["--skills", "*", "--expires", "6s"]).await)).await;

    let (old, new) = (mesh.caller("agent", "a").await, mesh.client(0, &mesh.token("agent", &[]).await));
    call(&old, "echo", json!({})).await.unwrap();
    mesh.token_command(&["revoke", "agent", "--keep-newest"]).await;
    eventually("the old token is refused", async || call(&old, "echo", json!({})).await.err()).await;

    std::fs::write(mesh.credentials(), "format = ").unwrap();
    eventually("the router logs the mistake", async || {
        mesh.cluster.routers[0].process.stderr().contains("last good").then_some(())
    })
    .await;
    call(&new, "echo", json!({})).await.unwrap();
}

#[tokio::test]
async fn a_handler_learns_who_calls_and_gets_only_the_credentials_that_it_lists() {
    let mesh = Secured::start(1, &["--log", "debug"], &["--log", "debug"]).await;
    let preconditions = json!([{"name": "known_user", "expression": "context.user != ''"}]);
    let probe = Probe::new(
        json!({"name": "pay", "side_effects": ["write:ledger"], "credentials": ["bank"], "preconditions": preconditions}),
    );
    let _worker = mesh.serve([probe.answering(|_, _| Ok("{}".into()))]).await;
    let token = mesh.token("agent", &["--skills", "*"]).await;
    let client = mesh.client(0, &token);
    assert!(refused(call(&client, "pay", json!({})).await, Reason::PreconditionFailed).message.contains("known_user"));

    let payment = Call::json("pay", r#"{"to": "private-argument"}"#).user("ann").conversation("c1").key("k1");
    let answer =
        client.invoke(payment.credential("bank", "bank-secret").credential("mail", "mail-secret")).await.unwrap();
    let context = probe.run(1).await.1;
    assert_eq!(
        [&context.principal, &context.user, &context.conversation, &context.idempotency_key, &context.run_id],
        ["agent", "ann", "c1", "k1", &answer.run_id]
    );
    assert!(!context.user_verified && context.timeout_ms > 0 && context.traceparent.len() == 55);
    assert_eq!(Vec::from_iter(context.credentials.clone()), [("bank".to_owned(), "bank-secret".to_owned())]);
    assert!(!format!("{:?}", *context).contains(&token));

    let stored = mesh.cluster.etcd.control(&["get", "--prefix", "/"]).await
        + &std::fs::read_to_string(mesh.credentials()).unwrap();
    let seen = stored + &mesh.cluster.routers[0].process.stderr() + &mesh.cluster.registries[0].process.stderr();
    for secret in [&token, "bank-secret", "mail-secret", "private-argument"] {
        assert!(!seen.contains(secret), "{secret} is stored or logged");
    }
}

#[tokio::test]
async fn each_caller_has_its_own_bucket_and_its_own_cached_results() {
    let mesh = Secured::start(1, &[], &[]).await;
    let limited =
        Probe::new(json!({"name": "limited", "side_effects": [], "rate_limit": {"rate": "5/h", "per_caller": "3/h"}}));
    let private = Probe::new(json!({"name": "private", "side_effects": [], "cache": {"class": "user", "ttl": "1h"}}));
    let _worker = mesh.serve([limited.echo(), private.counter()]).await;
    for (name, admitted, own_result) in [("first", 3, 1), ("second", 2, 2)] {
        let client = mesh.caller(name, "none").await;
        let outcomes = futures_util::future::join_all((0..10).map(|_| call(&client, "limited", json!({})))).await;
        assert_eq!(outcomes.iter().flatten().count(), admitted);
        for _ in 0..2 {
            assert_eq!(call(&client, "private", json!({})).await.unwrap(), own_result);
        }
    }
}
