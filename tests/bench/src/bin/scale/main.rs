//! The scale benchmark. The workers and the callers live in this process; etcd, the registry and routers in their own.

mod catalogue;
mod news;
mod overload;
mod rig;
mod size;

use clap::{Parser, ValueEnum};
use skillway_bench::table::print_table;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Skills and workers.
const SIZES: [(usize, usize); 4] = [(1000, 100), (10_000, 100), (1000, 1000), (10_000, 1000)];

/// Measures large meshes, how fast changes spread, and a router under too much load.
#[derive(Parser)]
struct Options {
    /// What to measure
    #[arg(default_values = ["size", "catalogue", "news", "overload"])]
    parts: Vec<Part>,
    /// The routers' encoder
    #[arg(long, default_value = "none")]
    model: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Start-up, memory, idle cost and the cost of one change, at four sizes
    Size,
    /// Every way to read the catalogue, with 10, 1,000 and 100,000 skills
    Catalogue,
    /// From a write to another router's cache, and how much of a limit one of three routers can use
    News,
    /// Ten times the load that a router can take
    Overload,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    for part in options.parts {
        match part {
            Part::Size => {
                let mut columns = Vec::new();
                for (skills, workers) in SIZES {
                    columns.push(size::measure(skills, workers, &options.model).await?);
                }
                print_table(&columns);
            }
            Part::Catalogue => {
                let mut columns = Vec::new();
                for skills in [10, 1000, 100_000] {
                    columns.push(catalogue::measure(skills, &options.model).await?);
                }
                print_table(&columns);
            }
            Part::News => print_table(&[news::measure().await?]),
            Part::Overload => {
                let of_places = overload::measure(overload::Bottleneck::Places).await?;
                print_table(&[of_places, overload::measure(overload::Bottleneck::Processor).await?]);
            }
        }
    }
    Ok(())
}
