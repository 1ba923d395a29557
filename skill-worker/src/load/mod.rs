//! Reads the PATHs into definitions, and reads again only what has changed.

mod contracted;
mod discover;
mod documented;
mod draft;
mod files;
mod folder;
mod front_matter;
mod git;
mod manifest;
mod names;
mod skill_md;
mod syntax;
mod triggered;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail};
use discover::Place;
pub(crate) use files::{Files, is_ignored};
pub(crate) use names::{Names, legal_name};
use skillway_contract::manifest::{Document, FileError, read_text};

use crate::{
    Options,
    definition::{Body, Definition},
    mcp::{self, ServerConfig},
};

pub(crate) struct Library {
    options: Options,
    paths: Vec<PathBuf>,
    /// By folder or file.
    known: HashMap<PathBuf, Known>,
    first_scan: bool,
}

/// The last good contents of a folder or file, and the state that it was last read in.
#[derive(Default)]
struct Known {
    stamp: String,
    definitions: Vec<Arc<Definition>>,
    servers: Vec<ServerConfig>,
}

/// All that there is to serve. The errors and warnings are those of what was read anew.
#[derive(Default)]
pub(crate) struct Scan {
    pub definitions: Vec<Arc<Definition>>,
    pub servers: Vec<ServerConfig>,
    pub errors: Vec<FileError>,
    pub warnings: Vec<FileError>,
    /// A message for each PATH that had only mistakes.
    pub fatal: Vec<String>,
}

impl Library {
    /// Finds the PATHs, fetching those that are git libraries.
    pub(crate) fn open(options: &Options) -> anyhow::Result<Self> {
        let paths = options.paths.iter().map(|path| locate(path, options)).collect::<Result<_, _>>()?;
        Ok(Self { options: options.clone(), paths, known: HashMap::new(), first_scan: true })
    }

    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.paths.clone()
    }

    /// A Python file that does not parse is a mistake too. Finding that out takes a process, so it is done for every
    /// edit, but only for the first `parses` new skills.
    pub(crate) fn scan(&mut self, mut parses: usize) -> Scan {
        let (mut scan, mut previous) = (Scan::default(), std::mem::take(&mut self.known));
        // Scripts write there, so nothing in it counts as a skill or a part of one.
        let workspace = self.options.workspace.canonicalize().ok();
        for path in &self.paths {
            let (errors_before, mut found) = (scan.errors.len(), 0);
            let workspace = workspace.as_deref().filter(|workspace| !path.starts_with(workspace));
            let places = match path.is_dir() {
                true => discover::places(path, workspace, &mut scan.errors),
                false => vec![Place::at(path)],
            };
            for place in places {
                if let Some(seen) = self.known.get(&place.path) {
                    found += seen.definitions.len() + seen.servers.len();
                    continue;
                }
                let mut known = previous.remove(&place.path).unwrap_or_default();
                if place.path.is_dir() {
                    known.read_folder(&place, workspace, &mut parses, &mut scan);
                } else if place.path.exists() {
                    known.read_file(&place.path, &mut scan);
                } else {
                    continue;
                }
                found += known.definitions.len() + known.servers.len();
                scan.definitions.extend(known.definitions.iter().filter(|found| self.options.serves(found)).cloned());
                scan.servers.extend(known.servers.iter().cloned());
                self.known.insert(place.path, known);
            }
            match &scan.errors[errors_before..] {
                _ if found > 0 || !self.first_scan => {}
                [] => scan.warnings.push(FileError::new(path, None, "there is no skill here yet")),
                errors => {
                    let listed: Vec<String> = errors.iter().take(10).map(ToString::to_string).collect();
                    scan.fatal.push(format!("nothing in {} loads:\n{}", path.display(), listed.join("\n")));
                }
            }
        }
        if self.first_scan && !self.options.tags.is_empty() && scan.definitions.is_empty() && scan.servers.is_empty() {
            scan.fatal.push(format!("no skill has the tag {}", self.options.tags.join(" or ")));
        }
        self.first_scan = false;
        scan
    }
}

