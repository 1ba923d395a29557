//! What the operator says: where the skills are, and what they may do.

use std::{path::PathBuf, str::FromStr, time::Duration};

use bytesize::ByteSize;
use skillway_contract::{Period, SideEffect};
use wildmatch::WildMatch;

use crate::definition::Definition;

/// What to serve, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Skill folders, folders of them, `mcpServers` files, `.jsonl` catalogues, and git libraries as `URL@TAG`.
    pub paths: Vec<String>,
    /// Where scripts run. It is made if it is missing.
    pub workspace: PathBuf,
    /// Unless empty, only the skills with one of these tags, or in a folder so named, are served.
    pub tags: Vec<String>,
    /// What skills may do beyond their contracts. Of two that set one limit, the later counts.
    pub grants: Vec<ByPattern<Grant>>,
    /// The side effects of skills that declare none, which their sandbox then follows.
    pub declared: Vec<ByPattern<SideEffect>>,
    /// Files and folders that no script may see, even inside the workspace.
    pub hidden: Vec<PathBuf>,
    /// The ports of a mesh that asks for no token. A script that reached them could approve calls.
    pub closed_ports: Vec<u16>,
    /// Where git libraries and Python environments are kept; by default in the user's cache folder.
    pub cache: Option<PathBuf>,
}

impl Options {
    pub(crate) fn cache_folder(&self) -> anyhow::Result<PathBuf> {
        let default = || Some(dirs::cache_dir()?.join("skillway"));
        let folder = self.cache.clone().or_else(default);
        Ok(std::path::absolute(folder.ok_or_else(|| anyhow::anyhow!("there is no cache folder; set --skill-cache"))?)?)
    }

    pub(crate) fn serves(&self, skill: &Definition) -> bool {
        let mut tags = skill.contract.tags.iter().chain(&skill.groups);
        self.tags.is_empty() || tags.any(|tag| self.tags.contains(tag))
    }

    pub(crate) fn grants_for<'a>(&'a self, skill: &'a str) -> impl Iterator<Item = &'a Grant> {
        self.grants.iter().filter_map(|setting| setting.for_skill(skill)).flatten()
    }
}

/// Values for the skills whose names match a pattern, written `PATTERN=a,b`.
#[derive(Clone, Debug)]
pub struct ByPattern<T> {
    pattern: WildMatch,
    values: Vec<T>,
}

impl<T> ByPattern<T> {
    /// Gives `values` to the skills that match `pattern`, in which `*` stands for anything.
    pub fn new(pattern: &str, values: Vec<T>) -> Self {
        Self { pattern: WildMatch::new(pattern), values }
    }

    pub(crate) fn for_skill(&self, name: &str) -> Option<&[T]> {
        self.pattern.matches(name).then_some(&self.values)
    }
}

impl<T: FromStr<Err = String>> FromStr for ByPattern<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (pattern, values) = text.split_once('=').ok_or("write a skill name or pattern, `=`, and the values")?;
        let values = values.split(',').map(str::trim).filter(|value| !value.is_empty()).map(str::parse);
        Ok(Self::new(pattern.trim(), values.collect::<Result<_, _>>()?))
    }
}

/// One thing that the operator allows a skill.
#[derive(Clone, Debug, PartialEq)]
pub enum Grant {
    /// `network`.
    Network,
    /// `mesh`: its network includes the closed ports.
    Mesh,
    /// `write`: in the workspace.
    WriteWorkspace,
    /// `read:PATH`.
    Read(PathBuf),
    /// `write:PATH`.
    Write(PathBuf),
    /// `env:NAME`: the worker's variables whose names match this pattern.
    Env(String),
    /// `credential:NAME`: a credential that callers send.
    Credential(String),
    /// `memory:SIZE`, in bytes.
    Memory(u64),
    /// `processes:COUNT`.
    Processes(usize),
    /// `output:SIZE`, in bytes.
    Output(usize),
    /// `time:DURATION`: the skill's timeout, in place of its own.
    Time(Duration),
    /// `trust`: an MCP tool's annotations are taken as its side effects.
    Trust,
    /// `unsandboxed`: it runs with the worker's own access to files and the network.
    Unsandboxed,
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, value) = text.split_once(':').map_or((text, None), |(kind, value)| (kind, Some(value.trim())));
        let size = |value: &str| value.parse().map(|ByteSize(bytes)| bytes).map_err(|error| format!("{text}: {error}"));
        let path = |value| std::fs::canonicalize(value).map_err(|error| format!("{text}: {error}"));
        Ok(match (kind, value) {
            ("network", None) => Self::Network,
            ("mesh", None) => Self::Mesh,
            ("write", None) => Self::WriteWorkspace,
            ("trust", None) => Self::Trust,
            ("unsandboxed", None) => Self::Unsandboxed,
            ("read", Some(value)) => Self::Read(path(value)?),
            ("write", Some(value)) => Self::Write(path(value)?),
            ("env", Some(name)) => Self::Env(name.to_owned()),
            ("credential", Some(name)) => Self::Credential(name.to_owned()),
            ("memory", Some(value)) => Self::Memory(size(value)?),
            ("output", Some(value)) => Self::Output(size(value)? as usize),
            ("processes", Some(count)) => Self::Processes(count.parse().map_err(|error| format!("{text}: {error}"))?),
            ("time", Some(value)) => Self::Time(value.parse::<Period>()?.0),
            _ => {
                return Err(format!(
                    "{text:?} is not a grant; use network, mesh, write, read:PATH, write:PATH, env:NAME, \
                     credential:NAME, memory:SIZE, processes:COUNT, output:SIZE, time:DURATION, trust or unsandboxed"
                ));
            }
        })
    }
}
