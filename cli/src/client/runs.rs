//! `health`, `review` and `run`.

use clap::Args;
use serde_json::{Value, json};
use skillway_proto::v1::{GetHealthRequest, GetReviewRequest, GetRunRequest, HealthCounts, RunGroup, VersionHealth};

use super::Connection;
use crate::output::{Output, one_line, table, time};

#[derive(Args)]
pub struct Health {
    /// Only this skill
    name: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Run {
    /// From a result or an error
    run_id: String,
    #[command(flatten)]
    connection: Connection,
}

fn rates(counts: &HealthCounts) -> [(&'static str, Option<f64>); 5] {
    [
        ("availability", counts.availability()),
        ("compliance", counts.compliance()),
        ("assertion_pass_rate", counts.assertion_pass_rate()),
        ("side_effect_accuracy", counts.side_effect_accuracy()),
        ("cache_hit_rate", counts.cache_hit_rate()),
    ]
}

fn health_json(version: &VersionHealth) -> Value {
    let counts = version.counts.clone().unwrap_or_default();
    let milliseconds = |quantile| counts.latency_at(quantile).map(|latency| latency.as_secs_f64() * 1e3);
    let mut fields = json!({
        "skill": version.skill, "version": version.version, "degraded": version.degraded, "workers": version.workers,
        "calls": counts.calls(), "p50_ms": milliseconds(0.5), "p99_ms": milliseconds(0.99), "counts": counts
    });
    rates(&counts).into_iter().for_each(|(name, rate)| fields[name] = json!(rate));
    fields
}

fn health_row(version: &VersionHealth) -> [String; 12] {
    let counts = version.counts.clone().unwrap_or_default();
    // Rounded down, so that 100% means all.
    let [available, compliant, asserted, effects, cached] = rates(&counts)
        .map(|(_, rate)| rate.map_or("-".to_owned(), |rate| format!("{}%", (rate * 1e4).floor() / 100.0)));
    let [median, tail] = [0.5, 0.99]
        .map(|quantile| counts.latency_at(quantile).map_or("-".to_owned(), |latency| format!("{latency:.1?}")));
    let (state, workers, calls) = (
        if version.degraded { "degraded" } else { "ok" }.to_owned(),
        version.workers.to_string(),
        counts.calls().to_string(),
    );
    [
        version.skill.clone(),
        version.version.clone(),
        state,
        workers,
        calls,
        available,
        compliant,
        asserted,
        effects,
        cached,
        median,
        tail,
    ]
}

impl Health {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let (client, mut versions) = (self.connection.client()?, Vec::new());
        let mut request = GetHealthRequest { skill: self.name.unwrap_or_default(), page_token: String::new() };
        loop {
            let page = client
                .admin(request.clone(), |mut admin, request| async move { admin.get_health(request).await })
                .await?;
            versions.extend(page.versions);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        let heading = [
            "SKILL",
            "VERSION",
            "STATE",
            "WORKERS",
            "CALLS",
            "AVAILABLE",
            "COMPLIANT",
            "ASSERTIONS",
            "EFFECTS",
            "CACHED",
            "P50",
            "P99",
        ];
        output.result(&versions.iter().map(health_json).collect::<Value>(), || match versions.is_empty() {
            true => "No calls in the health window.".to_owned(),
            false => table(heading, versions.iter().map(health_row)),
        });
        Ok(())
    }
}

pub async fn review(connection: &Connection, output: Output) -> anyhow::Result<()> {
    let review = connection
        .client()?
        .admin(GetReviewRequest {}, |mut admin, request| async move { admin.get_review(request).await })
        .await?;
    let row = |group: &RunGroup| {
        let skill = one_line(&format!("{} {}", group.skill, group.version), 160);
        [group.count.to_string(), skill, group.reason.clone(), one_line(&group.caller, 80), group.run_id.clone()]
    };
    let section = |(title, groups): (&str, &Vec<RunGroup>)| match groups.is_empty() {
        true => format!("{title}: none"),
        false => {
            format!("{title}\n{}", table(["CALLS", "SKILL", "REASON", "CALLER", "LATEST RUN"], groups.iter().map(row)))
        }
    };
    let sections = [
        ("Failures", &review.failures),
        ("Error reasons", &review.reasons),
        ("Refused calls", &review.refusals),
        ("Repeated calls", &review.repeats),
    ];
    output.result(&review, || sections.map(section).join("\n\n"));
    Ok(())
}

impl Run {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let (client, request) = (self.connection.client()?, GetRunRequest { run_id: self.run_id });
        let run = client.admin(request, |mut admin, request| async move { admin.get_run(request).await }).await?;
        let record = run.record.unwrap_or_default();
        let mut fields = json!(record);
        (fields["started_at"], fields["deployed_at"]) =
            (time(record.started_at_us / 1000).into(), time(run.deployed_at_ms).into());
        fields["complete"] = run.complete.into();
        output.result(&fields, || {
            let is_set = |(name, value): &(&String, &Value)| {
                ![json!(""), json!(0), json!(false), json!([])].contains(value)
                    && *name != "started_at_us"
                    && *name != "complete"
            };
            let line = |(name, value): (&String, &Value)| {
                format!("{name:16}{}", one_line(value.as_str().unwrap_or(&value.to_string()), 20_000))
            };
            let lines: Vec<String> = fields.as_object().into_iter().flatten().filter(is_set).map(line).collect();
            lines.join("\n") + if run.complete { "" } else { "\nThe record is gone; this is what the run id tells." }
        });
        Ok(())
    }
}
