//! Tests of the real `skillway` binary, with real etcd and real clients. One binary, so that it links once.

mod calls;
mod cluster;
mod fronts;
mod harness;
mod limits;
mod plans;
mod properties;
mod releases;
mod security;
mod selection;
mod skills;
mod telemetry;
