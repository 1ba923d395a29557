//! JWTs, checked against their issuer's published keys.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::Jwk};
use moka::sync::Cache;
use reqwest::Url;
use serde::Deserialize;
use skillway_proto::MeshError;

use super::{CredentialsFile, IssuerEntry, Principal, PrincipalEntry, TokenHash, User, hash, unauthenticated};
use crate::{SetupError, unix_ms};

/// A key that its issuer has withdrawn works for at most the sum of these two.
const KEYS_FRESH_FOR: Duration = Duration::from_secs(60);
const VERDICT_KEPT_FOR: Duration = Duration::from_secs(30);

/// An unknown key id fetches the keys again, but no more often than this.
const FETCH_INTERVAL: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_JWT_BYTES: usize = 16 << 10;
const MAX_JWKS_BYTES: usize = 1 << 20;

/// What a valid JWT stands for.
#[derive(Clone)]
pub(super) struct Verified {
    pub(super) principal: Arc<Principal>,
    pub(super) user: Option<Arc<User>>,
    expires_ms: u64,
}

pub(super) struct Issuers {
    issuers: Vec<Issuer>,
    subjects: HashMap<String, PrincipalEntry>,
    verdicts: Cache<TokenHash, Verified>,
}

struct Issuer {
    entry: IssuerEntry,
    source: KeySource,
    keys: parking_lot::Mutex<Keys>,
    fetching: tokio::sync::Mutex<()>,
}

enum KeySource {
    Url(Url),
    File(PathBuf),
}

#[derive(Default)]
struct Keys {
    keys: Vec<Jwk>,
    last_try: Option<Instant>,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    exp: f64,
    #[serde(default)]
    scope: Words,
    #[serde(default)]
    scp: Words,
    #[serde(default)]
    aud: Words,
}

/// Issuers write a list of scopes either as one string with spaces or as an array.
#[derive(Deserialize, Default)]
#[serde(untagged)]
enum Words {
    Text(String),
    List(Vec<String>),
    #[default]
    None,
}

impl Words {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::Text(text) => text.split_whitespace().map(str::to_owned).collect(),
            Self::List(words) => words,
            Self::None => Vec::new(),
        }
    }
}

impl Issuers {
    pub(super) fn new(file: CredentialsFile, path: &Path) -> Result<Self, SetupError> {
        let issuers = file.issuers.into_iter().map(|entry| {
            let source = KeySource::new(&entry.jwks, path)?;
            Ok(Issuer { entry, source, keys: Default::default(), fetching: Default::default() })
        });
        Ok(Self {
            issuers: issuers.collect::<Result<_, SetupError>>()?,
            subjects: file.principals.into_iter().map(|entry| (entry.name.clone(), entry)).collect(),
            verdicts: Cache::builder().max_capacity(100_000).time_to_live(VERDICT_KEPT_FOR).build(),
        })
    }

    pub(super) async fn verify(&self, jwt: &str) -> Result<Verified, MeshError> {
        let hash = hash(jwt);
        let verified = match self.verdicts.get(&hash) {
            Some(verified) => verified,
            None => self.check_signature(jwt).await.inspect(|verified| self.verdicts.insert(hash, verified.clone()))?,
        };
        if verified.expires_ms <= unix_ms() { Err(unauthenticated("the token has expired")) } else { Ok(verified) }
    }

