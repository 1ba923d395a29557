//! Text in, ranked skills out.
//!
//! A [`Selector`] keeps its own index of the catalogue, fed by [`Selector::update`] and [`Selector::learn`].
//! [`Selector::select`] filters by tags, shortlists by keywords and meaning, and picks one skill or none. This crate
//! also holds the mesh's only LLM client, which settles close calls and fills in arguments.

mod catalogue;
mod encoder;
mod http;
mod llm;
mod options;
mod pool;
mod rank;
mod request;
mod review;
mod selector;
mod terms;
#[cfg(test)]
mod tests;
mod vector;

pub use llm::{Filled, Missing, Planned, Rejection, Step};
pub use options::{Endpoint, LlmOptions, LlmUse, Model, Options, TagRule};
pub use rank::Evidence;
pub use request::{
    Candidate, Error, MAX_EXAMPLE_BYTES, MAX_TEXT_BYTES, MAX_TURNS, Request, Selection, Tokens, Turn, Visibility,
};
pub use review::{Warning, review};
pub use selector::Selector;
