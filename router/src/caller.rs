//! Who is asking, and which skills exist for them.

use std::sync::Arc;

use http::HeaderMap;
use skillway_contract::{Contract, Level};
use skillway_proto::{MeshError, Reason};
use skillway_transport::{
    auth::{Principal, Role, User},
    bearer_header,
};

use crate::mesh::Mesh;

/// What a request's headers say about it. On a stream they stand for every call.
#[derive(Default)]
pub(crate) struct Envelope {
    pub(crate) token: Option<String>,
    pub(crate) user_token: String,
    pub(crate) traceparent: String,
    pub(crate) tracestate: String,
}

impl Envelope {
    pub(crate) fn read(headers: &HeaderMap) -> Self {
        let mut envelope = Self { token: bearer_header(headers).map(str::to_owned), ..Self::default() };
        for (name, value) in headers {
            let field = match name.as_str() {
                "x-user-token" => &mut envelope.user_token,
                "traceparent" => &mut envelope.traceparent,
                "tracestate" => &mut envelope.tracestate,
                _ => continue,
            };
            *field = String::from_utf8_lossy(value.as_bytes()).into_owned();
        }
        envelope
    }
}

/// A principal with the caller role, and the verified end user that it acts for, if any.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) principal: Arc<Principal>,
    pub(crate) user: Option<Arc<User>>,
    /// The skills that only the canary group is shown, if this caller is not in it.
    unreleased: Option<imbl::OrdSet<Arc<str>>>,
}

impl Caller {
    /// The caller behind a request.
    pub(crate) async fn of(mesh: &Mesh, envelope: &Envelope) -> Result<Self, MeshError> {
        let caller = Self::authenticate(mesh, envelope.token.as_deref(), &envelope.user_token).await?;
        let user = caller.user.as_ref().map_or("", |user| &user.name);
        let unreleased = mesh.catalogue.snapshot().ok().map(|snapshot| snapshot.unreleased.clone());
        let unreleased = unreleased
            .filter(|names| !names.is_empty() && !mesh.options.is_in_canary_group(&caller.principal.name, user));
        Ok(Self { unreleased, ..caller })
    }

    pub(crate) async fn authenticate(mesh: &Mesh, token: Option<&str>, user_token: &str) -> Result<Self, MeshError> {
        let principal = mesh.authenticator.admit_token(token, &[Role::Caller]).await?;
        let user = if user_token.is_empty() { None } else { Some(mesh.authenticator.verify_user(user_token).await?) };
        Ok(Self { principal, user, unreleased: None })
    }

    /// Whether the skill exists for this caller. With a verified user, only the scopes that both hold count.
    pub(crate) fn may_call(&self, contract: &Contract) -> bool {
        let holds = |scope: &String| {
            self.principal.scopes.hold(scope) && self.user.as_ref().is_none_or(|user| user.scopes.hold(scope))
        };
        self.principal.covers(&contract.name)
            && contract.permissions.iter().all(holds)
            && self.unreleased.as_ref().is_none_or(|names| !names.contains(contract.name.as_str()))
    }

    /// Whether [`Self::may_call`] holds for every skill that needs no permissions.
    pub(crate) fn may_call_unguarded(&self) -> bool {
        self.principal.covers_all() && self.unreleased.is_none()
    }

    pub(crate) fn needs_approval(&self, mesh: &Mesh, contract: &Contract) -> bool {
        contract.level() == Level::External && !mesh.options.allows(&self.principal.name, &contract.name)
    }

    /// The end user's name: the verified one, or else the one that the caller claims.
    pub(crate) fn user_name(&self, claimed: String) -> Result<String, MeshError> {
        match &self.user {
            Some(user) if !claimed.is_empty() && claimed != user.name => {
                Err(MeshError::new(Reason::InvalidRequest, "`user` is not the subject of the user's token"))
            }
            Some(user) => Ok(user.name.clone()),
            None => Ok(claimed),
        }
    }

    /// Whether both stand for the same grants, which a reload of the credentials replaces.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.principal, &other.principal)
            && self.user.as_ref().map(Arc::as_ptr) == other.user.as_ref().map(Arc::as_ptr)
    }
}
