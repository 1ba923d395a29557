use serde_json::{Value, json};
use skillway_sdk::{
    Reason, Verdict,
    v1::{GetHealthRequest, ListFeedbackRequest},
};

use super::{dev, dev_with, file, lines, shop};
use crate::harness::{eventually, refused};

const JARGON: &str = "give me the goat report for my sofa";

pub fn verdict(text: &str, skill: &str) -> Verdict {
    Verdict { text: text.into(), skill: skill.into(), ..Default::default() }
}

#[tokio::test]
async fn feedback_is_in_effect_when_the_command_returns_and_outlives_a_restart() {
    let mut dev = dev(&shop()).await;
    let mars = "what is the weather on Mars?";
    let pick = async |dev: &crate::harness::Dev, text: &str| dev.cli(&["select", text]).await.json()["pick"].clone();
    assert_eq!((pick(&dev, JARGON).await, pick(&dev, mars).await), (Value::Null, json!("weather")));

    let verdicts = [
        json!({"query": "I need the goat report on my lamp", "expect": ["order_status"]}),
        json!({"query": "goat report for the table, please", "expect": ["order_status"], "completed": true}),
        json!({"query": JARGON, "expect": ["weather"], "completed": false}),
        json!({"query": mars, "expect": []}),
    ];
    let saved_on_windows = format!("\u{feff}{}\r\n", lines(&verdicts).replace('\n', "\r\n"));
    let loaded = dev.cli(&["feedback", &file(&dev, "picks.jsonl", saved_on_windows)]).await.ok().json();
    assert_eq!(loaded, json!({"stored": 4, "in_effect": true}));
    assert_eq!((pick(&dev, JARGON).await, pick(&dev, mars).await), (json!("order_status"), Value::Null));

    dev.restart().await;
    assert_eq!(pick(&dev, JARGON).await, "order_status");
    let listed = dev.cli(&["feedback", "--list", "--skill", "weather"]).await.ok().json();
    assert_eq!(
        (&listed[0]["query"], &listed[0]["completed"], &listed[1]),
        (&json!(JARGON), &json!(false), &Value::Null)
    );
    assert_eq!(dev.cli(&["feedback", "--remove"]).await.json()["error"]["reason"], "INVALID_REQUEST");
    assert_eq!(dev.cli(&["feedback", "--remove", listed[0]["id"].as_str().unwrap()]).await.json()["removed"], 1);
    assert_eq!(dev.cli(&["feedback", "--remove", "--skill", "order_status"]).await.json()["removed"], 2);
    assert_eq!(pick(&dev, JARGON).await, Value::Null);
}

#[tokio::test]
async fn a_file_with_a_mistake_names_its_line_and_stores_nothing() {
    let dev = dev_with(&shop(), &[], |_| {}).await;
    let mistakes = [
        (r#"{"query": "x", "expect": ["wether"]}"#, r#"the nearest is "weather""#),
        (r#"{"query": "x", "expect": ["weather", "order_status"]}"#, "names 2 skills"),
        (r#"{"query": "x"}"#, "missing field `expect`"),
        ("x,weather", "not a JSON object"),
    ];
    for (line, message) in mistakes {
        let ran = dev
            .cli(&[
                "feedback",
                &file(&dev, "picks.jsonl", format!("{{\"query\": \"rain\", \"expect\": [\"weather\"]}}\n{line}")),
            ])
            .await;
        assert!(ran.code == 1 && ran.stderr.contains("picks.jsonl:2: ") && ran.stderr.contains(message), "{ran:?}");
    }
    assert_eq!(dev.cli(&["feedback", "--list"]).await.json(), json!([]));
}

#[tokio::test]
async fn a_skill_keeps_its_newest_128_examples_and_a_correction_replaces_the_first_verdict() {
    let dev = dev_with(&shop(), &[], |_| {}).await;
    let client = dev.client();
    let batch =
        |age: &str, count: usize| (0..count).map(|n| verdict(&format!("{age} {n}"), "weather")).collect::<Vec<_>>();
    client.feedback(&batch("old", 300)).await.unwrap();
    client.feedback(&batch("new", 100)).await.unwrap();
    client.feedback(&[verdict("new 0", "order_status")]).await.unwrap();
    let stored = client.list_feedback(ListFeedbackRequest::default()).await.unwrap();
    let count =
        |skill: &str, age: &str| stored.iter().filter(|one| one.skill == skill && one.text.starts_with(age)).count();
    assert_eq!([count("weather", "old"), count("weather", "new"), count("order_status", "new")], [28, 99, 1]);
    refused(client.feedback(&[verdict(&"x".repeat(5000), "weather")]).await, Reason::TooLarge);
    refused(client.feedback(&[verdict("x", "")]).await, Reason::InvalidRequest);
}

#[tokio::test]
async fn a_correction_counts_once_against_the_skill_that_was_picked() {
    let dev = dev_with(&shop(), &[], |_| {}).await;
    let picked = |text: &str, skill: &str| Verdict { picked: "weather".into(), ..verdict(text, skill) };
    let client = dev.client();
    for _ in 0..2 {
        client.feedback(&[picked("right", "weather"), picked("wrong", "order_status")]).await.unwrap();
    }
    let corrected = async || {
        let request = GetHealthRequest::default();
        let health = client.admin(request, |mut admin, request| async move { admin.get_health(request).await }).await;
        let weather = health.ok()?.versions.into_iter().find(|version| version.skill == "weather")?;
        Some(weather.counts?.corrected_picks).filter(|count| *count > 0)
    };
    assert_eq!(eventually("the correction is counted", corrected).await, 1);
}
