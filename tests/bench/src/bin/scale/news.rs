//! What routers learn from each other through the registry: writes, and their shares of a limit.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::join_all;
use serde_json::json;
use skillway_bench::{
    client,
    table::{Column, milliseconds},
};
use skillway_sdk::{Call, Client};
use tokio::time::sleep;

use crate::rig::{Rig, skill};

const WRITES: usize = 40;
const PRESS_SECONDS: f64 = 4.0;

/// Rates and bursts.
const LIMITS: [(u32, u32); 4] = [(10, 10), (100, 100), (1000, 100), (20_000, 20_000)];

pub async fn measure() -> anyhow::Result<Column> {
    let rig = Rig::start().await;
    let limited = LIMITS.map(|(rate, burst)| {
        let rate_limit = json!({"rate": format!("{rate}/s"), "burst": burst});
        skill(json!({"name": format!("limited_{rate}"), "side_effects": [], "rate_limit": rate_limit}))
    });
    let read = skill(json!({"name": "read", "side_effects": ["read:orders"], "cache": {"class": "fresh"}}));
    let write = skill(json!({"name": "write", "side_effects": ["write:orders"]}));
    let _worker = rig.worker(limited.into_iter().chain([read, write])).await?;
    let routers = join_all([(); 3].map(|()| rig.router("none"))).await;
    let callers: Vec<Client> = routers.iter().map(|router| client(&router.url)).collect();

    let mut delays = Vec::new();
    for index in 0..WRITES {
        let is_cached = async || anyhow::Ok(callers[(index + 1) % 3].invoke(Call::json("read", "{}")).await?.cached);
        // Out of step with the routers' exchanges, and after the last write has reached them all.
        sleep(Duration::from_millis(fastrand::u64(500..750))).await;
        while !is_cached().await? {}
        callers[index % 3].invoke(Call::json("write", "{}")).await?;
        let written = Instant::now();
        while is_cached().await? {
            ensure!(written.elapsed().as_secs() < 10, "a write never reached the other router");
            sleep(Duration::from_millis(1)).await;
        }
        delays.push(written.elapsed());
    }

    let mut usable = Vec::new();
    for (rate, burst) in LIMITS {
        let name = format!("limited_{rate}");
        let (spread, seconds) = press(&callers, &name).await;
        ensure!(spread <= f64::from(burst) + f64::from(rate) * seconds, "{name} ran {spread} times in {seconds} s");
        let (ran, seconds) = press(&callers[..1], &name).await;
        usable.push(format!("{:.0}% of {rate}/s", 100.0 * ran / seconds / f64::from(rate)));
    }
    Ok(vec![
        ("three routers", "measured".to_owned()),
        ("a write clears another router's cache, ms: median / worst", milliseconds(&delays, &[0.5, 1.0])),
        ("usable in the 4 s after all load moves to one router", usable.join(", ")),
    ])
}

/// Calls as fast as it can. Returns the calls that ran, and the time that it took.
async fn press(callers: &[Client], name: &str) -> (f64, f64) {
    let started = Instant::now();
    let lane = async |caller: &Client| {
        let mut ran = 0;
        while started.elapsed().as_secs_f64() < PRESS_SECONDS {
            ran += u32::from(caller.invoke(Call::json(name, "{}")).await.is_ok());
        }
        ran
    };
    let ran: u32 = join_all(callers.iter().cycle().take(30).map(lane)).await.into_iter().sum();
    (ran.into(), started.elapsed().as_secs_f64())
}
