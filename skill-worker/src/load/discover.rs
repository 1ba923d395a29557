//! Finding the skill folders under a PATH.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use skillway_contract::manifest::{Document, FileError, read_text};
use walkdir::WalkDir;

use super::is_ignored;
use crate::paths;

/// The file that lists the skills of the documented layout.
pub(super) const LISTING: &str = "manifest.json";
const MAX_DEPTH: usize = 12;

/// A skill folder, or a file of skills.
pub(super) struct Place {
    pub path: PathBuf,
    pub groups: Vec<String>,
    pub listed: Option<Listed>,
}

impl Place {
    pub(super) fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), groups: Vec::new(), listed: None }
    }
}

/// A skill's files as `manifest.json` names them; in a [`Place`], from the skill's own folder.
#[derive(Debug, Deserialize)]
pub(super) struct Listed {
    pub name: Option<String>,
    pub entry: String,
    pub schema: Option<String>,
    pub doc: Option<String>,
}

pub(super) fn is_manifest(name: &str) -> bool {
    ["skill.md", "skill.yaml", "skill.yml"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The skill folders in `root`, by their real paths. One that is linked twice is found twice.
pub(super) fn places(root: &Path, workspace: Option<&Path>, errors: &mut Vec<FileError>) -> Vec<Place> {
    let walk = WalkDir::new(root).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    let walk = walk
        .filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry.file_name()) && Some(entry.path()) != workspace);
    let (mut listed, mut found) = (Vec::new(), Vec::new());
    for entry in walk.flatten().filter(|entry| entry.file_type().is_file()) {
        let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
        let Some(parent) = path.parent().filter(|_| name == LISTING || is_manifest(&name)) else { continue };
        let groups: Vec<String> =
            parent.strip_prefix(root).into_iter().flatten().map(|name| name.to_string_lossy().into_owned()).collect();
        let Ok(folder) = parent.canonicalize() else { continue };
        if name == LISTING {
            listed.extend(read_listing(&folder, &groups, errors));
            continue;
        }
        // A manifest that is only a link to another skill's stands for that skill.
        let target = entry.path_is_symlink().then(|| path.canonicalize().ok()).flatten();
        let target = target.filter(|target| target.file_name() == path.file_name() && !target.starts_with(&folder));
        let path = target.as_deref().and_then(Path::parent).map_or(folder, Path::to_owned);
        found.push(Place { path, groups, listed: None });
    }
    listed.append(&mut found);
    listed
}

fn read_listing(folder: &Path, groups: &[String], errors: &mut Vec<FileError>) -> Vec<Place> {
    let file = folder.join(LISTING);
    // Many things have a manifest.json. Only one that gives entry points is ours.
    let is_ours = |text: &String| text.contains("\"skills\"") && text.contains("\"entry\"");
    let Some(text) = read_text(&file).ok().filter(is_ours) else { return Vec::new() };
    let read = Document::from_json(&file, &text, 1)
        .and_then(|document| Ok((document.clone().take::<Vec<Listed>>("skills")?.unwrap_or_default(), document)));
    let Ok((skills, document)) = read.map_err(|error| errors.push(error)) else { return Vec::new() };
    let places = skills.into_iter().enumerate().filter_map(|(index, listed)| {
        let place = place_of(folder, listed).map(|place| Place { groups: groups.to_vec(), ..place });
        if place.is_none() {
            let message = "its files must exist, and be in the folder of its `doc`, beside or below this file";
            errors.push(document.error(&format!("/skills/{index}"), message));
        }
        place
    });
    places.collect()
}

fn place_of(root: &Path, Listed { name, entry, schema, doc }: Listed) -> Option<Place> {
    let find = |file: &str| paths::resolve(root, file).filter(|file| file.starts_with(root) && file.is_file());
    let folder = find(doc.as_ref().unwrap_or(&entry))?.parent()?.to_owned();
    let inside = |file: String| Some(find(&file)?.strip_prefix(&folder).ok()?.to_str()?.to_owned());
    let optional = |file: Option<String>| file.map_or(Some(None), |file| inside(file).map(Some));
    let listed = Listed { name, entry: inside(entry)?, schema: optional(schema)?, doc: optional(doc)? };
    Some(Place { listed: Some(listed), ..Place::at(&folder) })
}
