//! Traces, metrics and logs, as a collector and a real Prometheus get them.

mod collector;
mod metrics;
mod otlp;
mod prometheus;

use serde_json::{Value, json};
use skillway_sdk::{Skill, SkillError};

use crate::harness::{Probe, Server};

/// A read-only skill that echoes its arguments, or fails with `fail` as its message, or reports `metrics`.
fn obliging(name: &str, mut contract: Value) -> Skill {
    (contract["name"], contract["side_effects"]) = (json!(name), json!([]));
    Probe::new(contract).answering(|text, context| {
        let arguments: Value = serde_json::from_str(text).unwrap();
        for (name, value) in arguments["metrics"].as_object().into_iter().flatten() {
            context.metric(name, value.as_f64().unwrap());
        }
        arguments["fail"].as_str().map_or(Ok(text.to_owned()), |message| Err(SkillError::new(message)))
    })
}

async fn scrape(router: &Server) -> String {
    reqwest::get(format!("{}/metrics", router.http)).await.unwrap().text().await.unwrap()
}

/// The sum of the series of `name` that have all of `labels`.
fn total(page: &str, name: &str, labels: &[(&str, &str)]) -> f64 {
    let series = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
    let wanted = series.filter(|line| labels.iter().all(|(key, value)| line.contains(&format!("{key}=\"{value}\""))));
    wanted.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
