//! What all the skills of one worker share.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use tempfile::TempDir;
use tokio::sync::Semaphore;

use super::pool::Pool;
use crate::{Options, definition::Folder, sandbox::Sandbox};

/// How many scripts and functions run at once. More wait their turn, within their deadlines.
const CONCURRENCY: usize = 128;

const SCRATCH_PREFIX: &str = "skillway-worker-";

const PYTHON_LIBRARY: [(&str, &str); 3] = [
    ("agent_skills.py", include_str!("../../python/agent_skills.py")),
    ("skillway_host.py", include_str!("../../python/skillway_host.py")),
    ("skillway_json.py", include_str!("../../python/skillway_json.py")),
];

pub(crate) struct Machine {
    pub options: Options,
    pub sandbox: Sandbox,
    pub(super) turns: Semaphore,
    pub(super) pool: Pool,
    pub(super) python_library: PathBuf,
    pub(super) scratch: TempDir,
    /// Tells other workers, and the system's cleaner of temporary files, that `scratch` is in use.
    _scratch_lock: File,
}

impl Machine {
    /// `paths` are where the skills come from.
    pub(crate) fn new(options: Options, paths: Vec<PathBuf>) -> anyhow::Result<Arc<Self>> {
        let temporary = std::env::temp_dir().canonicalize().context("cannot find the temporary folder")?;
        remove_abandoned(&temporary);
        let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).permissions(private()).tempdir_in(temporary)?;
        let scratch_lock = File::open(scratch.path())?;
        scratch_lock.lock()?;
        let python_library = scratch.path().join("python");
        fs::create_dir(&python_library)?;
        PYTHON_LIBRARY.iter().try_for_each(|(name, code)| fs::write(python_library.join(name), code))?;

        let is_unset = options.workspace.as_os_str().is_empty();
        let workspace = if is_unset { scratch.path().join("workspace") } else { options.workspace.clone() };
        let workspace = fs::create_dir_all(&workspace)
            .and_then(|()| workspace.canonicalize())
            .with_context(|| format!("cannot make the workspace {}", workspace.display()))?;
        if paths.contains(&workspace) {
            tracing::warn!("the workspace is the skills' own folder, so a skill that may write can change the others");
        }
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        // An mcpServers file holds keys, and git runs the hooks in its folder with no sandbox.
        let (folders, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
        let protected = folders
            .into_iter()
            .chain(options.cache_folder().iter().map(real))
            .chain([real(&workspace.join(".git"))])
            .collect();
        let hidden = options
            .hidden
            .iter()
            .map(real)
            .chain(files)
            .chain([scratch.path().to_owned(), real(&workspace.join(".env"))])
            .collect();
        Ok(Arc::new(Self {
            sandbox: Sandbox::new(workspace, protected, hidden, options.closed_ports.clone()),
            turns: Semaphore::new(CONCURRENCY),
            pool: Pool::new(),
            options,
            python_library,
            scratch,
            _scratch_lock: scratch_lock,
        }))
    }

    /// The copy of `folder` that its code runs from, made on first use.
    pub(crate) async fn snapshot<'a>(&self, folder: &'a Arc<Folder>) -> io::Result<&'a Path> {
        let (original, scratch) = (folder.clone(), self.scratch.path().to_owned());
        let copy = || async { tokio::task::spawn_blocking(move || original.files.copy_into(&scratch)).await? };
        Ok(folder.files.snapshot.get_or_try_init(copy).await?.path())
    }

    /// Cleans up now, since the program may exit before the last task has dropped its share of this.
    pub(crate) fn stop(&self) {
        self.pool.clear();
        let _ = fs::remove_dir_all(self.scratch.path());
    }
}

/// Removes the copies of code that killed workers left behind.
fn remove_abandoned(temporary: &Path) {
    let entries = fs::read_dir(temporary).into_iter().flatten().flatten();
    for folder in entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX))
        .map(|entry| entry.path())
    {
        // A worker writes this file only once it holds the lock.
        let was_locked = folder.join("python/skillway_host.py").exists();
        if was_locked && File::open(&folder).is_ok_and(|open| open.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn private() -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}
