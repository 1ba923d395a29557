use std::{convert::Infallible, fmt, str::FromStr, sync::Arc};

use subtle::ConstantTimeEq;
use tonic::metadata::MetadataMap;

/// A token or password. It does not print.
#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    /// A new token of 192 random bits.
    pub fn random() -> Self {
        format!("sw_{}", random_hex::<24>()).into()
    }

    /// The secret itself.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether `other` is this secret, in a time that does not tell how much of it matched.
    pub fn matches(&self, other: &str) -> bool {
        self.0.as_bytes().ct_eq(other.as_bytes()).into()
    }
}

impl<T: AsRef<str>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.as_ref().trim().into())
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}

/// Sixteen random hexadecimal digits.
pub fn random_id() -> String {
    random_hex::<8>()
}

fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

/// `text` with each of the secrets blanked out, for an exception's message on its way to a log.
pub fn without_secrets<'a>(text: &str, secrets: impl IntoIterator<Item = &'a String>) -> String {
    let secrets = secrets.into_iter().filter(|secret| !secret.is_empty());
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "<secret>"))
}

/// The token in a request's `authorization` metadata.
pub fn bearer_token(metadata: &MetadataMap) -> Option<&str> {
    bearer_header(metadata.as_ref())
}

/// The token in a request's `authorization` header.
pub fn bearer_header(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(http::header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
