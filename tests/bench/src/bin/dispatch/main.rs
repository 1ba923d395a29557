//! The dispatch benchmark. The middle process has one core; the worker and the load share another.

mod load;
mod report;
mod rig;
mod worker;

use std::time::Duration;

use clap::{Parser, Subcommand};
use load::{Protocol, Shape};
use report::{Row, Sample};
use rig::{Middle, Rig};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Connections, and the calls in flight on each.
const SHAPES: [Shape; 3] = [Shape(4, 16), Shape(64, 1), Shape(1, 1)];

/// Compares the router with proxies in front of the same worker.
#[derive(Parser)]
struct Options {
    /// End with one line of JSON: our advantage over HAProxy in each shape
    #[arg(long)]
    json: bool,
    /// How often each measurement is made; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..100))]
    rounds: u32,
    /// The length of each measurement
    #[arg(long, default_value_t = 500, value_name = "MILLISECONDS")]
    window: u64,
    /// The size of the arguments, and so of the result
    #[arg(long, default_value_t = 200, value_name = "BYTES")]
    payload: usize,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    #[command(hide = true)]
    Worker,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if let Some(Part::Worker) = options.part {
        return worker::run().await;
    }
    let rig = Rig::start().await?;
    let mut rows: Vec<(&Middle, Protocol, Row)> = vec![
        (&rig.router, Protocol::Sdk, Row::new("Skillway, SDK client (stream)")),
        (&rig.router, Protocol::Invoke, Row::new("Skillway, plain unary client")),
    ];
    rows.extend(rig.proxies.iter().map(|proxy| (proxy, Protocol::Execute, Row::new(&proxy.name))));
    // The contenders take turns within each round, so that a drift of the machine hits them alike.
    for _ in 0..options.rounds {
        for (index, shape) in SHAPES.into_iter().enumerate() {
            for (middle, protocol, row) in &mut rows {
                row.samples[index].push(measure(&rig, middle, *protocol, shape, &options).await?);
                row.memory_bytes = middle.process.memory_bytes();
            }
        }
    }
    let rows: Vec<Row> = rows.into_iter().map(|(.., row)| row).collect();
    report::print(&rows, rig.idle_router_bytes, options.json);
    Ok(())
}

async fn measure(
    rig: &Rig,
    middle: &Middle,
    protocol: Protocol,
    shape: Shape,
    options: &Options,
) -> anyhow::Result<Sample> {
    let load = load::Load::connect(middle, protocol, shape, options.payload).await?;
    let window = Duration::from_millis(options.window);
    load.run(window / 10).await?;
    let (runs_before, cpu_before) = (rig.worker_runs().await?, middle.process.cpu_seconds());
    let (mut latencies, elapsed) = load.run(window).await?;
    let (cpu, runs) = (middle.process.cpu_seconds() - cpu_before, rig.worker_runs().await? - runs_before);
    let calls = latencies.len();
    anyhow::ensure!(
        runs == calls as u64,
        "{calls} calls were answered through {}, but the worker ran {runs}",
        middle.name
    );
    Ok(Sample {
        calls_per_second: calls as f64 / elapsed.as_secs_f64(),
        cpu_us_per_call: cpu * 1e6 / calls as f64,
        median_us: latencies.select_nth_unstable(calls / 2).1.as_secs_f64() * 1e6,
    })
}
