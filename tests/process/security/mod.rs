//! Only the right caller does the right thing, once.

mod access;
mod approvals;
mod jwt;
mod keys;
pub mod secured;
mod setup;
mod visibility;
