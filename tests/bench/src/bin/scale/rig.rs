use std::time::Duration;

use serde_json::Value;
use skillway_bench::{Server, addresses, contract};
use skillway_sdk::{RunningWorker, Skill, Worker, WorkerOptions};
use skillway_test_support::{Etcd, Process};

/// Labelled figures.
pub type Column = Vec<(&'static str, String)>;

/// etcd and one registry, with the default settings.
pub struct Rig {
    pub registry: Server,
    pub etcd: Etcd,
}

impl Rig {
    pub async fn start() -> Self {
        let etcd = Etcd::start(3).await;
        Self { registry: Server::skillway(&["registry", "--etcd", &etcd.urls()]).await, etcd }
    }

    pub async fn router(&self, model: &str) -> Server {
        Server::skillway(&["router", "--registry", &self.registry.url, "--cores=1", "--model", model]).await
    }

    pub async fn worker(&self, skills: impl IntoIterator<Item = Skill>) -> anyhow::Result<RunningWorker> {
        let (registries, build_id) = (addresses(&self.registry.url), Some("scale".to_owned()));
        let options = WorkerOptions { registries, build_id, max_calls: usize::MAX, ..Default::default() };
        Ok(Worker::new().skills(skills).start(options).await?)
    }
}

/// A skill that answers `{}` at once.
pub fn skill(fields: Value) -> Skill {
    Skill::raw(contract(fields), async |_, _| Ok("{}".to_owned()))
}

pub fn megabytes(process: &Process) -> u64 {
    process.memory_bytes() / 1_000_000
}

/// The values at these fractions of the sorted times, in milliseconds.
pub fn quantiles(mut times: Vec<Duration>, fractions: [f64; 2]) -> String {
    times.sort_unstable();
    let at = |fraction: f64| {
        let time = times.get((times.len().saturating_sub(1) as f64 * fraction) as usize);
        time.map_or("none".to_owned(), |time| format!("{:.1}", time.as_secs_f64() * 1e3))
    };
    fractions.map(at).join(" / ")
}

pub fn print_table(columns: &[Column]) {
    for (row, (label, _)) in columns[0].iter().enumerate() {
        let cells: Vec<&str> = columns.iter().map(|column| column[row].1.as_str()).collect();
        println!("| {label} | {} |", cells.join(" | "));
        if row == 0 {
            println!("|---{}|", "|---".repeat(columns.len()));
        }
    }
    println!();
}
