//! The worker, which notes each run in a file that survives `kill -9`, and misbehaves when another file says so.

use std::{fs::File, io::Write, path::PathBuf, sync::Arc, time::Duration};

use serde_json::{Value, json};
use skillway_bench::contract;
use skillway_sdk::{Skill, Worker, WorkerOptions};

pub const RUNS_FILE: &str = "runs";
pub const GARBAGE_FILE: &str = "garbage";
pub const SILENCE_FILE: &str = "silence";

pub const LIMIT_RATE: f64 = 25.0;
pub const LIMIT_BURST: f64 = 20.0;

const GARBAGE: [&str; 4] = ["", "{\"id\": 1", "{\"id\": \"one\", \"user\": 1, \"run\": []}", "\u{0}\u{fffd}<html>"];

fn contracts() -> [Value; 5] {
    [
        json!({"name": "write", "side_effects": ["write:orders"]}),
        json!({"name": "read", "side_effects": []}),
        json!({"name": "cached", "side_effects": [], "cache": {"class": "user", "ttl": "1m"}}),
        json!({"name": "limited", "side_effects": [], "rate_limit": {"rate": format!("{LIMIT_RATE}/s"), "burst": LIMIT_BURST as u32}}),
        json!({"name": "send", "side_effects": ["send:mail"]}),
    ]
}

pub async fn run(folder: PathBuf) -> anyhow::Result<()> {
    let stop = skillway_transport::on_stop_signal()?;
    let runs = Arc::new(File::options().create(true).append(true).open(folder.join(RUNS_FILE))?);
    let skills = contracts().map(|mut fields| {
        let properties = json!({"id": {"type": "integer"}, "user": {"type": "string"}, "run": {"type": "string"}});
        fields["output_schema"] =
            json!({"type": "object", "required": ["id", "user", "run"], "properties": properties});
        fields["timeout"] = "5s".into();
        let (folder, runs) = (folder.clone(), runs.clone());
        Skill::raw(contract(fields), move |arguments, context| {
            let (folder, runs) = (folder.clone(), runs.clone());
            async move {
                let id = serde_json::from_str::<Value>(&arguments)?["id"].take();
                (&*runs).write_all(format!("{id}\n").as_bytes())?;
                if folder.join(SILENCE_FILE).exists() {
                    // Blocks the task and not just the handler, so that the SDK's own timeout cannot answer either.
                    tokio::task::block_in_place(|| std::thread::sleep(Duration::from_secs(6)));
                }
                // Long enough that every fault finds calls under way.
                tokio::time::sleep(Duration::from_millis(fastrand::u64(5..50))).await;
                Ok(match folder.join(GARBAGE_FILE).exists() {
                    true => GARBAGE[fastrand::usize(..GARBAGE.len())].to_owned(),
                    false => json!({"id": id, "user": context.user, "run": context.run_id}).to_string(),
                })
            }
        })
    });
    let worker = Worker::new().skills(skills).start(WorkerOptions::from_env()?).await?;
    println!("{}", json!({"ready": true, "grpc": worker.url()}));
    stop.cancelled().await;
    Ok(worker.stop().await?)
}
