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
    // The LLM has no second answer, and none is needed.
    assert_eq!(
        dev.cli(&["ask", "refund payment 5", "--approval", id]).await.ok().json()["output"],
        json!({"payment": 5})
    );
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

#[tokio::test]
async fn a_keyed_ask_runs_once_even_if_the_llm_would_answer_otherwise() {
    let replies = [fills(r#"{"payment": 5}"#), fills(r#"{"payment": 6}"#)];
    let Shop { dev, refund, llm: _llm, _worker } = shop_with("write:payments", replies).await;
    for _ in 0..2 {
        let answer = dev.cli(&["ask", "refund payment 5 of 6", "--key", "k"]).await.ok().json();
        assert_eq!((&answer["output"], refund.runs()), (&json!({"payment": 5}), 1));
    }
}

#[tokio::test]
async fn a_request_for_several_things_becomes_a_plan_that_is_mended_once_and_never_guessed() {
    let plan = |order_id: &str, field: &str| {
        let find = json!({"id": "find", "skill": "find_payment", "arguments": {"order_id": order_id}});
        says(json!({"steps": [find, {"id": "back", "skill": "refund", "arguments": {"payment": {"$from": field}}}]}))
    };
    let replies = [plan("A-1", "find/nothing"), plan("A-1", "find/payment"), plan("B-2", "find/payment"), says("no")];
    let Shop { dev, refund, llm, _worker } = shop_with("write:payments", replies).await;
    let result = json!({"type": "object", "required": ["payment"], "properties": {"payment": {"type": "integer"}}, "additionalProperties": false});
    let find = Probe::new(json!({
        "name": "find_payment", "description": "Finds the receipt of a purchase.", "side_effects": [],
        "input_schema": shop()[0]["input_schema"], "output_schema": result,
    }));
    let _finder = dev.serve([find.answering(|_, _| Ok(r#"{"payment": 42}"#.into()))]).await;
    let ask = async || dev.cli(&["ask", "find the receipt of purchase A-1, then refund the payment"]).await.ok().json();

    let answer = ask().await;
    assert_eq!((&answer["outcome"], &answer["report"]["status"]), (&json!("plan_ran"), &json!("success")), "{answer}");
    assert_eq!(refund.run(1).await.0, r#"{"payment":42}"#);
    assert!(llm.received()[1].prompt().contains("rejected"));

    let guessed = ask().await;
    assert_eq!((&guessed["outcome"], &guessed["needs"][0]["name"]), (&json!("question"), &json!("order_id")));
    assert!(ask().await["notice"].as_str().unwrap().contains("no plan"));
    assert_eq!((find.runs(), refund.runs()), (1, 1));
}
