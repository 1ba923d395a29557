//! The planning benchmark: dry runs of goals in a seeded catalogue, on a real router.

use std::time::Instant;

use serde_json::{Value, json};
use skillway_bench::{Server, addresses, client, contract};
use skillway_sdk::{Skill, Worker, WorkerOptions, v1::RunPlanRequest};
use skillway_test_support::{eventually, free_port};

const GOALS: usize = 200;
const TRIES: usize = 5;

/// Skills come in families, in which each needs one or two fields of earlier ones.
const FAMILY: usize = 23;

fn object(fields: impl IntoIterator<Item = String>) -> Value {
    let row = json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}, "count": {"type": "integer"}}});
    let properties: serde_json::Map<_, _> =
        fields.into_iter().map(|name| (name, json!({"type": "array", "items": row}))).collect();
    json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties})
}

fn skill(index: usize, random: &mut fastrand::Rng) -> Skill {
    let first = index - index % FAMILY;
    let mut earlier =
        || if index == first { "start".to_owned() } else { format!("field{}", random.usize(first..index)) };
    let (needs, returns) = (object([earlier(), earlier()]), object([format!("field{index}"), "status".to_owned()]));
    let fields =
        json!({"name": format!("skill{index}"), "side_effects": [], "input_schema": needs, "output_schema": returns});
    Skill::raw(contract(fields), async |_, _| Ok("{}".to_owned()))
}

fn percentile(values: &mut [u64], percent: usize) -> u64 {
    *values.select_nth_unstable(values.len() * percent / 100).1
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    println!(
        "| skills | steps, median | planning p50 µs | p99 µs | first try p50 µs | round trip p50 µs |\n|---|---|---|---|---|---|"
    );
    for size in [23, 10_000] {
        let (data, registry, mut random) =
            (tempfile::tempdir()?, format!("127.0.0.1:{}", free_port()), fastrand::Rng::with_seed(1));
        let dev = Server::skillway(&[
            "dev",
            "--model",
            "none",
            "--registry-listen",
            &registry,
            "--data",
            &data.path().to_string_lossy(),
        ])
        .await;
        let options = WorkerOptions { registries: addresses(&registry), ..Default::default() };
        let _worker = Worker::new().skills((0..size).map(|index| skill(index, &mut random))).start(options).await?;
        let client = client(&dev.url);
        eventually("the skills can be selected", async || {
            client.select("skill0").await.ok().filter(|found| !found.candidates.is_empty())
        })
        .await;

        let [mut steps, mut planning, mut first_tries, mut round_trips]: [Vec<u64>; 4] = Default::default();
        for _ in 0..GOALS {
            let goal = json!({"want": [format!("field{}", random.usize(..size))], "input": {"start": [{"id": "a"}]}});
            for attempt in 0..TRIES {
                let (request, started) = (
                    RunPlanRequest { plan_json: goal.to_string(), dry_run: true, ..Default::default() },
                    Instant::now(),
                );
                let report = client.run_plan(request, |_| {}).await?;
                round_trips.push(started.elapsed().as_micros() as u64);
                steps.push(report.steps.len() as u64);
                if attempt == 0 { &mut first_tries } else { &mut planning }.push(report.planning_us);
            }
        }
        let [steps, median, first, round_trip] =
            [&mut steps, &mut planning, &mut first_tries, &mut round_trips].map(|values| percentile(values, 50));
        println!("| {size} | {steps} | {median} | {} | {first} | {round_trip} |", percentile(&mut planning, 99));
    }
    Ok(())
}
