use futures_util::StreamExt;
use serde_json::json;
use skillway_sdk::Reason;

use super::{obliging, scrape, total};
use crate::harness::*;

const RUNS: &str = "skillway_run_duration_seconds_count";

#[tokio::test]
async fn runs_are_counted_by_how_they_end_and_a_made_up_name_is_no_label() {
    let dev = Dev::start(&[]).await;
    let contract = json!({"version": "1.0.0", "cache": {"class": "pure"}, "cost": {"estimated_tokens": 40}});
    let (_worker, client) = (dev.serve([obliging("größe", contract)]).await, dev.client());
    for _ in 0..3 {
        call(&client, "größe", json!({})).await.unwrap();
    }
    refused(call(&client, "größe", json!({"fail": "no"})).await, Reason::SkillError);
    refused(call(&client, "made_up", json!({})).await, Reason::UnknownSkill);

    let (page, skill) = (scrape(&dev).await, ("skill", "größe"));
    assert_eq!(total(&page, RUNS, &[skill, ("version", "1.0.0"), ("status", "success")]), 3.0, "{page}");
    assert_eq!(total(&page, RUNS, &[skill, ("cached", "true")]), 2.0);
    assert_eq!(total(&page, "skillway_tokens_total", &[skill]), 80.0);
    for (skill, reason, refusal) in [("größe", "SKILL_ERROR", "false"), ("(unknown)", "UNKNOWN_SKILL", "true")] {
        let labels = [("skill", skill), ("reason", reason), ("refusal", refusal)];
        assert_eq!(total(&page, "skillway_run_errors_total", &labels), 1.0, "{page}");
    }
    assert!(!page.contains("made_up"));
    let mut lint = std::process::Command::new(tool("promtool"));
    lint.args(["check", "metrics"]);
    run(lint, page).await.ok();
}

#[tokio::test]
async fn a_handler_reports_the_metrics_that_its_contract_declares() {
    let dev = Dev::start(&[]).await;
    let declared = [("rows", "counter"), ("depth", "gauge"), ("size", "histogram")];
    let metrics = declared.map(|(name, kind)| json!({"name": name, "type": kind}));
    let _worker = dev.serve([obliging("report", json!({"observability": {"metrics": metrics}}))]).await;
    for value in [5, -1, 2] {
        let metrics = json!({"rows": value, "depth": value, "size": value, "stray": value});
        call(&dev.client(), "report", json!({"metrics": metrics})).await.unwrap();
    }
    let page = scrape(&dev).await;
    let own = |name, metric| total(&page, name, &[("skill", "report"), ("metric", metric)]);
    assert_eq!(
        [own("skillway_skill_counter_total", "rows"), own("skillway_skill_gauge", "depth")],
        [7.0, 2.0],
        "{page}"
    );
    assert_eq!(
        [own("skillway_skill_histogram_count", "size"), own("skillway_skill_histogram_sum", "size")],
        [3.0, 6.0]
    );
    assert!(!page.contains("stray"));
}

#[tokio::test]
async fn past_a_thousand_versions_runs_are_counted_together_and_every_skill_can_still_scale() {
    let (dev, names) = (Dev::start(&[]).await, (0..1010).map(|number| format!("skill_{number}")));
    let _worker = dev.serve(names.clone().map(|name| obliging(&name, json!({"cold_start": "5s"})))).await;
    let client = dev.client();
    let once = async |name: String| _ = call(&client, &name, json!({})).await.unwrap();
    futures_util::stream::iter(names).for_each_concurrent(16, once).await;

    let page = scrape(&dev).await;
    assert_eq!(total(&page, RUNS, &[("status", "success")]), 1010.0);
    assert_eq!(total(&page, RUNS, &[("skill", "(other)")]), 10.0);
    assert_eq!(page.matches("\nskillway_waiting_calls{skill=").count(), 1010);
}
