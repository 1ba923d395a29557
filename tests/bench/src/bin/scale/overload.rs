//! A router with one core and the default settings, under ten times the load that it can take.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::try_join_all;
use serde_json::json;
use skillway_bench::{
    Server, client, contract,
    table::{Column, milliseconds},
};
use skillway_sdk::{Call, Client, Reason, Skill};
use tokio::{task::JoinSet, time::sleep};

use crate::rig::{Rig, megabytes};

/// The default of `--max-calls`.
const PLACES: f64 = 4096.0;
const SLOW_CALL: Duration = Duration::from_secs(1);
const FLOOD_SECONDS: usize = 10;
const CONNECTIONS: usize = 4;

/// What the router runs out of. Plain calls are so cheap that one machine cannot offer ten times too many.
#[derive(Clone, Copy, PartialEq)]
pub enum Bottleneck {
    /// Each call takes a second.
    Places,
    /// Each call's arguments are costly to check.
    Processor,
}

#[derive(Default)]
struct Tally {
    served: Vec<Duration>,
    refused: Vec<Duration>,
    seconds: f64,
    /// Served and refused alike, of the calls made in the second half.
    later: Vec<Duration>,
    /// At the end of each second.
    megabytes: Vec<u64>,
}

pub async fn measure(bottleneck: Bottleneck) -> anyhow::Result<Column> {
    let rig = Rig::start().await;
    let (name, checks, pause) = match bottleneck {
        Bottleneck::Places => ("places for calls", 1, SLOW_CALL),
        Bottleneck::Processor => ("processor", 100, Duration::ZERO),
    };
    let checks: Vec<_> = (0..checks).map(|step| json!({"items": {"type": "integer", "minimum": -step}})).collect();
    let schema = json!({"type": "object", "properties": {"numbers": {"allOf": checks}}});
    let work = contract(json!({"name": "work", "side_effects": [], "input_schema": schema}));
    let work = Skill::raw(work, move |_, _| async move {
        if !pause.is_zero() {
            sleep(pause).await;
        }
        Ok("{}".to_owned())
    });
    let (_worker, router) = (rig.worker([work]).await?, rig.router("none").await);
    let callers: Vec<Client> = (0..CONNECTIONS).map(|_| client(&router.url)).collect();
    let call = Call::new("work", &json!({"numbers": vec![7; 200]}))?;

    let capacity = match bottleneck {
        Bottleneck::Places => PLACES / SLOW_CALL.as_secs_f64(),
        Bottleneck::Processor => closed_loop_rate(&callers[0], &call).await?,
    };
    let before = offer(&router, &callers, &call, capacity / 2.0, 2).await?;
    let flood = offer(&router, &callers, &call, capacity * 10.0, FLOOD_SECONDS).await?;
    let after = offer(&router, &callers, &call, capacity / 2.0, 2).await?;
    let offered = (flood.served.len() + flood.refused.len()) as f64 / FLOOD_SECONDS as f64;
    let memory = [
        before.megabytes[1],
        flood.megabytes[1],
        flood.megabytes[FLOOD_SECONDS / 2 - 1],
        flood.megabytes[FLOOD_SECONDS - 1],
    ];
    Ok(vec![
        ("the router runs out of", name.to_owned()),
        ("capacity, calls/s", format!("{capacity:.0}")),
        ("offered, calls/s", format!("{offered:.0}")),
        ("served, calls/s", format!("{:.0}", flood.served.len() as f64 / flood.seconds)),
        ("a served call, ms: median / p99", milliseconds(&flood.served, &[0.5, 0.99])),
        ("a refusal, ms: median / p99", milliseconds(&flood.refused, &[0.5, 0.99])),
        ("any answer in the last 5 s, ms: median / p99", milliseconds(&flood.later, &[0.5, 0.99])),
        ("router MB: before / after 2, 5 and 10 s", memory.map(|size| size.to_string()).join(" / ")),
        ("half load before, ms: median / p99", milliseconds(&before.served, &[0.5, 0.99])),
        ("half load after, ms: median / p99", milliseconds(&after.served, &[0.5, 0.99])),
        ("refused after", after.refused.len().to_string()),
    ])
}

async fn closed_loop_rate(caller: &Client, call: &Call) -> anyhow::Result<f64> {
    let started = Instant::now();
    let lane = async |_| {
        let mut calls = 0;
        while started.elapsed().as_secs() < 2 {
            calls += caller.invoke(call.clone()).await.map(|_| 1)?;
        }
        anyhow::Ok(calls)
    };
    let calls: u32 = try_join_all((0..32).map(lane)).await?.into_iter().sum();
    Ok(f64::from(calls) / started.elapsed().as_secs_f64())
}

/// Sends `rate` calls a second whatever becomes of them, and waits for their answers.
async fn offer(router: &Server, callers: &[Client], call: &Call, rate: f64, seconds: usize) -> anyhow::Result<Tally> {
    let (mut tally, mut open, mut sent, started) = (Tally::default(), JoinSet::new(), 0, Instant::now());
    while tally.megabytes.len() < seconds || !open.is_empty() {
        let elapsed = started.elapsed().as_secs_f64();
        while tally.megabytes.len() < seconds && (sent as f64) < rate * elapsed {
            let (caller, call, begun) = (callers[sent % CONNECTIONS].clone(), call.clone(), Instant::now());
            open.spawn(async move { (caller.invoke(call).await.err(), begun.elapsed()) });
            sent += 1;
        }
        if elapsed as usize > tally.megabytes.len() {
            tally.megabytes.push(megabytes(&router.process));
        }
        sleep(Duration::from_millis(1)).await;
        while let Some((error, time)) = open.try_join_next().transpose()? {
            ensure!(error.iter().all(|error| error.is(Reason::Overloaded)), "a call failed: {error:?}");
            tally.later.extend((elapsed - time.as_secs_f64() > seconds as f64 / 2.0).then_some(time));
            if error.is_some() { &mut tally.refused } else { &mut tally.served }.push(time);
        }
    }
    Ok(Tally { seconds: started.elapsed().as_secs_f64(), ..tally })
}
