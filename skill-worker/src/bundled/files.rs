use std::{fs, io, path::Path};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_sdk::{Context, SkillError};

use crate::paths;

const KINDS: &[(&str, &[&str])] = &[
    ("images", &["jpg", "jpeg", "png", "gif", "webp", "svg", "heic"]),
    ("documents", &["pdf", "txt", "md", "doc", "docx", "odt", "ppt", "pptx"]),
    ("spreadsheets", &["csv", "tsv", "xls", "xlsx", "ods"]),
    ("audio", &["mp3", "wav", "flac", "ogg", "m4a"]),
    ("video", &["mp4", "mov", "mkv", "webm"]),
    ("archives", &["zip", "tar", "gz", "7z", "rar"]),
];

/// Tidies a folder by sorting its files into subfolders by type. It never overwrites a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Organize {
    /// A folder in the workspace, such as downloads.
    #[schemars(extend("format" = "path"))]
    folder: String,
    /// Whether only to list the moves.
    #[serde(default = "yes")]
    dry_run: bool,
}

fn yes() -> bool {
    true
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Organized {
    dry_run: bool,
    moves: Vec<Move>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize, JsonSchema)]
struct Move {
    from: String,
    to: String,
}

#[derive(Serialize, JsonSchema)]
struct Skipped {
    file: String,
    reason: String,
}

/// Saves a text as a new file in the workspace. It never overwrites a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Save {
    /// Where, such as pages/news.md.
    #[schemars(extend("format" = "path"))]
    path: String,
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Saved {
    path: String,
    bytes: usize,
}

/// Reports how much disk space is used and how much is free.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DiskQuery {}

#[derive(Serialize, JsonSchema)]
pub(super) struct DiskSpace {
    total_bytes: u64,
    free_bytes: u64,
}

pub(super) fn create_sample(workspace: &Path) -> io::Result<()> {
    let downloads = workspace.join("downloads");
    if downloads.exists() {
        return Ok(());
    }
    fs::create_dir(&downloads)?;
    fs::write(downloads.join("notes.txt"), "Water the plants.\n")?;
    fs::write(downloads.join("budget.csv"), "item,cost\nlamp,25\n")?;
    fs::write(downloads.join("logo.svg"), "<svg xmlns=\"http://www.w3.org/2000/svg\"/>\n")
}

pub(super) fn disk_space(workspace: &Path, _: DiskQuery, _: &Context) -> Result<DiskSpace, SkillError> {
    let disk = rustix::fs::statvfs(workspace)?;
    Ok(DiskSpace { total_bytes: disk.f_blocks * disk.f_frsize, free_bytes: disk.f_bavail * disk.f_frsize })
}

pub(super) fn save(workspace: &Path, Save { path, text }: Save, context: &Context) -> Result<Saved, SkillError> {
    let target = paths::resolve(workspace, &path).unwrap_or_default();
    let folder = target.parent().filter(|folder| folder.starts_with(workspace));
    let folder = folder.ok_or_else(|| SkillError::new(format!("{path:?} is not a path in the workspace")))?;
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&draft, &text)?;
        Ok(draft.persist_noclobber(&target).map(drop)?)
    };
    write().map_err(|error| SkillError::new(format!("cannot save {path:?}: {}", error.kind())))?;
    context.side_effect("write:files");
    Ok(Saved { path, bytes: text.len() })
}

pub(super) fn organize(workspace: &Path, input: Organize, context: &Context) -> Result<Organized, SkillError> {
    let folder = paths::resolve(workspace, &input.folder)
        .filter(|folder| folder.starts_with(workspace) && folder.is_dir())
        .ok_or_else(|| SkillError::new(format!("{:?} is not a folder in the workspace", input.folder)))?;
    let mut entries = fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut outcome = Organized { dry_run: input.dry_run, moves: Vec::new(), skipped: Vec::new() };
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let extension = entry.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let Some((kind, _)) = KINDS.iter().find(|(_, extensions)| extensions.contains(&extension.as_str())) else {
            continue;
        };
        if !entry.file_type()?.is_file() || name.starts_with('.') || context.has_ended() {
            continue;
        }
        match move_into(&entry, &folder.join(kind), input.dry_run) {
            Ok(()) => outcome.moves.push(Move { to: format!("{kind}/{name}"), from: name }),
            Err(error) => outcome.skipped.push(Skipped { file: name, reason: error.to_string() }),
        }
    }
    if !input.dry_run && !outcome.moves.is_empty() {
        context.side_effect("write:files");
    }
    Ok(outcome)
}

fn move_into(file: &fs::DirEntry, folder: &Path, dry_run: bool) -> io::Result<()> {
    let target = folder.join(file.file_name());
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return Err(io::Error::other("a file or link has the name of its subfolder"));
    }
    if target.symlink_metadata().is_ok() {
        return Err(io::Error::other("its subfolder already has a file of that name"));
    }
    if !dry_run {
        fs::create_dir_all(folder)?;
        renameat_with(CWD, file.path(), CWD, target, RenameFlags::NOREPLACE)?;
    }
    Ok(())
}