fn locate(path: &str, options: &Options) -> anyhow::Result<PathBuf> {
    if let Some((url, tag)) = path.rsplit_once('@').filter(|_| !Path::new(path).exists()) {
        return git::fetch(url, tag, &options.cache_folder()?);
    }
    if path.contains("://") {
        bail!("name the git library's tag too, as URL@TAG");
    }
    let found = Path::new(path).canonicalize().with_context(|| format!("cannot read {path}"))?;
    let name = found.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match found.parent() {
        _ if found.is_dir() => Ok(found),
        Some(folder) if name == discover::LISTING || discover::is_manifest(&name) => Ok(folder.to_owned()),
        _ if [".json", ".jsonl", ".ndjson"].iter().any(|extension| name.ends_with(extension)) => Ok(found),
        _ => bail!("{path} is not a skill folder, a folder of them, an mcpServers .json file or a .jsonl catalogue"),
    }
}

impl Known {
    fn is_stale(&mut self, stamp: String) -> bool {
        std::mem::replace(&mut self.stamp, stamp) != self.stamp
    }

    fn read_folder(&mut self, place: &Place, workspace: Option<&Path>, parses: &mut usize, scan: &mut Scan) {
        let files = Files::list(&place.path, workspace);
        let stamp =
            files.as_ref().map_or_else(ToString::to_string, |files| format!("{}{:?}", files.stamp, place.listed));
        if !self.is_stale(stamp) {
            return;
        }
        let parse_code = *parses > 0 || !self.definitions.is_empty();
        *parses = parses.saturating_sub(1);
        let read = files.and_then(|files| {
            let definition = folder::read(place, files, &mut scan.warnings)?;
            definition.folder().filter(|_| parse_code).map(|folder| syntax::check(folder)).transpose()?;
            Ok(definition)
        });
        match read {
            Ok(definition) => self.definitions = vec![Arc::new(definition)],
            Err(mut error) => {
                error.message += if self.definitions.is_empty() { "" } else { " (the last good form is still served)" };
                scan.errors.push(error);
            }
        }
    }

    /// Where a file has mistakes, what it no longer yields may be behind them, and so stays.
    fn read_file(&mut self, file: &Path, scan: &mut Scan) {
        if !self.is_stale(file.metadata().map(|found| files::stamp(&found)).unwrap_or_default()) {
            return;
        }
        let errors_before = scan.errors.len();
        if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            let mut servers = mcp::read_config(file, &mut scan.errors);
            self.servers
                .retain(|old| scan.errors.len() > errors_before && servers.iter().all(|new| new.name != old.name));
            self.servers.append(&mut servers);
        } else {
            let mut mocks = read_mocks(file, &mut scan.errors);
            let names: HashSet<&str> = mocks.iter().map(|mock| mock.contract.name.as_str()).collect();
            self.definitions
                .retain(|old| scan.errors.len() > errors_before && !names.contains(old.contract.name.as_str()));
            self.definitions.append(&mut mocks);
        }
    }
}

fn with_unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn read_mocks(file: &Path, errors: &mut Vec<FileError>) -> Vec<Arc<Definition>> {
    let text = with_unix_lines(&read_text(file).map_err(|error| errors.push(error)).unwrap_or_default());
    if text.trim_start().starts_with('[') {
        errors.push(FileError::new(file, Some(1), "this is a JSON array; a catalogue has one contract on each line"));
        return Vec::new();
    }
    let (mut mocks, mut lines) = (Vec::new(), HashMap::new());
    for (line, json) in (1..).zip(text.lines()).filter(|(_, json)| !json.trim().is_empty()) {
        match Document::from_json(file, json, line).and_then(|document| document.contract()) {
            Ok(contract) => match *lines.entry((contract.name.clone(), contract.version.clone())).or_insert(line) {
                first if first == line => mocks.push(Definition::listed_in(file, contract, Body::Mock)),
                first => {
                    errors.push(FileError::new(file, Some(line), format!("line {first} has {} too", contract.name)))
                }
            },
            Err(error) => errors.push(error),
        }
    }
    mocks
}
