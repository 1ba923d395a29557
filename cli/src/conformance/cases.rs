//! The shape of `cases.toml`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use skillway_proto::v1::CallContext;

pub fn all() -> Vec<Case> {
    #[derive(Deserialize)]
    struct File {
        case: Vec<Case>,
    }
    toml::from_str::<File>(include_str!("cases.toml")).expect("the bundled cases are well formed").case
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(default = "both_ways")]
    pub over: Vec<Way>,
    pub steps: Vec<Step>,
}

fn both_ways() -> Vec<Way> {
    vec![Way::Unary, Way::Stream]
}

/// How a case reaches the worker.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Registry,
    Unary,
    Stream,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Call(Call),
    Until(Call),
    Start(Call),
    Finish,
    Cancel,
    Offers(Vec<String>),
    Heartbeat,
    LoseLease,
    RegistryUp(bool),
    Registered,
    Terminate,
    Deregistered,
    Draining,
    Exits,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub skill: String,
    pub arguments: Option<String>,
    pub copies: Option<usize>,
    /// In place of the worker's call token; empty for none.
    pub token: Option<String>,
    #[serde(default)]
    pub max_concurrency: u32,
    #[serde(default, with = "Context")]
    pub context: CallContext,
    /// Some of the facts that `calls::facts` gives.
    #[serde(default)]
    pub expect: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(remote = "CallContext", deny_unknown_fields, default = "CallContext::default")]
struct Context {
    run_id: String,
    timeout_ms: u64,
    principal: String,
    user: String,
    user_verified: bool,
    conversation: String,
    idempotency_key: String,
    traceparent: String,
    tracestate: String,
    credentials: HashMap<String, String>,
    dependency_results: HashMap<String, String>,
    attempt: u32,
}
