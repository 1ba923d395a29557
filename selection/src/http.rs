//! The one HTTP client, for the model hub and OpenAI-compatible APIs.

use std::{error::Error, sync::LazyLock, time::Duration};

use reqwest::{Client, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;

use crate::Endpoint;

const MAX_REPLY_BYTES: usize = 16 << 20;

/// Made on first use: a router that needs no network never loads the root certificates.
pub fn client() -> Result<&'static Client, String> {
    static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
        let name = concat!("skillway/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder().user_agent(name);
        client.connect_timeout(Duration::from_secs(5)).build().map_err(describe)
    });
    CLIENT.as_ref().map_err(String::clone)
}

/// Posts JSON and reads JSON. The error may be shown to callers, so it holds neither the address nor the reply.
pub async fn post<T: DeserializeOwned>(
    endpoint: &Endpoint,
    operation: &str,
    body: String,
    timeout: Duration,
) -> Result<T, String> {
    let mut request = client()?.post(endpoint.url(operation)).header(CONTENT_TYPE, "application/json");
    if let Some(key) = &endpoint.key {
        request = request.bearer_auth(key);
    }
    let mut response = request.body(body).timeout(timeout).send().await.map_err(describe)?;
    let mut reply = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        reply.extend_from_slice(&chunk);
        if reply.len() > MAX_REPLY_BYTES {
            return Err("its reply is larger than 16 MiB".into());
        }
    }
    let status = response.status();
    if !status.is_success() {
        tracing::warn!(?endpoint, %status, reply = ?String::from_utf8_lossy(&reply[..reply.len().min(300)]), "refused");
        return Err(format!("it answered {status}"));
    }
    serde_json::from_slice(&reply).map_err(|_| "its reply is malformed".into())
}

/// The root cause of a failed request.
pub fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it timed out".into();
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
