//! The main job: register, list, check, dispatch, limit and cache.

mod cache;
mod catalogue;
mod checks;
mod command_line;
mod deadlines;
mod limits;
mod retries;
