//! What a skill is: its [`Contract`], the files that contracts are written in, and the checks compiled from one.
//!
//! Nothing here touches the network. The feature `compile` adds [`compile`], and `manifest` adds [`manifest`].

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
mod schema;
mod units;

#[cfg(feature = "compile")]
pub use compile::{Compiled, ExpressionContext, compile};
pub use contract::{Check, Contract, MAX_CONTRACT_BYTES};
pub use digest::Digest;
pub use effects::{Level, SideEffect, Verb};
pub use policy::{Cache, CacheClass, RateLimit, Retry};
pub use problem::{Problem, nearest};
pub use schema::Schema;
pub use skillway_proto::{MeshError, Reason};
pub use units::{Period, Rate};
