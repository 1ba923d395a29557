use std::time::Duration;

use serde_json::json;
use skillway_proto::v1::{RunStatus, router_client::RouterClient};
use skillway_sdk::{Call, MeshError, Reason};

use crate::harness::{Dev, Probe, call, refused, unary};

#[tokio::test]
async fn guarantee_8_one_deadline_covers_all_attempts_and_reaches_the_handler() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(
        json!({"name": "slow", "side_effects": [], "timeout": "1s", "retry": {"max_attempts": 10, "backoff": "1ms"}}),
    );
    let _worker = dev.serve([probe.echo()]).await;
    probe.hold();
    let error = refused(
        dev.client().invoke(Call::json("slow", "{}").timeout(Duration::from_millis(1990))).await,
        Reason::Timeout,
    );
    assert_eq!(error.status(), RunStatus::Timeout);
    let (first, second) = (probe.run(1).await.1, probe.run(2).await.1);
    assert!(second.timeout_ms < first.timeout_ms && first.run_id == second.run_id);
    tokio::join!(first.ended(), second.ended());
    assert_eq!(probe.runs(), 2);
}

#[tokio::test]
async fn guarantee_8_one_deadline_a_cancel_reaches_the_handler_from_either_front() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "slow", "side_effects": [], "timeout": "1h"}));
    let (_worker, client) = (dev.serve([probe.echo()]).await, dev.client());
    probe.hold();
    tokio::select! {
        _ = call(&client, "slow", json!({})) => panic!("the handler is held"),
        _ = probe.run(1) => {}
    }
    tokio::select! {
        _ = unary::invoke(&dev.grpc, unary::request("slow", "{}")) => panic!("the handler is held"),
        _ = probe.run(2) => {}
    }
    for number in [1, 2] {
        tokio::time::timeout(crate::harness::PATIENCE, probe.run(number).await.1.ended()).await.unwrap();
    }
}

#[tokio::test]
async fn a_grpc_deadline_is_passed_on_and_expires_as_a_timeout() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "slow", "side_effects": []}));
    let _worker = dev.serve([probe.echo()]).await;
    probe.hold();
    let mut request = tonic::Request::new(unary::request("slow", "{}"));
    request.set_timeout(Duration::from_secs(1));
    let status = RouterClient::new(unary::connect(&dev.grpc).await).invoke(request).await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::DeadlineExceeded);
    assert!(MeshError::from(status).is(Reason::Timeout));
    assert!(probe.run(1).await.1.timeout_ms <= 1001);
}

#[tokio::test]
async fn progress_and_the_trace_travel_between_caller_and_handler() {
    let dev = Dev::start(&[]).await;
    let probe = Probe::new(json!({"name": "steps", "side_effects": []}));
    let steps = probe.answering(|_, context| {
        context.progress(1.0, 2.0, "halfway");
        context.used_tokens(3, 4);
        Ok(json!(context.traceparent[3..35]).to_string())
    });
    let _worker = dev.serve([steps]).await;
    let (report, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let call = Call::json("steps", "{}").trace("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "");
    let answer = dev.client().invoke(call.on_progress(move |progress| report.send(progress).unwrap())).await.unwrap();
    assert_eq!(answer.output::<String>().unwrap(), "0af7651916cd43dd8448eb211c80319c");
    assert_eq!(answer.token_use.unwrap().output, 4);
    assert_eq!(reports.try_recv().unwrap().message, "halfway");
}
