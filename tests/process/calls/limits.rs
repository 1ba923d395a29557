//! Each call here is made on a connection of its own, and connections are dealt out to the router's two runtimes in turn.

use futures_util::future::join_all;
use serde_json::json;
use skillway_sdk::Reason;

use crate::harness::{Dev, Probe, call, eventually, refused, unary};

#[tokio::test]
async fn a_rate_limit_holds_across_runtimes_and_catalogue_changes() {
    let dev = Dev::start(&[]).await;
    let contract = json!({"name": "limited", "side_effects": [], "rate_limit": {"rate": "1/h", "burst": 10}});
    let probe = Probe::new(contract.clone());
    let _worker = dev.serve([probe.echo()]).await;
    let outcomes = join_all((0..40).map(|_| unary::invoke(&dev.grpc, unary::request("limited", "{}")))).await;
    assert_eq!((outcomes.iter().flatten().count(), probe.runs()), (10, 10));

    let mut reworded = contract;
    reworded["description"] = json!("new words");
    let _other = dev.serve([Probe::new(reworded).echo()]).await;
    let error = refused(unary::invoke(&dev.grpc, unary::request("limited", "{}")).await, Reason::RateLimited);
    assert!(error.never_ran() && error.retry_after_ms > 3_000_000 && error.message.contains("1/h"), "{error:?}");
}

#[tokio::test]
async fn a_refused_call_succeeds_once_the_bucket_has_refilled() {
    let dev = Dev::start(&[]).await;
    let _worker = dev
        .serve([Probe::new(json!({"name": "limited", "side_effects": [], "rate_limit": {"rate": "2/s"}})).echo()])
        .await;
    let client = dev.client();
    eventually("the bucket is empty", async || call(&client, "limited", json!({})).await.err()).await;
    eventually("it refills", async || call(&client, "limited", json!({})).await.ok()).await;
}

#[tokio::test]
async fn max_concurrency_holds_across_runtimes() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "narrow", "side_effects": [], "max_concurrency": 3}));
    let _worker = dev.serve([probe.echo()]).await;
    probe.hold();
    let invoke = || unary::invoke(&dev.grpc, unary::request("narrow", "{}"));
    let overflow = async {
        probe.run(3).await;
        for outcome in join_all((0..4).map(|_| invoke())).await {
            assert!(refused(outcome, Reason::Overloaded).message.contains("max_concurrency"));
        }
        probe.release();
    };
    assert!(tokio::join!(join_all((0..3).map(|_| invoke())), overflow).0.iter().all(Result::is_ok));
    invoke().await.unwrap();
    assert_eq!(probe.runs(), 4);
}

#[tokio::test]
async fn guarantee_11_bounded_overload_is_a_quick_refusal_and_the_router_recovers() {
    let dev = Dev::start(&["--max-calls", "50"]).await;
    let probe = Probe::new(json!({"name": "slow", "side_effects": []}));
    let (_worker, client) = (dev.serve([probe.echo()]).await, dev.client());
    probe.hold();
    let flood = async {
        probe.run(50).await;
        for outcome in join_all((0..500).map(|_| call(&client, "slow", json!({})))).await {
            let error = refused(outcome, Reason::Overloaded);
            assert!(error.never_ran() && error.retry_after_ms > 0 && error.message.contains("--max-calls"));
        }
        probe.release();
    };
    assert!(
        tokio::join!(join_all((0..50).map(|_| call(&client, "slow", json!({})))), flood).0.iter().all(Result::is_ok)
    );
    call(&client, "slow", json!({})).await.unwrap();
    assert_eq!(probe.runs(), 51);
    let error =
        refused(client.invoke(skillway_sdk::Call::json("slow", "{}").user("u".repeat(300))).await, Reason::TooLarge);
    assert!(error.message.contains("`user` holds 256 bytes"));
}
