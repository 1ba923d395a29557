use serde_json::{Value, json};

use super::{dev, dev_with, shop};
use crate::harness::{Probe, eventually};

#[tokio::test]
async fn case_15_among_200_skills_none_is_picked_for_a_request_that_none_serves() {
    let things = "invoice customer ticket repository server meeting shipment employee contract database \
        dashboard payment product warehouse campaign document license device budget vendor";
    let actions = ["create", "delete", "list", "update", "archive", "export", "search", "share", "approve", "copy"];
    let skill = |action: &str, thing: &str| json!({"name": format!("{action}_{thing}"), "description": format!("Lets you {action} a {thing} record.")});
    let skills: Vec<Value> =
        things.split_whitespace().flat_map(|thing| actions.map(|action| skill(action, thing))).collect();
    assert_eq!(skills.len(), 200);

    let dev = dev(&skills).await;
    for text in ["how long should I boil an egg?", "who won the 1998 World Cup", "translate good night into Finnish"] {
        let answer = dev.cli(&["select", text]).await.ok().json();
        assert_eq!((&answer["pick"], &answer["notice"]), (&Value::Null, &Value::Null), "{answer}");
        assert_eq!(answer["candidates"].as_array().unwrap().len(), 10);
    }
    assert_eq!(dev.cli(&["select", "remove the support ticket from Tuesday"]).await.json()["pick"], "delete_ticket");
}

#[tokio::test]
async fn case_16_a_chinese_request_finds_a_chinese_description() {
    let more = [
        json!({"name": "skill_a", "description": "查询订单状态"}),
        json!({"name": "skill_b", "description": "查询明天的天气"}),
    ];
    let answer =
        dev(&[shop(), more.into()].concat()).await.cli(&["select", "帮我查一下上周订单的状态"]).await.ok().json();
    assert_eq!((&answer["pick"], &answer["candidates"][0]["name"]), (&json!("skill_a"), &json!("skill_a")));
}

#[tokio::test]
async fn every_line_of_standard_input_gets_its_answer_at_full_quality_from_the_start() {
    let too_long = json!("x".repeat(300_000));
    let input =
        format!("\u{feff}\"will it rain in Oslo?\"\r\n\r\nno quotes\n{too_long}\n\"\"\n\"how many feet is 3 m\"");
    let ran = dev(&shop()).await.cli_with_input(&["select", "-"], input).await;
    let answers: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let brief = |answer: &Value| answer["pick"].as_str().or(answer["error"]["reason"].as_str()).unwrap().to_owned();
    let expected = ["weather", "INVALID_REQUEST", "TOO_LARGE", "INVALID_REQUEST", "convert_units"];
    assert_eq!((answers.iter().map(brief).collect::<Vec<_>>(), ran.code), (expected.map(String::from).into(), 1));
    assert_eq!(answers[0]["model"], "all-MiniLM-L6-v2");
    assert!(answers[1]["error"]["message"].as_str().unwrap().starts_with("line 3 "));
}

#[tokio::test]
async fn selection_follows_workers_and_takes_tags_and_turns() {
    let dev = dev_with(&shop(), &["--model", "default", "--tag-rule", "money=[$€]"], |_| {}).await;
    let pick = async |arguments: &[&str]| dev.cli(&[&["select"], arguments].concat()).await.ok().json()["pick"].clone();
    assert_ne!(pick(&["refund me 5 €"]).await, "refund");

    let refund = Probe::new(
        json!({"name": "refund", "description": "Refunds a payment.", "requires_tags": ["money"], "tags": ["money"]}),
    );
    let worker = dev.serve([refund.echo()]).await;
    assert_eq!(pick(&["refund me 5 €"]).await, "refund");
    assert_ne!(pick(&["refund me"]).await, "refund");
    assert_eq!(pick(&["refund me", "--tag", "money"]).await, "refund");
    assert_eq!(
        pick(&["A-1042", "--turn", "user: where is my order?", "--turn", "assistant: Which one?"]).await,
        "order_status"
    );

    worker.stop().await.unwrap();
    eventually("the skill is gone", async || (pick(&["refund me 5 €"]).await != "refund").then_some(())).await;
}
