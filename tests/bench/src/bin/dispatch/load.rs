//! Closed-loop load: each caller makes its next call when the last is answered, and checks the answer.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::try_join_all;
use skillway_bench::table::quantile;

use crate::{
    caller::{Caller, PLAN_STEPS, Protocol},
    payload::Payload,
    rig::{Middle, Rig},
};

/// Connections, and the calls in flight on each.
#[derive(Clone, Copy)]
pub struct Shape(pub usize, pub usize);

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub middle: &'a Middle,
    pub protocol: Protocol,
    pub skill: &'static str,
    pub shape: Shape,
    pub payload: &'a Payload,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub calls_per_second: f64,
    /// Of the middle process.
    pub cpu_us_per_call: f64,
    pub median_us: f64,
}

impl Job<'_> {
    pub async fn measure(self, rig: &Rig, window: Duration) -> anyhow::Result<Sample> {
        let mut callers = Vec::new();
        for _ in 0..self.shape.0 {
            callers.extend(vec![Caller::connect(rig, self.middle, self.protocol).await?; self.shape.1]);
        }
        self.run(&callers, window / 10).await?;
        let (runs_before, cpu_before) = (rig.worker_runs().await?, self.middle.process.cpu_seconds());
        let started = Instant::now();
        let latencies = self.run(&callers, window).await?;
        let (elapsed, cpu) = (started.elapsed(), self.middle.process.cpu_seconds() - cpu_before);
        let (calls, runs) = (latencies.len() as u64, rig.worker_runs().await? - runs_before);
        let runs_a_call = if self.protocol == Protocol::Plan { PLAN_STEPS } else { u64::from(!self.is_cached()) };
        let name = &self.middle.name;
        ensure!(runs == calls * runs_a_call, "{calls} calls were answered through {name}, but the worker ran {runs}");
        Ok(Sample {
            calls_per_second: calls as f64 / elapsed.as_secs_f64(),
            cpu_us_per_call: cpu * 1e6 / calls as f64,
            median_us: quantile(latencies.iter().map(|latency| latency.as_secs_f64() * 1e6), 0.5),
        })
    }

    fn is_cached(self) -> bool {
        self.skill == "cached"
    }

    /// Every call's latency.
    async fn run(self, callers: &[Caller], window: Duration) -> anyhow::Result<Vec<Duration>> {
        let (started, skill, is_cached) = (Instant::now(), self.skill, self.is_cached());
        let tasks = callers.iter().cloned().zip(1..).map(|(mut caller, number): (_, u64)| {
            let payload = self.payload.clone();
            tokio::spawn(async move {
                let (mut latencies, mut answered) = (Vec::new(), started);
                while latencies.is_empty() || answered - started < window {
                    // No two calls are alike, so a reply that went to the wrong caller would show.
                    let arguments =
                        payload.with_id(number * 1_000_000 + if is_cached { 0 } else { latencies.len() as u64 });
                    let (own, sent) = (arguments.clone(), Instant::now());
                    let reply = caller.call(skill, own).await?;
                    answered = Instant::now();
                    latencies.push(answered - sent);
                    ensure!(caller.echoes(&reply, &arguments), "a reply differs from its call: {reply:.300}");
                }
                Ok(latencies)
            })
        });
        Ok(try_join_all(tasks).await?.into_iter().collect::<anyhow::Result<Vec<_>>>()?.concat())
    }
}
