//! `skillway bench`: calls one skill many times, and reports how long the calls took.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use clap::{Args, value_parser};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use skillway_proto::{
    MeshError,
    v1::{Error, Fallback},
};
use skillway_transport::SetupError;

use super::{Connection, call::Invocation};
use crate::output::{Output, table};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    invocation: Invocation,
    /// How many calls to make
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    calls: u32,
    /// How many to have running at once
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u32).range(1..=4096))]
    concurrency: u32,
    /// Go ahead although the skill has side effects, which every call will have again
    #[arg(long)]
    repeat_side_effects: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Rates and times are of the calls that succeeded: a refusal is quick, and would flatter them.
#[derive(Default, Serialize)]
struct Report {
    calls: u32,
    succeeded: usize,
    cached: usize,
    calls_per_second: f64,
    latency_ms: Option<Percentiles>,
    failures: BTreeMap<String, Failures>,
}

#[derive(Serialize)]
struct Failures {
    count: usize,
    first_message: String,
}

#[derive(Serialize)]
struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
    max: f64,
}

impl Percentiles {
    fn of(mut times: Vec<Duration>) -> Option<Self> {
        times.sort_unstable();
        let at = |percent: usize| {
            let rank = (times.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(times[rank].as_micros() as f64 / 1000.0)
        };
        Some(Self { p50: at(50)?, p90: at(90)?, p99: at(99)?, max: at(100)? })
    }
}

impl Report {
    fn text(&self) -> String {
        let (calls, succeeded, cached) = (self.calls, self.succeeded, self.cached);
        let counts =
            format!("{succeeded} of {calls} calls succeeded ({cached} cached), {:.0} a second", self.calls_per_second);
        let times = self.latency_ms.as_ref().map(|Percentiles { p50, p90, p99, max }| {
            table(["P50", "P90", "P99", "MAX"], [[p50, p90, p99, max].map(|time| format!("{time:.2} ms"))])
        });
        let failures = self
            .failures
            .iter()
            .map(|(reason, failures)| format!("{} x {reason}: {}", failures.count, failures.first_message));
        std::iter::once(counts).chain(times).chain(failures).collect::<Vec<_>>().join("\n")
    }
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<bool> {
    let client = arguments.connection.client()?;
    // This also opens the connection, so that the first call is not charged for it.
    let level = client.get_skill(&arguments.invocation.name).await?.skill.map_or(3, |skill| skill.level);
    if level > 1 && !arguments.repeat_side_effects {
        let (name, calls) = (&arguments.invocation.name, arguments.calls);
        let refusal = format!("{name} has side effects; to have them {calls} times, add --repeat-side-effects");
        return Err(SetupError(refusal).into());
    }
    let call = arguments.invocation.call()?;
    let timed_call = async |_| {
        let sent = Instant::now();
        let answer = client.invoke_raw(call.clone()).await?;
        // A fallback's answer stands in for a failure, and says nothing of the skill's speed.
        let stood_in_for = answer.fallback.map(|Fallback { reason, .. }| Error {
            reason,
            message: "a fallback answered".to_owned(),
            ..Default::default()
        });
        match answer.error.or(stood_in_for) {
            Some(error) => Err(MeshError::from(error)),
            None => Ok((sent.elapsed(), answer.cached)),
        }
    };

    let (mut report, mut times) = (Report { calls: arguments.calls, ..Default::default() }, Vec::new());
    let started = Instant::now();
    let mut outcomes =
        stream::iter(0..arguments.calls).map(timed_call).buffer_unordered(arguments.concurrency as usize);
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok((time, cached)) => {
                times.push(time);
                report.cached += usize::from(cached);
            }
            Err(error) => {
                let first = || Failures { count: 0, first_message: error.message.clone() };
                report.failures.entry(error.reason.clone()).or_insert_with(first).count += 1;
            }
        }
    }
    report.succeeded = times.len();
    report.calls_per_second = (times.len() as f64 / started.elapsed().as_secs_f64()).round();
    report.latency_ms = Percentiles::of(times);
    output.result(&report, || report.text());
    Ok(report.failures.is_empty())
}

#[test]
fn a_percentile_is_the_time_that_so_many_calls_kept_within() {
    let of = |count| Percentiles::of((1..=count).rev().map(Duration::from_millis).collect());
    let ranks = |count| of(count).map(|times| [times.p50, times.p90, times.p99, times.max]);
    assert_eq!([ranks(200), ranks(1), ranks(0)], [Some([100.0, 180.0, 198.0, 200.0]), Some([1.0; 4]), None]);
}
