use std::{num::NonZeroUsize, path::PathBuf, str::FromStr, time::Duration};

use skillway_contract::{Contract, SideEffect};
use skillway_transport::{Address, Connector};
use wildmatch::WildMatch;

use crate::{SelectionOptions, TelemetryOptions};

/// How a router works.
#[derive(Clone)]
pub struct Options {
    /// The registries, any of which will do.
    pub registries: Vec<Address>,
    /// The TLS files and token for the registries.
    pub registry_connector: Connector,
    /// The TLS files for workers.
    pub worker_connector: Connector,
    /// How many threads serve calls.
    pub cores: NonZeroUsize,
    /// The most that arguments, or a result, may take; 64 MiB at most.
    pub max_payload_bytes: usize,
    /// How many calls each thread carries at once. Every 64 KiB of arguments counts as one more call.
    pub max_calls: usize,
    /// The memory for cached results.
    pub cache_bytes: u64,
    /// How long a stop waits for running calls.
    pub drain_time: Duration,
    /// The level-3 skills that run without an approval.
    pub allow: Vec<Allowance>,
    /// The side effects of skills that declare none.
    pub declare: Vec<Declaration>,
    /// How skills are picked.
    pub selection: SelectionOptions,
    /// Patterns of the principals and users who get every canary.
    pub canary_group: Vec<String>,
    /// The LLM tokens that one conversation may spend; 0 for no limit.
    pub conversation_budget: u64,
    /// A file that every run's record is added to, as a line of JSON.
    pub run_log: Option<PathBuf>,
    /// Patterns of the skills whose redacted arguments and results go into the records.
    pub capture: Vec<String>,
    /// Patterns of the names by which the HTTP port is reached, beside addresses and `localhost`.
    pub http_hosts: Vec<String>,
    /// The most skills that an MCP client is shown as tools. Past it, the client gets tools that find and call them.
    pub mcp_max_tools: usize,
    /// Patterns of the skills that are tools even then.
    pub mcp_pin: Vec<String>,
    /// Where traces, metrics and logs go.
    pub telemetry: TelemetryOptions,
}

/// Lets principals call level-3 skills without an approval: `SKILLS=PRINCIPAL,...`, or `SKILLS` for everyone. Both
/// sides are patterns.
#[derive(Clone, Debug)]
pub struct Allowance {
    skills: WildMatch,
    principals: Vec<WildMatch>,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (skills, principals) = text.split_once('=').unwrap_or((text, "*"));
        Ok(Self { skills: skill_pattern(skills)?, principals: items(principals).map(WildMatch::new).collect() })
    }
}

/// Gives side effects to the skills that declare none: `SKILLS=EFFECT,...`, or `SKILLS=` for none at all.
#[derive(Clone, Debug)]
pub struct Declaration {
    skills: WildMatch,
    effects: Vec<SideEffect>,
}

impl FromStr for Declaration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (skills, effects) = text.split_once('=').ok_or("write it like 'weather.*=read:network'")?;
        Ok(Self { skills: skill_pattern(skills)?, effects: items(effects).map(str::parse).collect::<Result<_, _>>()? })
    }
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn skill_pattern(text: &str) -> Result<WildMatch, String> {
    match text.trim() {
        pattern if pattern.is_empty() || pattern.contains([',', ' ']) => {
            Err(format!("{pattern:?} is not one skill name or pattern; give the setting once for each"))
        }
        pattern => Ok(WildMatch::new(pattern)),
    }
}

impl Options {
    /// Fills in the side effects that `contract` leaves out: those of every declaration that matches.
    pub(crate) fn declare_for(&self, contract: &mut Contract) {
        let mut matching =
            self.declare.iter().filter(|declaration| declaration.skills.matches(&contract.name)).peekable();
        if contract.side_effects.is_none() && matching.peek().is_some() {
            contract.side_effects = Some(matching.flat_map(|declaration| declaration.effects.clone()).collect());
        }
    }

    pub(crate) fn is_in_canary_group(&self, principal: &str, user: &str) -> bool {
        matches_any(&self.canary_group, principal) || (!user.is_empty() && matches_any(&self.canary_group, user))
    }

    pub(crate) fn pins(&self, skill: &str) -> bool {
        matches_any(&self.mcp_pin, skill)
    }

    pub(crate) fn captures(&self, skill: &str) -> bool {
        matches_any(&self.capture, skill)
    }

    pub(crate) fn allows(&self, principal: &str, skill: &str) -> bool {
        self.allow.iter().any(|allowance| {
            allowance.skills.matches(skill) && allowance.principals.iter().any(|pattern| pattern.matches(principal))
        })
    }
}
