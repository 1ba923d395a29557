//! Several registries and routers on a real etcd: failover, scaling, one limit, and the files in `deploy/`.

mod deploy;
mod doctor;
mod etcd;
mod failover;
mod limits;
mod scaling;
mod traffic;

use serde_json::json;
use skillway_sdk::{Call, Client};

use crate::harness::{Probe, eventually};

/// A skill that is never retried, so that any slip of the mesh reaches the caller.
fn writer(name: &str) -> Probe {
    Probe::new(json!({"name": name, "side_effects": ["write:orders"]}))
}

/// Waits until a call with a new key succeeds, which takes a router, a registry, etcd and a worker.
async fn keys_work(client: &Client, skill: &str) {
    let keyed = async || client.invoke(Call::json(skill, "{}").key(fastrand::u64(..).to_string())).await.ok();
    eventually("a keyed call succeeds", keyed).await;
}
