use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};
use skillway_proto::{MeshError, Reason};
use wildmatch::WildMatch;

/// What a principal is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Lists, selects and calls skills.
    Caller,
    /// Registers skills.
    Worker,
    /// Follows the catalogue and keeps the records of calls.
    Router,
    /// Decides on other principals' calls.
    Approver,
    /// Inspects and steers the mesh.
    Operator,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 5] = [Self::Caller, Self::Worker, Self::Router, Self::Approver, Self::Operator];
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Role {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

/// The scopes that someone holds.
#[derive(Debug)]
pub struct Scopes(Vec<String>);

impl Scopes {
    /// Whether `scope` is among them. `*` stands for all.
    pub fn hold(&self, scope: &str) -> bool {
        self.0.iter().any(|held| held == scope || held == "*")
    }
}

/// An authenticated party and what it may do.
#[derive(Debug)]
pub struct Principal {
    /// Its name; for a JWT, the issuer's name, a slash and the subject.
    pub name: String,
    /// Its scopes.
    pub scopes: Scopes,
    roles: Vec<Role>,
    /// `None` covers every skill without matching.
    skills: Option<Vec<WildMatch>>,
    local: bool,
}

/// An end user whose JWT was verified.
#[derive(Debug)]
pub struct User {
    /// The JWT's subject.
    pub name: String,
    /// The JWT's scopes.
    pub scopes: Scopes,
}

impl User {
    pub(super) fn new(name: String, scopes: Vec<String>) -> Self {
        Self { name, scopes: Scopes(scopes) }
    }
}

impl Principal {
    /// A principal whose `skills` are name patterns, in which `*` stands for any text.
    pub fn new(name: String, roles: &[Role], scopes: &[String], skills: &[String]) -> Self {
        let everything = skills.iter().any(|pattern| pattern == "*");
        let skills = (!everything).then(|| skills.iter().map(|pattern| WildMatch::new(pattern)).collect());
        Self { name, scopes: Scopes(scopes.to_vec()), roles: roles.to_vec(), skills, local: false }
    }

    /// The one user of a mesh without credentials.
    pub fn local() -> Self {
        let all = ["*".to_owned()];
        Self { local: true, ..Self::new("local".to_owned(), &Role::ALL, &all, &all) }
    }

    /// Whether this is the one user of a mesh without credentials.
    pub fn is_local(&self) -> bool {
        self.local
    }

    /// Whether one of its patterns covers the skill's name.
    pub fn covers(&self, skill: &str) -> bool {
        self.skills.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(skill)))
    }

    /// Whether it covers every name.
    pub fn covers_all(&self) -> bool {
        self.skills.is_none()
    }

    /// Refuses unless it has one of `roles`.
    pub fn require_role(&self, roles: &[Role]) -> Result<(), MeshError> {
        if roles.iter().any(|role| self.roles.contains(role)) {
            return Ok(());
        }
        let wanted: Vec<String> = roles.iter().map(Role::to_string).collect();
        Err(self.lacks(&format!("the role {}", wanted.join(" or "))))
    }

    /// Refuses unless it holds `scope`.
    pub fn require_scope(&self, scope: &str) -> Result<(), MeshError> {
        if self.scopes.hold(scope) { Ok(()) } else { Err(self.lacks(&format!("the scope `{scope}`"))) }
    }

    fn lacks(&self, what: &str) -> MeshError {
        MeshError::new(
            Reason::PermissionDenied,
            format!("this request needs {what}, which {:?} does not have", self.name),
        )
    }
}
