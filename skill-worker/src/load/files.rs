//! The files of a skill's folder.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use skillway_contract::{Digest, manifest::FileError};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use walkdir::WalkDir;

const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 20_000;

/// Whether a file or folder of this name is made by tools, and so is no part of any skill.
pub(crate) fn is_ignored(name: &OsStr) -> bool {
    [".git", ".skillway", ".venv", "__pycache__", "node_modules", ".DS_Store"].iter().any(|known| name == *known)
}

/// Changes whenever the file does.
pub(super) fn stamp(file: &fs::Metadata) -> String {
    format!("{} {} {} {}", file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

pub(crate) struct Files {
    pub root: PathBuf,
    /// Relative and sorted. Links that lead out of the folder are left out.
    pub names: Vec<String>,
    pub(super) stamp: String,
    /// The copy that code runs from, so that an edit never changes a call that is under way.
    pub snapshot: OnceCell<TempDir>,
}

impl Files {
    pub(super) fn list(root: &Path, workspace: Option<&Path>) -> Result<Self, FileError> {
        let belongs = |entry: &walkdir::DirEntry| {
            let stays_inside = || entry.path().canonicalize().is_ok_and(|target| target.starts_with(root));
            !is_ignored(entry.file_name())
                && Some(entry.path()) != workspace
                && (!entry.path_is_symlink() || stays_inside())
        };
        let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let (mut names, mut bytes, mut digest) = (Vec::new(), 0, Digest::default());
        for entry in walk.filter_entry(belongs).flatten().filter(|entry| entry.file_type().is_file()) {
            let name = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
            let (Some(name), Ok(file)) = (name, entry.path().metadata()) else { continue };
            bytes += file.len();
            if bytes > MAX_BYTES || names.len() == MAX_FILES {
                let message = format!("a skill folder holds {} MiB and {MAX_FILES} files at most", MAX_BYTES >> 20);
                return Err(FileError::new(root, None, message));
            }
            digest = digest.field(name).field(stamp(&file));
            names.push(name.to_owned());
        }
        names.sort_unstable();
        Ok(Self { root: root.to_owned(), names, stamp: digest.short_hex(), snapshot: OnceCell::new() })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.binary_search_by(|known| known.as_str().cmp(name)).is_ok()
    }

    /// The path of the top-level file with this name, in any case.
    pub(super) fn find(&self, name: &str) -> Option<PathBuf> {
        self.names.iter().find(|known| known.eq_ignore_ascii_case(name)).map(|name| self.root.join(name))
    }

    pub(super) fn digest(&self) -> Result<String, FileError> {
        let digest = self.names.iter().try_fold(Digest::default(), |digest, name| {
            let file = self.root.join(name);
            fs::read(&file)
                .map(|bytes| digest.field(name).field(bytes))
                .map_err(|error| FileError::new(&file, None, error))
        });
        Ok(digest?.short_hex())
    }

    /// The real path of a listed file, which may have become a link since it was listed.
    pub(crate) fn real_path(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.has(name).then(|| self.root.join(name).canonicalize().ok()).flatten();
        path.filter(|path| path.starts_with(&self.root) && path.is_file())
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, format!("the skill has no file {name:?}")))
    }

    /// Copies the files into a new folder in `scratch`. Installed npm packages are linked, not copied.
    pub(crate) fn copy_into(&self, scratch: &Path) -> io::Result<TempDir> {
        let copy = tempfile::tempdir_in(scratch)?;
        for name in &self.names {
            let target = copy.path().join(name);
            fs::create_dir_all(target.parent().unwrap_or(copy.path()))?;
            fs::copy(self.real_path(name)?, target)?;
        }
        if let Some(packages) = self.npm_packages() {
            std::os::unix::fs::symlink(packages, copy.path().join("node_modules"))?;
        }
        Ok(copy)
    }

    pub(crate) fn npm_packages(&self) -> Option<PathBuf> {
        Some(self.root.join("node_modules")).filter(|folder| folder.is_dir() && !folder.is_symlink())
    }
}
