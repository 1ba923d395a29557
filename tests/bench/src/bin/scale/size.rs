//! What a mesh of one size costs.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use skillway_bench::{
    client, status,
    table::{Column, milliseconds},
};
use skillway_sdk::{Call, Client, Reason, RunningWorker};
use tokio::time::sleep;

use crate::rig::{Rig, megabytes, numbered, skill};

const REPLICAS: usize = 2;
const CHANGES: usize = 200;

/// Two rounds of heartbeats.
const IDLE_TIME: Duration = Duration::from_secs(4);

pub async fn measure(skills: usize, workers: usize, model: &str) -> anyhow::Result<Column> {
    let mut rig = Rig::start().await;
    let each = skills * REPLICAS / workers;
    let started = Instant::now();
    let starting =
        (0..workers).map(|worker| rig.worker((0..each).map(move |at| numbered(worker / REPLICAS * each + at))));
    let _workers: Vec<RunningWorker> = stream::iter(starting).buffer_unordered(32).try_collect().await?;
    let registering = started.elapsed();

    let started = Instant::now();
    rig.registry.process.restart();
    rig.registry.process.ready().await;
    let (registry_start, started) = (started.elapsed(), Instant::now());
    let router = rig.router(model).await;
    let (router_start, caller) = (started.elapsed(), client(&router.url));
    ensure!(status(&caller).await?.skills == skills as u64, "the router is ready without all skills");
    let unused_megabytes = megabytes(&router.process);
    let call = async |number| caller.invoke(Call::json(&numbered(number).contract().name, "{}")).await.map(drop);
    stream::iter(0..skills).map(call).buffer_unordered(16).try_collect::<()>().await?;
    // With a model, this waits for the catalogue's vectors.
    caller.select("look up a record").await?;

    let etcd_seconds = || rig.etcd.members.iter().map(|member| member.process.cpu_seconds()).sum::<f64>();
    let cpu = || [router.process.cpu_seconds(), rig.registry.process.cpu_seconds(), etcd_seconds()];
    let cpu_since = |before: [f64; 3]| std::array::from_fn::<_, 3, _>(|part| cpu()[part] - before[part]);
    let before = cpu();
    sleep(IDLE_TIME).await;
    let idle = cpu_since(before).map(|seconds| seconds / IDLE_TIME.as_secs_f64());

    let witness = Witness::start(&rig, &caller).await?;
    let (before, started) = (cpu(), Instant::now());
    let (mut delays, mut added) = (Vec::new(), Vec::new());
    for number in skills..skills + CHANGES {
        let (new, begun) = (numbered(number), Instant::now());
        let name = new.contract().name.clone();
        added.push(rig.worker([new]).await?);
        first_call(&caller, &name).await?;
        delays.push(begun.elapsed());
    }
    let (spent, seconds) = (cpu_since(before), started.elapsed().as_secs_f64());
    let change = [0, 1].map(|part| format!("{:.2}", (spent[part] - idle[part] * seconds) * 1e3 / CHANGES as f64));
    witness.is_untouched(&caller).await?;

    Ok(vec![
        ("skills x workers", format!("{skills} x {workers}")),
        ("all workers register, s", format!("{:.1}", registering.as_secs_f64())),
        ("registry starts, ms", registry_start.as_millis().to_string()),
        ("router starts, ms", router_start.as_millis().to_string()),
        (
            "router MB: at the start / every skill called",
            format!("{unused_megabytes} / {}", megabytes(&router.process)),
        ),
        ("registry MB", megabytes(&rig.registry.process).to_string()),
        ("etcd member MB", megabytes(&rig.etcd.members[0].process).to_string()),
        (
            "idle, % of a core: router / registry / all etcd",
            idle.map(|part| format!("{:.1}", part * 100.0)).join(" / "),
        ),
        ("one change and its first call, CPU ms: router / registry", change.join(" / ")),
        ("worker's start to its first call, ms: median / worst", milliseconds(&delays, &[0.5, 1.0])),
    ])
}

pub async fn first_call(caller: &Client, name: &str) -> anyhow::Result<()> {
    let started = Instant::now();
    while let Err(error) = caller.invoke(Call::json(name, "{}")).await {
        // A contract reaches the router just before its worker does.
        let too_early = error.is(Reason::UnknownSkill) || error.is(Reason::NoWorker);
        ensure!(too_early && started.elapsed().as_secs() < 10, "{error}");
        sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}

/// A spent limit and a cached result, which changes of the catalogue must leave alone.
struct Witness {
    _worker: RunningWorker,
}

impl Witness {
    async fn start(rig: &Rig, caller: &Client) -> anyhow::Result<Self> {
        let limited = skill(json!({"name": "limited", "side_effects": [], "rate_limit": {"rate": "1/h"}}));
        let cached = skill(json!({"name": "cached", "side_effects": [], "cache": {"class": "pure"}}));
        let _worker = rig.worker([limited, cached]).await?;
        first_call(caller, "limited").await?;
        first_call(caller, "cached").await?;
        Ok(Self { _worker })
    }

    async fn is_untouched(&self, caller: &Client) -> anyhow::Result<()> {
        let limited = caller.invoke(Call::json("limited", "{}")).await;
        ensure!(limited.is_err_and(|error| error.is(Reason::RateLimited)), "a change reset a limit");
        ensure!(caller.invoke(Call::json("cached", "{}")).await?.cached, "a change emptied the cache");
        Ok(())
    }
}
