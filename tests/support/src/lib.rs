//! Starts and stops the real processes that tests and benchmarks run against.

mod etcd;
mod process;
mod proxy;

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU16, Ordering},
    time::{Duration, Instant},
};

pub use etcd::{Etcd, EtcdMember};
pub use nix::sys::signal::Signal;
pub use process::Process;
pub use proxy::Proxy;

/// How long any condition is waited for. It is generous because it is only ever reached by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls `check` until it gives a value, and panics with `what` if it never does.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep((started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100))).await;
    }
}

/// The root of the repository.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("two levels down").to_owned()
}

/// A program that `tests/tools/programs` installs, or else the one on the PATH.
pub fn tool(name: &str) -> PathBuf {
    Some(repository().join(".tools/programs/bin").join(name))
        .filter(|installed| installed.exists())
        .unwrap_or(name.into())
}

/// A free loopback port for a server that has to come back on the same one. It lies below the range that the kernel
/// hands out, so no other socket takes it in between.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let _ = NEXT.compare_exchange(0, fastrand::u16(10_000..28_000), Ordering::Relaxed, Ordering::Relaxed);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("the iterator has no end")
}
