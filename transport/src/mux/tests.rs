use futures_util::StreamExt;
use skillway_proto::{
    Reason,
    v1::{InvokeRequest, InvokeResponse},
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::*;

const LIMIT: usize = 1 << 20;

struct Pair {
    caller: Caller<Invoke>,
    drain: CancellationToken,
    cut: CancellationToken,
    /// The names of the calls that began, and "dropped" when a call named "hang" is stopped.
    events: mpsc::UnboundedReceiver<String>,
}

/// A caller joined to a server that echoes arguments, doubled for the call named "double".
async fn pair() -> Pair {
    struct Notice(mpsc::UnboundedSender<String>);
    impl Drop for Notice {
        fn drop(&mut self) {
            let _ = self.0.send("dropped".into());
        }
    }
    let (drain, cut) = (CancellationToken::new(), CancellationToken::new());
    let (log, events) = mpsc::unbounded_channel();
    let handle = move |call: InvokeRequest, _| {
        let log = log.clone();
        async move {
            log.send(call.skill.clone()).unwrap();
            if call.skill == "hang" {
                let _notice = Notice(log);
                std::future::pending::<()>().await;
            }
            let output_json = call.arguments_json.repeat(if call.skill == "double" { 2 } else { 1 });
            Ok(InvokeResponse { output_json, ..Default::default() })
        }
    };
    let caller = Caller::open(LIMIT, |requests| async {
        let replies = serve::<Invoke, _>(requests.map(Ok), LIMIT, MeshError::new(Reason::TooLarge, ""), &drain, handle);
        Ok(tonic::Response::new(Box::pin(replies.take_until(cut.clone().cancelled_owned()))))
    });
    Pair { caller: caller.await.unwrap(), drain, cut, events }
}

impl Pair {
    fn call(&self, skill: &str, arguments: &str) -> Ticket<Invoke> {
        let call = InvokeRequest { skill: skill.into(), arguments_json: arguments.into(), ..Default::default() };
        self.caller.call(call, None).unwrap()
    }
}

#[tokio::test]
async fn a_small_call_overtakes_a_large_one_which_arrives_whole() {
    let mut pair = pair().await;
    let text = "a字".repeat(200_000);
    let (large, small) = tokio::join!(pair.call("large", &text), pair.call("small", "1"));
    assert_eq!(pair.events.recv().await.unwrap(), "small");
    assert_eq!(small.unwrap().unwrap().output_json, "1");
    assert!(large.unwrap().unwrap().output_json == text);
}

#[tokio::test]
async fn a_payload_past_the_limit_fails_alone() {
    let pair = pair().await;
    assert!(pair.call("echo", &"x".repeat(3 * LIMIT)).await.unwrap().unwrap_err().is(Reason::TooLarge));
    assert_eq!(pair.call("double", &"x".repeat(LIMIT)).await.unwrap_err(), Lost::TooLarge);
    assert_eq!(pair.call("echo", "1").await.unwrap().unwrap().output_json, "1");
}

#[tokio::test]
async fn dropping_a_ticket_stops_the_handler_and_an_unwritten_call_never_starts() {
    let mut pair = pair().await;
    drop(pair.call("never", ""));
    let ticket = pair.call("hang", "");
    assert_eq!(pair.events.recv().await.unwrap(), "hang");
    drop(ticket);
    assert_eq!(pair.events.recv().await.unwrap(), "dropped");
}

#[tokio::test]
async fn a_broken_stream_tells_written_calls_from_later_ones() {
    let mut pair = pair().await;
    let written = pair.call("hang", "");
    pair.events.recv().await;
    pair.cut.cancel();
    assert!(matches!(written.await, Err(Lost::Sent(_))));
    assert_eq!(pair.caller.call(InvokeRequest::default(), None).err(), Some(Lost::Unsent));
}

#[tokio::test]
async fn a_draining_stream_answers_the_calls_on_their_way_and_takes_no_more() {
    let pair = pair().await;
    pair.drain.cancel();
    assert!(pair.call("echo", "1").await.unwrap().is_ok());
    assert!(!pair.caller.takes_calls());
}
