//! The credentials file, which holds no secret: only hashes of tokens and the addresses of public keys.

use std::{collections::HashSet, fs, path::Path, time::UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Role, TokenHash, hash};
use crate::{Secret, SetupError};

const FORMAT: u32 = 1;

/// Who may use a mesh.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialsFile {
    format: u32,
    /// The parties, with their tokens.
    #[serde(default, rename = "principal", skip_serializing_if = "Vec::is_empty")]
    pub principals: Vec<PrincipalEntry>,
    /// Those whose JWTs are trusted.
    #[serde(default, rename = "issuer", skip_serializing_if = "Vec::is_empty")]
    pub issuers: Vec<IssuerEntry>,
}

/// A party and what it may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrincipalEntry {
    /// Its name. `issuer/subject` gives one JWT subject rights of its own.
    pub name: String,
    /// Its roles.
    pub roles: Vec<Role>,
    /// Its scopes.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Patterns of the skill names that it may call, register or approve.
    pub skills: Vec<String>,
    /// Its tokens; more than one while they are being rotated.
    #[serde(default)]
    pub tokens: Vec<TokenEntry>,
}

/// A token's hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenEntry {
    /// SHA-256 of the token, in hexadecimal.
    pub sha256: String,
    /// When it stops working, in RFC 3339 and UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

/// A source of JWTs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuerEntry {
    /// A short name, which prefixes the names of its principals.
    pub name: String,
    /// The `iss` claim.
    pub issuer: String,
    /// What the `aud` claim must hold.
    pub audience: String,
    /// The URL of its JWKS, or a file.
    pub jwks: String,
    /// The roles of any of its subjects. With none, its JWTs serve only to verify end users.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// The skill patterns of any of its subjects.
    #[serde(default)]
    pub skills: Vec<String>,
    /// Whether its JWTs can verify end users. One issuer at most may, since two could use the same subject.
    #[serde(default = "yes")]
    pub users: bool,
}

fn yes() -> bool {
    true
}

impl Default for CredentialsFile {
    fn default() -> Self {
        Self { format: FORMAT, principals: Vec::new(), issuers: Vec::new() }
    }
}

impl CredentialsFile {
    /// Reads and checks the file.
    pub fn read(path: &Path) -> Result<Self, SetupError> {
        let text = fs::read_to_string(path).map_err(|error| SetupError::in_file(path, error))?;
        let file: Self = toml::from_str(&text).map_err(|error| SetupError::in_file(path, error))?;
        file.check().map_err(|cause| SetupError::in_file(path, cause))?;
        Ok(file)
    }

    /// Says what is wrong with the entries, taken together.
    pub fn check(&self) -> Result<(), String> {
        if self.format != FORMAT {
            return Err(format!("this release reads format {FORMAT}, not {}", self.format));
        }
        let mut names = HashSet::new();
        for name in self.principals.iter().map(|entry| &entry.name).chain(self.issuers.iter().map(|entry| &entry.name))
        {
            if name.is_empty() || name.len() > 256 || name.contains(char::is_control) {
                return Err(format!("{name:?} is not a name; use 1 to 256 bytes of printable text"));
            }
            if !names.insert(name) {
                return Err(format!("the name {name:?} stands twice"));
            }
        }
        let with_tokens = self.principals.iter().filter(|entry| !entry.tokens.is_empty()).map(|entry| &entry.name);
        if let Some(name) =
            with_tokens.chain(self.issuers.iter().map(|entry| &entry.name)).find(|name| name.contains('/'))
        {
            return Err(format!("{name:?} has a slash, which is kept for the subjects of JWTs"));
        }
        if self.issuers.iter().filter(|issuer| issuer.users).count() > 1 {
            return Err("only one issuer may verify end users; set `users = false` on the others".to_owned());
        }
        Ok(())
    }
}

impl TokenEntry {
    /// The entry for `token`.
    pub fn new(token: &Secret, expires: Option<std::time::SystemTime>) -> Self {
        let expires = expires.map(|time| humantime::format_rfc3339_seconds(time).to_string());
        Self { sha256: hex::encode(hash(token.expose())), expires }
    }

    /// The hash, and the expiry in milliseconds since the Unix epoch.
    pub(super) fn parse(&self) -> Result<(TokenHash, Option<u64>), &'static str> {
        let mut hash = TokenHash::default();
        hex::decode_to_slice(&self.sha256, &mut hash).map_err(|_| "needs a `sha256` of 64 hexadecimal digits")?;
        let expiry = self.expires.as_deref().map(humantime::parse_rfc3339_weak).transpose();
        let expiry = expiry.map_err(|_| "needs an `expires` like \"2030-01-31T00:00:00Z\"")?;
        Ok((hash, expiry.map(|time| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)))
    }
}
