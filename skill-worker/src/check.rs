//! Reading skills without serving or running them.

use std::path::PathBuf;

use skillway_contract::{Contract, manifest::FileError};

use crate::{
    Options,
    load::{Library, Names},
};

/// What [`check`] found.
#[derive(Debug)]
pub struct Checked {
    /// The skills that would be served, but for the tools of MCP servers, which are known only once they run.
    pub skills: Vec<CheckedSkill>,
    /// The names of the MCP servers that would be started.
    pub servers: Vec<String>,
    /// The mistakes that keep a skill from loading.
    pub errors: Vec<FileError>,
    /// What loads, but departs from its specification or needs a look.
    pub warnings: Vec<FileError>,
}

/// A skill that loads.
#[derive(Debug)]
pub struct CheckedSkill {
    /// Its contract, with the name that it would be served under.
    pub contract: Contract,
    /// Its folder, or the catalogue that lists it.
    pub origin: PathBuf,
    /// Whether its author wrote the schemas, as against a SKILL.md, which has none.
    pub typed: bool,
    /// Whether a validator checks its results on the worker.
    pub validated: bool,
}

impl CheckedSkill {
    /// A remark on the skill as a whole.
    pub fn note(&self, message: String) -> FileError {
        let manifests = ["skill.yaml", "skill.yml", "SKILL.md"].map(|name| self.origin.join(name));
        match manifests.iter().find(|file| file.is_file()) {
            Some(file) => FileError::new(file, Some(1), message),
            None => FileError::new(&self.origin, None, message),
        }
    }
}

/// Reads the skills at `options.paths` as the worker would, and parses their Python files. It blocks.
pub fn check(options: &Options) -> anyhow::Result<Checked> {
    let mut scan = Library::open(options)?.scan(usize::MAX);
    let named = Names::default().assign(&scan.definitions, &mut scan.warnings);
    let skills = named.into_iter().map(|(name, definition)| CheckedSkill {
        contract: Contract { name, ..definition.contract.clone() },
        origin: definition.origin.clone(),
        validated: definition.folder().is_some_and(|folder| !folder.code.validators.is_empty()),
        typed: definition.folder().is_none_or(|folder| folder.code.entry.is_typed()),
    });
    let servers = scan.servers.into_iter().map(|server| server.name).collect();
    Ok(Checked { skills: skills.collect(), servers, errors: scan.errors, warnings: scan.warnings })
}
