use std::{collections::BTreeMap, time::Duration};

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{
    Assertion, Cache, Cost, Fallback, Level, Observability, Period, Problem, RateLimit, Requirement, Retry, Schema,
    SideEffect, StateMachine, Variant, json::Json,
};

/// The most that a contract may take as JSON text.
pub const MAX_CONTRACT_BYTES: usize = 256 << 10;

/// How deep dependencies may nest.
pub const MAX_DEPENDENCY_DEPTH: usize = 8;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// All that the mesh knows about a skill. Only `name` is required.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// 1 to 128 letters of any script, digits, `_`, `-` and `.`.
    pub name: String,
    /// A versioned skill's interface never changes; an unversioned one's may.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "crate::units::version")]
    pub version: Option<Version>,
    /// What the skill does.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub description: String,
    /// The requests that it is for.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub when_to_use: String,
    /// Similar requests that it is not for.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub when_not_to_use: String,
    /// The groups that it belongs to.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub tags: Vec<String>,
    /// Phrases that give a request this skill's tags.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub keywords: Vec<String>,
    /// It is a candidate only for requests with these tags.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub requires_tags: Vec<String>,
    /// Requests that should pick it.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub examples: Vec<String>,
    /// The higher wins a near tie.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Skills that it wins against when both match.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub prefer_over: Vec<String>,
    /// Whether it is found only by name or tag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,

    /// What the arguments must fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input_schema: Option<Schema>,
    /// What the result must fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output_schema: Option<Schema>,
    /// For a JSON Pointer into the arguments: other spellings of a value, and the value that each stands for.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub aliases: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
    /// What must hold of the arguments and the caller.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub preconditions: Vec<Check>,
    /// What must hold of a result.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub assertions: Vec<Assertion>,
    /// JSON Pointers to the parts of a result that never leave the router.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub redact: Vec<String>,
    /// A template for a short text that a model can read in place of the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Option<String>,

    /// What it touches. An empty list means nothing at all; `None` means that nobody said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub side_effects: Option<Vec<SideEffect>>,
    /// Whether running it twice is as good as once. Implied by level 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotent: Option<bool>,
    /// The scopes that a caller needs, all of them.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub permissions: Vec<String>,
    /// The names of the caller's credentials that the handler is given.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub credentials: Vec<String>,
    /// The time for each attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Period>,
    /// How an idempotent skill is tried again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: Option<Retry>,
    /// How often it may run, across the mesh.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate_limit: Option<RateLimit>,
    /// How many calls each worker runs at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_concurrency: Option<u32>,
    /// With no worker it stays listed, and calls wait this long for one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cold_start: Option<Period>,
    /// Who shares its results, and for how long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache: Option<Cache>,
    /// What the caller gets when it cannot answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Option<Fallback>,
    /// What a call costs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Option<Cost>,
    /// The skills that run before every call, and whose results the handler gets.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub dependencies: Vec<Requirement>,
    /// What takes its place in some situations; the first that applies.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub variants: Vec<Variant>,
    /// The moves that its handler may report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_machine: Option<StateMachine>,
    /// What is recorded of its runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observability: Option<Observability>,
}

/// A named Jinja expression that must be true.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// Shown to the caller when the check fails.
    pub name: String,
    /// The expression.
    pub expression: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A YAML key with nothing after it is null, and means the same as leaving the key out.
fn or_default<'de, D: serde::Deserializer<'de>, T: Default + Deserialize<'de>>(source: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

impl Contract {
    /// A contract with only a name.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Reads a contract from JSON text. It checks the shape; `compile` checks the meaning.
    pub fn from_json(text: &str) -> Result<Self, Problem> {
        if text.len() > MAX_CONTRACT_BYTES {
            return Err(Problem::too_large(text.len()));
        }
        Json::parse(text)?;
        serde_json::from_str(text).map_err(|error| Problem::from_serde(&error, &[]))
    }

    /// The contract as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a contract has only string keys")
    }

    /// The version as text; empty if there is none.
    pub fn version_text(&self) -> String {
        self.version.as_ref().map(Version::to_string).unwrap_or_default()
    }

    /// How much harm a call can do. Undeclared side effects count as the worst.
    pub fn level(&self) -> Level {
        match &self.side_effects {
            Some(effects) => effects.iter().map(SideEffect::level).max().unwrap_or(Level::Read),
            None => Level::External,
        }
    }

    /// Whether a call that may have run can be sent again.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent.unwrap_or(self.level() == Level::Read)
    }

    /// The declared cost of a call; 0 if there is none.
    pub fn estimated_tokens(&self) -> u64 {
        self.cost.map_or(0, |cost| cost.estimated_tokens.into())
    }

    /// Whether a result needs more than validation before the caller gets it.
    pub fn shapes_results(&self) -> bool {
        !self.assertions.is_empty() || !self.redact.is_empty() || self.summary.is_some()
    }

    /// The other skills that it names, but for its dependencies.
    pub fn stand_ins(&self) -> impl Iterator<Item = &String> {
        let fallback = self.fallback.iter().filter_map(|fallback| fallback.skill.as_ref());
        self.variants.iter().filter_map(|variant| variant.skill.as_ref()).chain(fallback)
    }

    /// The time for each attempt.
    pub fn attempt_timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0)
    }
}
