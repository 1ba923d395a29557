use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// How much harm a call can do, and so what it takes to make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Changes nothing. Runs.
    Read = 1,
    /// Writes. Runs when permissions and preconditions hold.
    Write = 2,
    /// Sends, calls out, deletes, or does not say. Needs an approval or an allow-list.
    External = 3,
}

/// What a skill does to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verb {
    /// Looks without changing.
    Read,
    /// Changes.
    Write,
    /// Sends a message.
    Send,
    /// Has an outside service act.
    Call,
    /// Removes.
    Delete,
}

impl Verb {
    const ALL: [Self; 5] = [Self::Read, Self::Write, Self::Send, Self::Call, Self::Delete];

    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Send => "send",
            Self::Call => "call",
            Self::Delete => "delete",
        }
    }
}

/// One thing that a skill touches, written `verb:resource`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SideEffect {
    /// What is done.
    pub verb: Verb,
    /// What it is done to.
    pub resource: String,
}

impl SideEffect {
    /// The level that this effect alone gives a skill.
    pub fn level(&self) -> Level {
        match self.verb {
            Verb::Read => Level::Read,
            Verb::Write if self.resource == "cache" => Level::Read,
            Verb::Write => Level::Write,
            Verb::Send | Verb::Call | Verb::Delete => Level::External,
        }
    }
}

impl FromStr for SideEffect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spelled_out = match text {
            "READ_ONLY" => "read:database",
            "WRITE_DB" => "write:database",
            "SEND_MESSAGE" => "send:message",
            "CALL_EXTERNAL_API" => "call:external_api",
            other => other,
        };
        let (verb, resource) = spelled_out.split_once(':').unwrap_or_default();
        match (Verb::ALL.into_iter().find(|known| known.name() == verb.trim()), resource.trim()) {
            (Some(verb), resource) if !resource.is_empty() => Ok(Self { verb, resource: resource.to_owned() }),
            _ => Err(format!(
                "{text:?} is not a side effect; write read:, write:, send:, call: or delete: and what it touches, \
                 such as read:orders"
            )),
        }
    }
}

impl fmt::Display for SideEffect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.verb.name(), self.resource)
    }
}

crate::units::string_conversions!(SideEffect);
