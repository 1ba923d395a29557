//! Who is asking: tokens and JWTs, checked against a credentials file that reloads by itself.

mod file;
mod jwt;
mod principal;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use arc_swap::ArcSwap;
pub use file::{CredentialsFile, IssuerEntry, PrincipalEntry, TokenEntry};
use jwt::{Issuers, Verified};
pub use principal::{Principal, Role, Scopes, User};
use sha2::{Digest, Sha256};
use skillway_proto::{MeshError, Reason};
use tonic::Request;

use crate::{SetupError, bearer_token, reload::Reloading, unix_ms};

const RELOAD_INTERVAL: Duration = Duration::from_millis(500);

type TokenHash = [u8; 32];

fn hash(token: &str) -> TokenHash {
    Sha256::digest(token).into()
}

fn unauthenticated(message: impl Into<String>) -> MeshError {
    MeshError::new(Reason::Unauthenticated, message)
}

/// Checks tokens. Clones share the credentials.
#[derive(Clone)]
pub struct Authenticator(Mode);

#[derive(Clone)]
enum Mode {
    Open(Arc<Principal>),
    Checked(Arc<ArcSwap<Credentials>>),
}

struct Credentials {
    /// Each token's principal, and when the token expires.
    tokens: HashMap<TokenHash, (Arc<Principal>, Option<u64>)>,
    issuers: Issuers,
}

impl Authenticator {
    /// With no file, every request is from the one local user, who holds every role and scope.
    pub fn new(file: Option<&Path>) -> Result<Self, SetupError> {
        let Some(file) = file.map(Path::to_owned) else { return Ok(Self(Mode::Open(Arc::new(Principal::local())))) };
        let source = Reloading::new(vec![file.clone()], move || Credentials::read(&file).map(Arc::new))?;
        let current = Arc::new(ArcSwap::new(source.get()));
        let watched = Arc::downgrade(&current);
        std::thread::spawn(move || follow(&source, &watched));
        Ok(Self(Mode::Checked(current)))
    }

    /// Whether requests need a token.
    pub fn is_secured(&self) -> bool {
        matches!(self.0, Mode::Checked(_))
    }

    /// The principal that `token` stands for now. It is cheap enough to ask for every message of a stream.
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Arc<Principal>, MeshError> {
        let credentials = match &self.0 {
            Mode::Open(local) => return Ok(local.clone()),
            Mode::Checked(credentials) => credentials,
        };
        let token =
            token.ok_or_else(|| unauthenticated("a token is needed: pass --token, or `authorization: Bearer`"))?;
        match credentials.load().tokens.get(&hash(token)) {
            Some((_, Some(expiry))) if *expiry <= unix_ms() => return Err(unauthenticated("the token has expired")),
            Some((principal, _)) => return Ok(principal.clone()),
            None => {}
        }
        Ok(Box::pin(self.verify_jwt(token)).await?.principal)
    }

    /// The principal behind a gRPC request, which must have one of `roles`.
    pub fn admit<'a, T>(
        &'a self,
        request: &'a Request<T>,
        roles: &'a [Role],
    ) -> impl Future<Output = Result<Arc<Principal>, MeshError>> + use<'a, T> {
        self.admit_token(bearer_token(request.metadata()), roles)
    }

    /// The principal behind `token`, which must have one of `roles`.
    pub async fn admit_token(&self, token: Option<&str>, roles: &[Role]) -> Result<Arc<Principal>, MeshError> {
        let principal = self.authenticate(token).await?;
        principal.require_role(roles)?;
        Ok(principal)
    }

    /// The end user that a JWT names.
    pub async fn verify_user(&self, jwt: &str) -> Result<Arc<User>, MeshError> {
        let verified = Box::pin(self.verify_jwt(jwt)).await;
        let user =
            verified.and_then(|jwt| jwt.user.ok_or_else(|| unauthenticated("its issuer is set to `users = false`")));
        user.map_err(|error| unauthenticated(format!("the user's token is refused: {}", error.message)))
    }

    async fn verify_jwt(&self, jwt: &str) -> Result<Verified, MeshError> {
        match &self.0 {
            Mode::Open(_) => Err(unauthenticated("no issuer is set up; add an [[issuer]] to a credentials file")),
            Mode::Checked(credentials) => credentials.load_full().issuers.verify(jwt).await,
        }
    }
}

fn follow(source: &Reloading<Arc<Credentials>>, current: &Weak<ArcSwap<Credentials>>) {
    while let Some(current) = current.upgrade() {
        current.store(source.get());
        std::thread::sleep(RELOAD_INTERVAL);
    }
}

impl Credentials {
    fn read(path: &Path) -> Result<Self, SetupError> {
        let file = CredentialsFile::read(path)?;
        let mut tokens = HashMap::new();
        for entry in &file.principals {
            let principal = Arc::new(Principal::new(entry.name.clone(), &entry.roles, &entry.scopes, &entry.skills));
            for token in &entry.tokens {
                let problem = |cause| SetupError::in_file(path, format!("a token of {:?} {cause}", entry.name));
                let (hash, expiry) = token.parse().map_err(problem)?;
                if tokens.insert(hash, (principal.clone(), expiry)).is_some() {
                    return Err(problem("stands twice in the file"));
                }
            }
        }
        Ok(Self { tokens, issuers: Issuers::new(file, path)? })
    }
}
