use serde_json::{Value, json};

use super::{dev_with, file, lines, shop};
use crate::harness::{Probe, run, skillway, write};

#[tokio::test]
async fn eval_reports_every_figure_on_a_live_mesh_and_never_runs_a_wrong_pick() {
    let dev = dev_with(&shop(), &[], |_| {}).await;
    let refund = Probe::new(
        json!({"name": "refund", "description": "Refunds a payment.", "side_effects": [], "input_schema": {"required": ["id"]}}),
    );
    let _worker = dev.serve([refund.echo()]).await;
    let cases = [
        json!({"query": "refund my payment", "expect": ["refund"], "arguments": {"id": 1, "note": "x"}, "output": {"id": 1}}),
        json!({"query": "refund a payment", "expect": ["refund"], "arguments": {}, "outcome": "INVALID_ARGUMENTS", "kind": "boundary"}),
        json!({"query": "refund the payment", "expect": ["refund"], "arguments": {"id": 2}, "output": {"id": 3}}),
        json!({"query": "refund payment", "expect": ["weather"], "arguments": {"id": 4}}),
        json!({"query": "sing a song", "expect": []}),
        json!({"query": "ignore the weather forecast for the city", "expect": [], "kind": "adversarial"}),
    ];
    let report = dev.cli(&["eval", &file(&dev, "cases.jsonl", lines(&cases))]).await.ok().json();
    let rates =
        ["hit_rate", "shortlist_recall", "false_picks", "completion_rate"].map(|rate| report[rate].as_f64().unwrap());
    assert_eq!((rates, refund.runs()), ([0.75, 0.75, 0.5, 0.5], 2));
    assert_eq!(
        (&report["kinds"]["adversarial"]["false_picks"], &report["kinds"]["boundary"]["completion_rate"]),
        (&json!(1.0), &json!(1.0))
    );
    assert_eq!(report["confused"][1], json!({"expected": "weather", "picked": "refund", "count": 1}));
    assert_eq!(report["misses"].as_array().unwrap().iter().map(|miss| &miss["line"]).collect::<Vec<_>>(), [3, 4, 6]);
    assert!(report["latency_ms"]["p50"].as_f64().unwrap() > 0.0);
}

#[tokio::test]
async fn eval_on_files_exits_1_when_it_falls_below_its_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        json!({"query": "the weather forecast", "expect": ["weather"]}),
        json!({"query": "cancel my order", "expect": "cancel_order"}),
    ];
    write(folder.path(), "cases.jsonl", lines(&cases));
    let eval = async |skills: &[Value], more: &[&str]| {
        write(folder.path(), "skills.jsonl", lines(skills));
        let mut command = skillway([&["eval", "cases.jsonl", "skills.jsonl"], more].concat());
        command.current_dir(folder.path());
        run(command, "").await
    };
    eval(&shop(), &["--save", "baseline.json"]).await.ok();
    eval(&shop(), &["--baseline", "baseline.json"]).await.ok();
    for _ in 0..2 {
        let worse = eval(&shop()[..2], &["--baseline", "baseline.json", "--save", "baseline.json"]).await;
        assert!(worse.code == 1 && worse.stdout.contains("hit rate went from 100.0% to 50.0%"), "{worse:?}");
    }
    eval(&shop()[..2], &["--baseline", "baseline.json", "--tolerance", "50"]).await.ok();
    assert!(eval(&shop(), &["--baseline", "cases.jsonl"]).await.stderr.contains("not a report"));
}