    async fn check_signature(&self, jwt: &str) -> Result<Verified, MeshError> {
        let header = jsonwebtoken::decode_header(jwt).ok().filter(|_| jwt.len() <= MAX_JWT_BYTES);
        let header = header.ok_or_else(|| unauthenticated("the token is not known"))?;
        let refused = |error: jsonwebtoken::errors::Error| unauthenticated(format!("the JWT is refused: {error}"));
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(unauthenticated("a JWT must be signed with a public-key algorithm"));
        }
        // Read before it is verified only to find the issuer whose keys will verify it.
        let claimed: Claims = jsonwebtoken::dangerous::insecure_decode(jwt).map_err(refused)?.claims;
        let audiences = claimed.aud.into_vec();
        let named = self.issuers.iter().filter(|issuer| issuer.entry.issuer == claimed.iss);
        let issuer = named.max_by_key(|issuer| audiences.contains(&issuer.entry.audience));
        let issuer = issuer.ok_or_else(|| unauthenticated("the JWT's issuer is not trusted"))?;
        let key = DecodingKey::from_jwk(&issuer.key(header.kid.as_deref()).await?).map_err(refused)?;

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&issuer.entry.issuer]);
        validation.set_audience(&[&issuer.entry.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        let claims: Claims = jsonwebtoken::decode(jwt, &key, &validation).map_err(refused)?.claims;
        if claims.sub.is_empty() || claims.sub.len() > 256 {
            return Err(unauthenticated("the JWT's subject must take 1 to 256 bytes"));
        }
        Ok(self.grant(&issuer.entry, claims))
    }

    fn grant(&self, issuer: &IssuerEntry, claims: Claims) -> Verified {
        let name = format!("{}/{}", issuer.name, claims.sub);
        let mut scopes = [claims.scope.into_vec(), claims.scp.into_vec()].concat();
        // Only the credentials file can grant every scope; an issuer may let clients ask for any text.
        scopes.retain(|scope| scope != "*");
        let principal = match self.subjects.get(&name) {
            Some(own) => Principal::new(name, &own.roles, &[&own.scopes[..], &scopes].concat(), &own.skills),
            None => Principal::new(name, &issuer.roles, &scopes, &issuer.skills),
        };
        let user = issuer.users.then(|| Arc::new(User::new(claims.sub, scopes)));
        Verified { principal: Arc::new(principal), user, expires_ms: (claims.exp * 1000.0) as u64 }
    }
}

impl Issuer {
    async fn key(&self, id: Option<&str>) -> Result<Jwk, MeshError> {
        let find = || {
            let keys = &self.keys.lock().keys;
            match (id, &keys[..]) {
                (None, [only]) => Some(only.clone()),
                _ => keys.iter().find(|key| key.common.key_id.as_deref() == id).cloned(),
            }
        };
        self.refresh(if find().is_some() { KEYS_FRESH_FOR } else { FETCH_INTERVAL }).await;
        find().ok_or_else(|| unauthenticated("the JWT's key is not among its issuer's keys"))
    }

    /// Fetches the keys unless that was tried within `interval`. The last keys stay if the issuer is down.
    async fn refresh(&self, interval: Duration) {
        let due = || self.keys.lock().last_try.is_none_or(|tried| tried.elapsed() >= interval);
        if !due() {
            return;
        }
        let _only_fetch = self.fetching.lock().await;
        if due() {
            let fetched = self.source.fetch().await;
            let mut keys = self.keys.lock();
            keys.last_try = Some(Instant::now());
            match fetched {
                Ok(fetched) => keys.keys = fetched,
                Err(error) => {
                    tracing::warn!("cannot read the keys of {} from {}: {error}", self.entry.name, self.entry.jwks)
                }
            }
        }
    }
}

impl KeySource {
    fn new(location: &str, credentials: &Path) -> Result<Self, SetupError> {
        let Ok(url) = Url::parse(location) else { return Ok(Self::File(credentials.with_file_name(location))) };
        match (url.scheme(), url.host_str()) {
            ("https", _) | ("http", Some("localhost" | "127.0.0.1" | "[::1]")) => Ok(Self::Url(url)),
            _ => Err(SetupError::in_file(credentials, format!("the JWKS {location} must be an https URL or a file"))),
        }
    }

    async fn fetch(&self) -> Result<Vec<Jwk>, Box<dyn std::error::Error + Send + Sync>> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<serde_json::Value>,
        }
        let body = match self {
            Self::File(file) => tokio::fs::read(file).await?,
            Self::Url(url) => {
                let client =
                    reqwest::Client::builder().https_only(url.scheme() == "https").timeout(FETCH_TIMEOUT).build()?;
                let (mut response, mut body) = (client.get(url.clone()).send().await?.error_for_status()?, Vec::new());
                while let Some(chunk) = response.chunk().await?.filter(|_| body.len() < MAX_JWKS_BYTES) {
                    body.extend(chunk);
                }
                body
            }
        };
        // A key of a kind that we do not know must not hide the others.
        Ok(serde_json::from_slice::<KeySet>(&body)?.keys.into_iter().flat_map(serde_json::from_value).collect())
    }
}
