use std::{fs, sync::LazyLock, time::Duration};

use skillway_contract::{Digest, Period};
use skillway_transport::{Address, DRAIN_TIME, Listener, Secret, SetupError, Tls, random_id};

use crate::{addresses, setting, switch, tls_settings};

/// `skillway dev` serves its registry here, and `skillway registry` listens here by default.
const DEFAULT_REGISTRY: &str = "http://127.0.0.1:7410";

/// A digest of this program. Replicas share it, and so share cached results.
pub(super) static PROGRAM_BUILD_ID: LazyLock<String> = LazyLock::new(|| {
    std::env::current_exe()
        .and_then(fs::read)
        .map_or_else(|_| random_id(), |code| Digest::default().field(code).short_hex())
});

/// Where a worker listens and registers.
#[derive(Clone, Debug)]
pub struct WorkerOptions {
    /// The registries, any of which will do (`SKILLWAY_REGISTRY`, separated by commas).
    pub registries: Vec<Address>,
    /// `host:port`; port 0 picks a free one (`SKILLWAY_LISTEN`).
    pub listen: String,
    /// Where routers reach the worker, if not at `listen` (`SKILLWAY_ADVERTISE`).
    pub advertise: Option<String>,
    /// The worker's token for the registry (`SKILLWAY_TOKEN`).
    pub token: Option<Secret>,
    /// `SKILLWAY_TLS_CA`, `SKILLWAY_TLS_CERT`, `SKILLWAY_TLS_KEY` and `SKILLWAY_TLS_MUTUAL`.
    pub tls: Tls,
    /// Whether to listen beyond loopback without TLS (`SKILLWAY_ALLOW_PLAINTEXT`).
    pub allow_plaintext: bool,
    /// Names the code; by default a digest of this program (`SKILLWAY_BUILD_ID`).
    pub build_id: Option<String>,
    /// How many calls run at once; more are pushed back to the router (`SKILLWAY_MAX_CALLS`).
    pub max_calls: usize,
    /// How long a stop waits for running calls (`SKILLWAY_DRAIN_TIME`).
    pub drain_time: Duration,
    /// Whether to serve the other skills when the registry refuses some.
    pub skip_refused: bool,
    /// The secret that routers present, in place of a random one. Only a tool that calls the worker directly needs it.
    pub call_token: Option<Secret>,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            registries: vec![DEFAULT_REGISTRY.parse().expect("a valid address")],
            listen: "127.0.0.1:0".to_owned(),
            advertise: None,
            token: None,
            tls: Tls::default(),
            allow_plaintext: false,
            build_id: None,
            max_calls: 4096,
            drain_time: DRAIN_TIME,
            skip_refused: false,
            call_token: None,
        }
    }
}

impl WorkerOptions {
    /// The defaults, changed by the `SKILLWAY_*` variables.
    pub fn from_env() -> Result<Self, SetupError> {
        let defaults = Self::default();
        let max_calls = setting("MAX_CALLS").map(|text| text.parse()).transpose();
        let drain_time = setting("DRAIN_TIME").map(|text| text.parse::<Period>()).transpose();
        Ok(Self {
            registries: addresses("REGISTRY", DEFAULT_REGISTRY)?,
            listen: setting("LISTEN").unwrap_or(defaults.listen),
            advertise: setting("ADVERTISE"),
            token: setting("TOKEN").map(Secret::from),
            tls: tls_settings()?,
            allow_plaintext: switch("ALLOW_PLAINTEXT")?,
            build_id: setting("BUILD_ID"),
            max_calls: max_calls
                .map_err(|error| SetupError(format!("SKILLWAY_MAX_CALLS: {error}")))?
                .unwrap_or(defaults.max_calls),
            drain_time: drain_time
                .map_err(|error| SetupError(format!("SKILLWAY_DRAIN_TIME: {error}")))?
                .map_or(DRAIN_TIME, |period| period.0),
            ..defaults
        })
    }

    pub(super) fn advertised(&self, listener: &Listener) -> Result<Address, SetupError> {
        listener.advertised(self.advertise.as_deref())?.ok_or_else(|| {
            SetupError(format!(
                "routers cannot connect to {}; say where they reach this worker with --advertise or SKILLWAY_ADVERTISE",
                listener.socket()
            ))
        })
    }
}
