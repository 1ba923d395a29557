//! Giving every skill a name of its own.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use skillway_contract::{Contract, compile, manifest::FileError};

use crate::definition::Definition;

const MAX_CHARACTERS: usize = 128;

/// `text` with a hyphen for each run of characters that a name cannot have.
pub(crate) fn legal_name(text: &str) -> String {
    let is_legal = |next: char| next.is_ascii_alphanumeric() || compile(&Contract::named(next)).is_ok();
    let words: Vec<&str> = text.split(|next| !is_legal(next)).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "skill".to_owned() } else { words.join("-").chars().take(MAX_CHARACTERS).collect() }
}

/// Remembers the names that it gave, so that a newcomer never takes one from a skill that is being served.
#[derive(Default)]
pub(crate) struct Names {
    reserved: HashSet<String>,
    /// By origin and declared name.
    given: HashMap<(PathBuf, String), String>,
}

impl Names {
    pub(crate) fn reserving(names: impl Iterator<Item = String>) -> Self {
        Self { reserved: names.collect(), given: HashMap::new() }
    }

    /// Of the skills that share a name, one keeps it, and the others get their folder's name before it. Identical
    /// copies are served once, and typed skills with different versions are versions of one skill.
    pub(crate) fn assign(
        &mut self,
        definitions: &[Arc<Definition>],
        warnings: &mut Vec<FileError>,
    ) -> Vec<(String, Arc<Definition>)> {
        let previous = std::mem::take(&mut self.given);
        let key = |definition: &Definition| (definition.origin.clone(), definition.contract.name.clone());
        let mut ordered = definitions.to_vec();
        ordered.sort_by_cached_key(|next| {
            (previous.get(&key(next)) != Some(&next.contract.name), !next.origin.ends_with(&next.contract.name))
        });
        let declared: HashSet<&str> = definitions.iter().map(|next| next.contract.name.as_str()).collect();
        let mut builds = HashSet::new();
        let mut holders: HashMap<String, Vec<Arc<Definition>>> = HashMap::new();
        let mut named = Vec::new();
        for definition in ordered {
            let mut name = definition.contract.name.clone();
            if definition.folder().is_some_and(|folder| !builds.insert((name.clone(), folder.build_id.clone()))) {
                continue;
            }
            let rival = holders.get(&name).and_then(|all| all.iter().find(|other| !are_versions(other, &definition)));
            if rival.is_some() || self.reserved.contains(&name) {
                let is_free = |name: &String| !holders.contains_key(name) && !declared.contains(name.as_str());
                let kept = previous.get(&key(&definition)).cloned();
                let other = kept.iter().cloned().chain(qualified(&definition, rival)).find(is_free).unwrap_or_default();
                if kept.as_ref() != Some(&other) {
                    let holder = rival.map_or("a bundled skill".to_owned(), |rival| rival.origin.display().to_string());
                    let message = format!("{holder} is named {name} too, so this one is served as {other}");
                    warnings.push(FileError::new(&definition.origin, None, message));
                }
                name = other;
            }
            self.given.insert(key(&definition), name.clone());
            holders.entry(name.clone()).or_default().push(definition.clone());
            named.push((name, definition));
        }
        named
    }
}

fn are_versions(one: &Definition, other: &Definition) -> bool {
    let is_versioned = |skill: &Definition| {
        skill.contract.version.is_some() && skill.folder().is_none_or(|folder| folder.code.entry.is_typed())
    };
    is_versioned(one) && is_versioned(other) && one.contract.version != other.contract.version
}

/// Names with a folder before them, starting with the nearest folder that the rival's path does not have.
fn qualified<'a>(definition: &'a Definition, rival: Option<&'a Arc<Definition>>) -> impl Iterator<Item = String> {
    let name = &definition.contract.name;
    let is_telling = move |step: &&std::ffi::OsStr| {
        *step != name.as_str() && rival.is_none_or(|rival| rival.origin.iter().all(|other| other != *step))
    };
    let folders = definition.origin.iter().rev().filter(is_telling).map(|step| step.to_string_lossy().into_owned());
    let prefixes = folders.chain((2..).map(|number: u32| number.to_string()));
    prefixes.map(move |prefix| legal_name(&format!("{}.{name}", prefix.trim_start_matches('.'))))
}
