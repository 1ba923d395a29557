//! Where servers listen.

use skillway_transport::{Listener, ServerTls, SetupError};

pub const DEFAULT_ROUTER: &str = "127.0.0.1:7400";
pub const DEFAULT_HTTP: &str = "127.0.0.1:7401";
pub const DEFAULT_REGISTRY: &str = "127.0.0.1:7410";
pub const DEFAULT_ETCD: &str = "127.0.0.1:2379";

/// The address for a second port: as given, or its usual one beside a router on its usual one, or else any free one.
pub fn beside<'a>(listen: &str, given: Option<&'a str>, usual: &'a str) -> &'a str {
    given.unwrap_or(if listen == DEFAULT_ROUTER { usual } else { "127.0.0.1:0" })
}

/// A failure names the flag, since a server has several ports.
pub async fn bind(flag: &str, address: &str, tls: Option<ServerTls>) -> Result<Listener, SetupError> {
    Listener::bind_with(address, tls).await.map_err(|error| SetupError(format!("{error}; {flag} sets another address")))
}

/// The ports that scripts may not reach from a mesh without credentials: its own, and the usual ones, where its router
/// or another such mesh may be.
pub fn closed_to_scripts(own: impl IntoIterator<Item = u16>) -> Vec<u16> {
    [DEFAULT_ROUTER, DEFAULT_HTTP, DEFAULT_REGISTRY].map(port_of).into_iter().chain(own).collect()
}

pub fn port_of(default: &str) -> u16 {
    default.parse::<std::net::SocketAddr>().expect("the defaults are addresses").port()
}
