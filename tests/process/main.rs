//! Tests of the real `skillway` binary, with real etcd and real clients. One binary, so that it links once.

mod harness;
mod sdks;
mod selection;
mod skills;
