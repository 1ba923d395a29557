use serde_json::{Value, json};
use skillway_bench::{Server, addresses, contract};
use skillway_sdk::{RunningWorker, Skill, Worker, WorkerOptions};
use skillway_test_support::{Etcd, Process};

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

/// About 600 bytes, as real tools are.
pub fn numbered(number: usize) -> Skill {
    let field = |about: &str| json!({"type": "string", "description": format!("The {about} of the record, as the ledger shows it.")});
    skill(json!({
        "name": format!("team_{}.skill_{number}", number % 50),
        "description": format!("Looks up record type {number} in ledger {} and returns its state, owner and history.", number % 97),
        "side_effects": [format!("read:ledger_{}", number % 97)],
        "input_schema": {"type": "object", "properties": {"id": field("id"), "owner": field("owner"), "region": field("region")}},
        "output_schema": {"type": "object", "properties": {"state": field("state")}}
    }))
}

pub fn megabytes(process: &Process) -> u64 {
    process.memory_bytes() / 1_000_000
}
