//! The ready-made worker: serves skill folders, MCP servers and mocks.
//!
//! `load` reads what is on disk into definitions, `mcp` adds those of running servers, and `serve` keeps the mesh told
//! of both. `run` answers the calls to a folder, in processes that `sandbox` confines.

mod bundled;
mod check;
mod definition;
mod load;
mod mcp;
mod mock;
mod options;
mod paths;
mod run;
mod sandbox;
mod schema;
mod serve;

pub use bundled::{bundled, fetch_page};
pub use check::{Checked, CheckedSkill, check};
pub use mock::samples;
pub use options::{ByPattern, Grant, Options};
pub use serve::{SkillWorker, load, start};
