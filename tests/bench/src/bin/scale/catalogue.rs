//! Every way to read or use a catalogue of one size.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::try_join_all;
use serde_json::json;
use skillway_bench::{
    client, printed, skillway, status,
    table::{Column, milliseconds},
};
use skillway_sdk::{Call, Reason};

use crate::{
    rig::{Rig, megabytes, numbered},
    size::first_call,
};

const SKILLS_A_WORKER: usize = 20_000;
const WINDOW: Duration = Duration::from_millis(300);

/// The median time, in milliseconds, of at least three tries, each of which gets its number.
async fn timed<T>(mut work: impl AsyncFnMut(usize) -> anyhow::Result<T>) -> anyhow::Result<String> {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || began.elapsed() < WINDOW {
        let started = Instant::now();
        work(times.len()).await?;
        times.push(started.elapsed());
    }
    Ok(milliseconds(&times, &[0.5]))
}

pub async fn measure(skills: usize, model: &str) -> anyhow::Result<Column> {
    let (rig, numbers) = (Rig::start().await, (0..skills).collect::<Vec<_>>());
    let offers: Vec<Vec<_>> =
        numbers.chunks(SKILLS_A_WORKER).map(|own| own.iter().copied().map(numbered).collect()).collect();
    let names: Vec<String> = offers.iter().flatten().map(|skill| skill.contract().name.clone()).collect();
    let since = |started: Instant| milliseconds(&[started.elapsed()], &[0.5]);
    let mut column = vec![("ms, for this many skills", skills.to_string())];

    let started = Instant::now();
    let _workers = try_join_all(offers.into_iter().map(|own| rig.worker(own))).await?;
    column.push(("the workers register them", since(started)));
    let started = Instant::now();
    let router = rig.router(model).await;
    let caller = client(&router.url);
    first_call(&caller, &names[skills - 1]).await?;
    column.push(("a router starts and serves a call", since(started)));
    caller.select("look up a record").await?;
    column.push(("it starts and serves a selection", since(started)));

    let http = reqwest::Client::builder().no_proxy().build()?;
    let get = async |path: &str| {
        anyhow::Ok(http.get(format!("{}{path}", router.http)).send().await?.error_for_status()?.bytes().await?)
    };
    let list_tools = async |_| {
        let request = http.post(format!("{}/mcp", router.http)).header("accept", "application/json, text/event-stream");
        let listed =
            request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})).send().await?.text().await?;
        ensure!(listed.contains("inputSchema"), "{listed}");
        Ok(())
    };
    let mistype = async |_| {
        let outcome = caller.invoke(Call::json("team_1.skil_1", "{}")).await;
        ensure!(outcome.is_err_and(|error| error.is(Reason::UnknownSkill)), "a mistyped name was served");
        Ok(())
    };
    let list = async |_| {
        ensure!(caller.list_skills(&[]).await?.len() == skills, "not every skill is listed");
        Ok(())
    };
    let command = async |arguments: &[&str]| {
        let mut command = skillway(arguments.iter().chain(&["--json", "--router", &router.url]));
        // The workers run on this thread.
        tokio::task::spawn_blocking(move || printed(&mut command)).await?
    };
    let name = |number: usize| &names[number * 7919 % skills];
    column.extend([
        ("a call", timed(async |_| Ok(caller.invoke(Call::json(name(0), "{}")).await?)).await?),
        (
            "a call, to each skill in turn",
            timed(async |at| Ok(caller.invoke(Call::json(name(at), "{}")).await?)).await?,
        ),
        ("a call to a mistyped name", timed(mistype).await?),
        ("`GetSkill`", timed(async |at| Ok(caller.get_skill(name(at)).await?)).await?),
        ("`Select`", timed(async |at| Ok(caller.select(format!("who owns record {at} of a ledger")).await?)).await?),
        ("`ListSkills`, every page", timed(list).await?),
        ("`GET /v1/skills`, one page", timed(async |_| get("/v1/skills").await).await?),
        ("MCP `tools/list`", timed(list_tools).await?),
        ("`GET /metrics`", timed(async |_| get("/metrics").await).await?),
        ("`GetStatus`", timed(async |_| Ok(status(&caller).await?)).await?),
        ("`skillway call`", timed(async |at| command(&["call", name(at), "{}"]).await).await?),
        ("`skillway list`", timed(async |_| command(&["list"]).await).await?),
        ("`skillway health`", timed(async |_| command(&["health"]).await).await?),
        ("router MB", megabytes(&router.process).to_string()),
        ("registry MB", megabytes(&rig.registry.process).to_string()),
    ]);
    Ok(column)
}
