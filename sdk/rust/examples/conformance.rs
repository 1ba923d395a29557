//! The skills that `skillway test --conformance` calls.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillway_sdk::{
    Context, Contract, Skill, SkillError, Worker, WorkerError,
    contract::{Cache, CacheClass},
};

static STATES: LazyLock<Mutex<HashMap<String, &str>>> = LazyLock::new(Mutex::default);

#[derive(Deserialize, Serialize, JsonSchema)]
struct Id {
    id: i64,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Fail {
    kind: String,
}

#[derive(Deserialize, JsonSchema)]
struct Tagged {
    tag: String,
    #[serde(default)]
    ms: u64,
}

async fn whoami(_: Nothing, call: Context) -> Result<Value, SkillError> {
    Ok(json!({
        "run_id": call.run_id, "principal": call.principal, "user": call.user, "user_verified": call.user_verified,
        "conversation": call.conversation, "idempotency_key": call.idempotency_key, "traceparent": call.traceparent,
        "tracestate": call.tracestate, "credentials": call.credentials, "dependency_results": call.dependency_results,
        "attempt": call.attempt,
    }))
}

async fn fail(input: Fail, _: Context) -> Result<(), SkillError> {
    match input.kind.as_str() {
        "error" => Err(SkillError::new("order not found").with_code("no_order").with_fallback("No such order.")),
        "retryable" => Err(SkillError::retryable("try again")),
        _ => panic!("a secret"),
    }
}

async fn report(_: Nothing, call: Context) -> Result<(), SkillError> {
    call.progress(1.0, 2.0, "half");
    call.emit("fetch");
    call.emit("done");
    call.side_effect("read:orders");
    call.used_tokens(3, 4);
    call.metric("rows", 2.5);
    Ok(())
}

async fn wait(Tagged { tag, ms }: Tagged, call: Context) -> Result<&'static str, SkillError> {
    STATES.lock().insert(tag.clone(), "running");
    // A task of its own, because a cancel drops this future.
    let waiting = tokio::spawn(async move {
        let ended = tokio::time::timeout(Duration::from_millis(ms), call.ended()).await.is_ok();
        STATES.lock().insert(tag, if ended { "stopped" } else { "finished" });
    });
    waiting.await?;
    Ok("finished")
}

#[tokio::main]
async fn main() -> Result<(), WorkerError> {
    let skills = [
        Skill::raw(Contract::named("echo"), async |arguments, _| Ok(arguments)),
        Skill::new("successor", async |input: Id, _| Ok(Id { id: input.id + 1 }))
            .with_contract(|contract| contract.cache = Some(Cache { class: CacheClass::Pure, ttl: None })),
        Skill::new("whoami", whoami),
        Skill::new("fail", fail),
        Skill::new("report", report),
        Skill::new("wait", wait),
        Skill::new("state", async |input: Tagged, _| Ok(STATES.lock().get(&input.tag).copied().unwrap_or("unknown"))),
    ];
    let say = async |word: &str| {
        println!("{word}");
        Ok(())
    };
    let worker = Worker::new().skills(skills.map(|skill| skill.side_effects(["read:orders"])));
    worker.on_start(async move { say("starting").await }).on_stop(async move { say("stopped").await }).run().await
}
