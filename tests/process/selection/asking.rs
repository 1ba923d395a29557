use serde_json::{Value, json};
use skillway_sdk::RunningWorker;

use super::{
    dev_with,
    scripted::{Reply, Scripted, says},
    shop,
};
use crate::harness::{Dev, Probe};

fn fills(arguments: &str) -> Reply {
    says(format!(r#"{{"arguments": {arguments}, "quotes": {{}}}}"#))
}

struct Shop {
    dev: Dev,
    llm: Scripted,
    refund: Probe,
    _worker: RunningWorker,
}

async fn shop_with(side_effect: &str, replies: impl IntoIterator<Item = Reply>) -> Shop {
    let properties = json!({
        "payment": {"type": "integer", "description": "The number on the receipt."},
        "code": {"type": "string", "pattern": "^[A-Z]+$"},
        "dry_run": {"type": "boolean"},
    });
    let refund = Probe::new(json!({
        "name": "refund", "description": "Refunds a payment.", "side_effects": [side_effect],
        "input_schema": {"type": "object", "required": ["payment"], "properties": properties},
    }));
    let llm = Scripted::replying(replies).await;
    let dev = dev_with(&shop(), &["--llm-url", &llm.url, "--llm-picks", "never"], |_| {}).await;
    Shop { _worker: dev.serve([refund.echo()]).await, dev, llm, refund }
}

#[tokio::test]
async fn ask_fills_in_exact_numbers_mends_once_and_calls_once() {
    let replies = [
        fills(r#"{"payment": 9007199254740993, "code": "late"}"#),
        fills(r#"{"payment": 9007199254740993, "code": "LATE"}"#),
    ];
    let Shop { dev, llm, refund, _worker } = shop_with("write:payments", replies).await;
    let ran = dev.cli(&["ask", "refund payment 9007199254740993, code late", "--user", "u1"]).await.ok();
    let answer = ran.json();
    assert_eq!(
        (&answer["outcome"], &answer["status"], &answer["tokens"]["input"]),
        (&json!("called"), &json!("success"), &json!(200))
    );
    assert!(ran.stdout.contains(r#""output":{"payment":9007199254740993,"code":"LATE"}"#), "{ran:?}");
    assert_eq!((refund.runs(), &*refund.run(1).await.1.user), (1, "u1"));
    let mending = llm.received()[1].prompt();
    assert!(mending.contains("rejected") && mending.contains("^[A-Z]+$") && mending.contains("/code"), "{mending}");
}

#[tokio::test]
async fn a_value_that_nobody_gave_becomes_a_question_whose_answer_completes_the_call() {
    let replies = [fills(r#"{"payment": 12345}"#), fills(r#"{"payment": 77}"#)];
    let Shop { dev, refund, llm: _llm, _worker } = shop_with("write:payments", replies).await;
    let first = dev.cli(&["ask", "refund my payment", "--known", r#"{"code": "LATE", "other": 1}"#]).await.ok().json();
    assert_eq!(
        (&first["outcome"], &first["arguments"], refund.runs()),
        (&json!("question"), &json!({"code": "LATE"}), 0)
    );
    assert_eq!(first["question"], "What is payment (The number on the receipt)?");

    let (question, known) =
        (format!("assistant: {}", first["question"].as_str().unwrap()), first["arguments"].to_string());
    let second = dev
        .cli(&["ask", "77", "--turn", "user: refund my payment", "--turn", &question, "--known", &known])
        .await
        .ok()
        .json();
    assert_eq!(
        (&second["pick"], &second["output"]),
        (&json!("refund"), &json!({"code": "LATE", "payment": 77})),
        "{second}"
    );
}

#[tokio::test]
async fn nothing_is_called_on_arguments_that_stay_invalid_are_doubtful_or_never_came() {
    let invalid = r#"{"payment": 5, "code": "x9"}"#;
    let replies =
        [fills(invalid), fills(invalid), fills(r#"{"payment": 5, "dry_run": true}"#), Some((429, Vec::new()))];
    let Shop { dev, llm, refund, _worker } = shop_with("write:payments", replies).await;
    let ask = async || dev.cli(&["ask", "refund payment 5 x9"]).await.ok().json();
    for field in ["code", "dry_run"] {
        let answer = ask().await;
        assert_eq!((&answer["outcome"], &answer["needs"][0]["name"]), (&json!("question"), &json!(field)));
        assert_eq!(answer["arguments"], json!({"payment": 5}));
    }
    let answer = ask().await;
    assert!(answer["outcome"] == "picked" && answer["notice"].as_str().unwrap().contains("429"), "{answer}");
    assert_eq!((refund.runs(), llm.received().len()), (0, 4));
}

#[tokio::test]
async fn ask_takes_the_usual_path_and_so_needs_the_usual_approval() {
    let Shop { dev, refund, llm: _llm, _worker } = shop_with("send:money", [fills(r#"{"payment": 5}"#)]).await;
    let ran = dev.cli(&["ask", "refund payment 5"]).await;
    let answer = ran.json();
    assert_eq!((ran.code, &answer["error"]["reason"], refund.runs()), (1, &json!("NEEDS_APPROVAL"), 0));
    let id = answer["error"]["approval_id"].as_str().unwrap();
    dev.cli(&["approve", id]).await.ok();
    dev.cli(&["call", "refund", &answer["arguments"].to_string(), "--approval", id]).await.ok();
    assert_eq!(refund.runs(), 1);
}

#[tokio::test]
async fn without_an_llm_ask_returns_the_pick_and_what_it_needs() {
    let dev = dev_with(&shop(), &[], |_| {}).await;
    let answer = dev.cli(&["ask", "cancel order A-1"]).await.ok().json();
    assert_eq!(
        (&answer["outcome"], &answer["pick"], &answer["status"]),
        (&json!("picked"), &json!("cancel_order"), &Value::Null)
    );
    assert_eq!(
        (&answer["needs"][0]["name"], &answer["input_schema"]),
        (&json!("order_id"), &shop()[1]["input_schema"])
    );
    assert_eq!(dev.cli(&["ask", "sing a song"]).await.ok().json()["outcome"], "no_skill");
    assert_eq!(dev.cli(&["ask", "go", "--skill", "nope"]).await.json()["error"]["reason"], "UNKNOWN_SKILL");
}
