//! Knowing whether a skill is right, and releasing it safely.

mod judging;
mod lifecycle;
mod records;
mod rollouts;
mod stand_ins;
