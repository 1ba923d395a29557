//! The local model: tags narrow the catalogue, a scan finds the contenders, and weighted evidence orders them.

mod evidence;
mod query;
mod ridge;
mod scan;
mod scope;
mod verdict;
mod weights;

pub use evidence::Evidence;
pub use query::Query;
pub use scope::Scope;
pub use verdict::Ranking;
