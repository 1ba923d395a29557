//! What one skill's processes may do: what its contract declares, widened by the operator's grants.

use std::{ffi::OsString, path::PathBuf};

use skillway_contract::{Contract, SideEffect, Verb};
use wildmatch::WildMatch;

use crate::{Grant, Options};

const MEMORY: u64 = 1 << 30;
const PROCESSES: usize = 64;
/// The largest result that a router can be set to take.
const OUTPUT: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub skill: String,
    pub sandboxed: bool,
    pub network: bool,
    /// Whether its network includes the mesh's own ports.
    pub reaches_mesh: bool,
    pub writes_workspace: bool,
    pub reads: Vec<PathBuf>,
    pub writes: Vec<PathBuf>,
    /// Patterns of the worker's variables that are passed on.
    pub env: Vec<String>,
    /// Bytes, for all its processes together.
    pub memory: u64,
    pub processes: usize,
    /// Bytes, for each of stdout and stderr.
    pub output: usize,
}

impl Policy {
    pub(crate) fn new(contract: &Contract, options: &Options) -> Self {
        let name = &contract.name;
        let declared = || options.declared.iter().find_map(|setting| setting.for_skill(name));
        let effects = contract.side_effects.as_deref().or_else(declared).unwrap_or_default();
        let goes_out =
            |effect: &SideEffect| matches!(effect.verb, Verb::Send | Verb::Call) || effect.resource == "network";
        let writes = |effect: &SideEffect| {
            matches!(effect.verb, Verb::Write | Verb::Delete)
                && !["cache", "network"].contains(&effect.resource.as_str())
        };
        let mut policy = Self {
            skill: name.clone(),
            sandboxed: true,
            network: effects.iter().any(goes_out),
            reaches_mesh: options.closed_ports.is_empty(),
            writes_workspace: effects.iter().any(writes),
            reads: Vec::new(),
            writes: Vec::new(),
            env: Vec::new(),
            memory: MEMORY,
            processes: PROCESSES,
            output: OUTPUT,
        };
        for grant in options.grants_for(name).cloned() {
            match grant {
                Grant::Network => policy.network = true,
                Grant::Mesh => policy.reaches_mesh = true,
                Grant::WriteWorkspace => policy.writes_workspace = true,
                Grant::Read(path) => policy.reads.push(path),
                Grant::Write(path) => policy.writes.push(path),
                Grant::Env(pattern) => policy.env.push(pattern),
                Grant::Memory(bytes) => policy.memory = bytes,
                Grant::Processes(count) => policy.processes = count,
                Grant::Output(bytes) => policy.output = bytes,
                Grant::Unsandboxed => policy.sandboxed = false,
                Grant::Credential(_) | Grant::Time(_) | Grant::Trust => {}
            }
        }
        policy
    }

    pub(crate) fn is_fenced(&self) -> bool {
        self.sandboxed && self.network && !self.reaches_mesh
    }

    /// The worker's variables that are passed on. No pattern reaches the worker's own settings, which hold its token.
    pub(crate) fn variables(&self) -> Vec<(OsString, OsString)> {
        let is_passed = |name: &str| {
            let matches = |pattern: &String| !name.starts_with("SKILLWAY_") && WildMatch::new(pattern).matches(name);
            self.env.iter().any(|pattern| pattern == name || matches(pattern))
        };
        std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)).collect()
    }
}
