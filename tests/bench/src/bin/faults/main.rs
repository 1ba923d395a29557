//! The fault run: a real cluster is broken in every way in turn, under steady traffic, and the history is checked.

mod check;
mod fault;
mod history;
mod report;
mod rig;
mod traffic;
mod worker;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{Parser, Subcommand};
use fault::Fault;
use history::{History, Span, Window};
use rig::Rig;
use tokio::time::sleep;
use traffic::Traffic;

/// Breaks a cluster of three etcd members, two registries, three routers and three workers under steady traffic.
#[derive(Parser)]
struct Options {
    /// Decides the order, victims and lengths of the faults, and the mix of calls [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How often each kind of fault is made
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// A fault lasts from a quarter of this to all of it. Leases last 3 seconds
    #[arg(long, default_value_t = 8000, value_name = "MILLISECONDS", value_parser = clap::value_parser!(u64).range(100..=60_000))]
    longest_fault: u64,
    /// Calls a second
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rate: u32,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    #[command(hide = true)]
    Worker { folder: PathBuf },
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let options = Options::parse();
    if let Some(Part::Worker { folder }) = options.part {
        return worker::run(folder).await.map(|()| ExitCode::SUCCESS);
    }
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    eprintln!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rig = Rig::start().await?;
    let traffic = Traffic::start(rig.router_urls(), options.rate, random.fork());
    let mut windows = Vec::new();
    for _ in 0..options.rounds {
        let mut faults = Fault::all();
        random.shuffle(&mut faults);
        for fault in faults {
            let length = Duration::from_millis(random.u64(options.longest_fault / 4..=options.longest_fault));
            let victim = random.usize(..fault.part().count());
            sleep(length / 2).await;
            let start = traffic.now();
            eprintln!("{start:8.1?}  {fault} (number {victim}), for {length:.1?}");
            fault.make(&mut rig, victim, length).await;
            let mended = traffic.now();
            rig.recovered().await;
            windows.push(Window { fault, span: Span { start, end: traffic.now() }, mended });
            traffic.spread();
        }
    }
    let (calls, length) = traffic.finish().await;
    let history = History { calls, windows, runs: rig.runs()?, length, rate: options.rate };
    let violations = check::violations(&history);
    report::print(&history, &violations);
    Ok(ExitCode::from(u8::from(!violations.is_empty())))
}
