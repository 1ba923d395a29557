//! What every hop shares: listening, connecting, TLS, tokens, failover, call streams and draining.

#[cfg(feature = "auth")]
pub mod auth;
mod connect;
mod failover;
mod listen;
pub mod mux;
mod reload;
mod secret;
mod services;
mod shutdown;
mod tls;
pub mod trace;

pub use connect::{Address, Connection, Connector};
pub use failover::{Peers, backoff};
pub use listen::{Accepted, Listener};
pub use secret::{Secret, bearer_header, bearer_token, random_id, without_secrets};
pub use services::Services;
pub use shutdown::{DRAIN_TIME, on_stop_signal};
pub use tls::{ServerTls, Tls};

/// A setting that cannot work, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

impl SetupError {
    pub(crate) fn in_file(file: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self(format!("{}: {cause}", file.display()))
    }
}

/// The wall clock, in milliseconds since the Unix epoch.
pub fn unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// HTTP/2 flow control. The stream window also bounds how much of a large payload a small call can wait behind.
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 8 << 20;

/// A piece of a large payload fits in one frame, and so in one write. The default is 16 KiB.
const FRAME_BYTES: u32 = 128 << 10;
