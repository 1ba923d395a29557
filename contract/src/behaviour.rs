//! The parts of a contract that say how a run is judged, and what stands in for it.

use std::{fmt, str::FromStr};

use semver::VersionReq;
use serde::{Deserialize, Serialize};

/// A named Jinja expression over `input`, `output` and `context` that must be true of every result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    /// Shown when it fails.
    pub name: String,
    /// The expression.
    pub expression: String,
    /// What a failure does.
    #[serde(default)]
    pub severity: Severity,
}

/// What a failed assertion does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Withholds the result, and is logged as an error.
    Critical,
    /// Withholds the result.
    #[default]
    Error,
    /// Is only counted.
    Warning,
}

/// The states that a handler goes through, and the events by which it reports its moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateMachine {
    /// Where every run starts.
    pub initial: String,
    /// Where a result may be given; by default the states that nothing leaves.
    #[serde(default, rename = "final", skip_serializing_if = "Vec::is_empty")]
    pub finals: Vec<String>,
    /// The legal moves.
    pub transitions: Vec<Transition>,
}

/// One legal move.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    /// The state before.
    pub from: String,
    /// The event.
    pub on: String,
    /// The state after.
    pub to: String,
    /// An expression over `input` and `context` that must hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
}

impl StateMachine {
    /// Whether a result may be given in `state`.
    pub fn is_final(&self, state: &str) -> bool {
        match self.finals.is_empty() {
            true => self.transitions.iter().all(|transition| transition.from != state),
            false => self.finals.iter().any(|name| name == state),
        }
    }
}

/// What the caller gets when the skill cannot answer, tried in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fallback {
    /// A cached result up to a day past its TTL.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale_cache: bool,
    /// Another skill, called with the same arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// A message for the end user, which travels with the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// What a call costs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    /// The LLM tokens that a call spends, counted when its handler reports none.
    pub estimated_tokens: u32,
}

/// Another skill that takes the call, or none, in some situations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    /// An expression over `input` and `context`.
    pub when: String,
    /// The skill to call instead.
    #[serde(default, rename = "use", skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// Refuse the call instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disable: bool,
}

/// A skill's name, and optionally the versions that will do: `user_auth@^1`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Requirement {
    /// The name.
    pub name: String,
    /// `None` admits any version, and a skill without one.
    pub range: Option<VersionReq>,
}

impl Requirement {
    /// Whether this version will do.
    pub fn admits(&self, version: Option<&semver::Version>) -> bool {
        self.range.as_ref().is_none_or(|range| version.is_some_and(|version| range.matches(version)))
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, range)) = text.split_once('@') else { return Ok(Self { name: text.to_owned(), range: None }) };
        // Someone who writes a whole version means that one, where Cargo's rule would admit later ones.
        let exact = if range.trim().parse::<semver::Version>().is_ok() { "=" } else { "" };
        let range = format!("{exact}{range}")
            .parse()
            .map_err(|error| format!("{range:.64} is not a version range such as ^1.2: {error}"))?;
        Ok(Self { name: name.to_owned(), range: Some(range) })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.range.as_ref().map_or(Ok(()), |range| write!(formatter, "@{range}"))
    }
}

crate::units::string_conversions!(Requirement);

/// What is recorded of a skill's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Observability {
    /// Trace every run, or none, in place of the router's sampling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracing: Option<bool>,
    /// The least serious runs that are logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<LogLevel>,
    /// The metrics that the handler may report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
}

/// How serious a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// A success.
    #[serde(alias = "debug")]
    Info,
    /// A refusal, the skill's own error, or a success with a note.
    #[serde(alias = "warning")]
    Warn,
    /// Any other failure.
    Error,
    /// Above all runs.
    Off,
}

/// A metric of the skill's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// Lower-case letters, digits and `_`.
    pub name: String,
    /// How its values are kept.
    #[serde(rename = "type")]
    pub kind: MetricKind,
}

/// How a metric's values are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MetricKind {
    /// Added up.
    Counter,
    /// The last one.
    Gauge,
    /// Counted by size.
    Histogram,
}
