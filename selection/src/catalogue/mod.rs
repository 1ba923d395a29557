//! Selection's own view of the catalogue, and the background work that keeps it current.

mod index;
mod progress;
mod skill;
mod upkeep;

pub use index::{Entry, Index, Slot, Summary};
pub use progress::{Change, ModelState, Progress};
pub use skill::{NAME_SHARE, Passage, Skill, introduction};
pub use upkeep::Catalogue;
