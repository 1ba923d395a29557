//! What a skill is: its [`Contract`], the files that contracts are written in, and the checks compiled from one.
//!
//! Nothing here touches the network. The feature `compile` adds [`compile`], and `manifest` adds [`manifest`].

mod behaviour;
#[cfg(feature = "compile")]
mod compile;
mod contract;
mod digest;
mod effects;
mod identity;
pub mod json;
#[cfg(feature = "manifest")]
pub mod manifest;
mod policy;
mod problem;
mod redact;
mod schema;
mod shape;
mod units;

pub use behaviour::{
    Assertion, Cost, Fallback, LogLevel, Metric, MetricKind, Observability, Requirement, Severity, StateMachine,
    Transition, Variant,
};
#[cfg(feature = "compile")]
pub use compile::{Compiled, ExpressionContext, Position, Presented, Withheld, compile};
pub use contract::{Check, Contract, MAX_CONTRACT_BYTES, MAX_DEPENDENCY_DEPTH};
pub use digest::Digest;
pub use effects::{Level, SideEffect, Verb};
pub use policy::{Cache, CacheClass, RateLimit, Retry};
pub use problem::{Problem, nearest};
pub use schema::Schema;
pub use shape::{Field, Shape};
pub use skillway_proto::{MeshError, Reason};
pub use units::{Period, Rate};
