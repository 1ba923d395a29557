//! The dispatch benchmark. The middle process has one core; the worker and the load share another.

mod caller;
mod collector;
mod load;
mod matrix;
mod payload;
mod proxies;
mod rig;
mod versus;
mod worker;

use std::time::Duration;

use clap::{Parser, ValueEnum};
use rig::{Rig, Setup};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times calls through a router.
#[derive(Parser)]
struct Options {
    /// What to measure
    #[arg(default_value = "proxies")]
    parts: Vec<Part>,
    /// End `proxies` with one line of JSON: our advantage over HAProxy in each shape
    #[arg(long)]
    json: bool,
    /// How often each measurement is made; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..100))]
    rounds: u32,
    /// The length of each measurement
    #[arg(long, default_value_t = 500, value_name = "MILLISECONDS")]
    window: u64,
    /// For `proxies`: the size of the arguments, and so of the result
    #[arg(long, default_value_t = 200, value_name = "BYTES")]
    payload: usize,
    /// For `interfaces` and `features`: use TLS on both hops
    #[arg(long)]
    tls: bool,
    /// For all but `proxies`: measure only the cells whose row or column has each of these texts
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
}

impl Options {
    fn wants(&self, row: &str, column: &str) -> bool {
        self.only.iter().all(|text| row.contains(text) || column.contains(text))
    }

    fn window(&self) -> Duration {
        Duration::from_millis(self.window)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The router against HAProxy, and Envoy if it is on the PATH, in front of the same worker
    Proxies,
    /// gRPC, HTTP, MCP and the command line, from 200 bytes to 2 MiB
    Interfaces,
    /// Cache hits, assertions, keys and plans, at the same sizes
    Features,
    /// Calls a second on one core and two, with TLS, and with tracing
    Setups,
    #[value(hide = true)]
    Worker,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if options.parts == [Part::Worker] {
        return worker::run().await;
    }
    let processors = rig::leave_a_processor_free()?;
    let rig = async |tls| Rig::start(&processors, Setup { tls, ..Setup::default() }).await;
    for part in &options.parts {
        match part {
            Part::Proxies => versus::compare(&rig(false).await?, &options).await?,
            Part::Interfaces => matrix::by_payload(matrix::INTERFACES, &rig(options.tls).await?, &options).await?,
            Part::Features => matrix::by_payload(matrix::FEATURES, &rig(options.tls).await?, &options).await?,
            Part::Setups => matrix::by_setup(&processors, &options).await?,
            Part::Worker => {}
        }
    }
    Ok(())
}
