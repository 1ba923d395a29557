//! Noticing that files have changed.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, time::Instant};

use crate::load::is_ignored;

/// An editor or a copy writes several times; the files are read when they have been still for this long.
const STILL: Duration = Duration::from_millis(60);
const LONGEST_WAIT: Duration = Duration::from_millis(400);
/// How often the files are compared when the system cannot watch them.
const POLL: Duration = Duration::from_millis(500);

pub(super) struct Changes {
    signal: Arc<Signal>,
    /// Dropping it ends the thread that watches.
    _watching: mpsc::Sender<()>,
}

#[derive(Default)]
struct Signal {
    pending: AtomicBool,
    wake: Notify,
}

impl Signal {
    fn raise(&self) {
        self.pending.store(true, Ordering::Release);
        self.wake.notify_one();
    }
}

impl Changes {
    /// Watches `paths` but for the workspace, on a thread, since adding a large tree takes a while.
    pub(super) fn watch(paths: Vec<PathBuf>, workspace: PathBuf) -> Self {
        let (signal, (watching, dropped)) = (Arc::new(Signal::default()), mpsc::channel());
        let changes = Self { signal: signal.clone(), _watching: watching };
        if paths.is_empty() {
            return changes;
        }
        std::thread::spawn(move || {
            let mut watcher = subscribe(paths.clone(), workspace, signal.clone())
                .inspect_err(|error| tracing::warn!("cannot watch the skills, so they are polled: {error}"));
            let mut watched = Vec::new();
            loop {
                // A PATH that was replaced whole is another tree, which needs watches of its own.
                let now: Vec<_> = paths.iter().map(|path| identity(path)).collect();
                if watched != now
                    && let Ok(active) = &mut watcher
                {
                    if let Err(error) = paths.iter().try_for_each(|path| add(active, path)) {
                        tracing::warn!("cannot watch the skills, so they are polled: {error}");
                        watcher = Err(error);
                    }
                    watched = now;
                    signal.raise();
                } else if watcher.is_err() {
                    signal.raise();
                }
                if dropped.recv_timeout(POLL) != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        changes
    }

    /// Waits for a change, and then for the writing to pause. If this is dropped, the change is not lost.
    pub(super) async fn settled(&self) {
        while !self.signal.pending.load(Ordering::Acquire) {
            self.signal.wake.notified().await;
        }
        let latest = Instant::now() + LONGEST_WAIT;
        while tokio::time::timeout(STILL, self.signal.wake.notified()).await.is_ok() && Instant::now() < latest {}
        self.signal.pending.store(false, Ordering::Release);
    }
}

fn identity(path: &Path) -> Option<(u64, Option<std::time::SystemTime>)> {
    path.metadata().ok().map(|found| (std::os::unix::fs::MetadataExt::ino(&found), found.created().ok()))
}

fn subscribe(paths: Vec<PathBuf>, workspace: PathBuf, signal: Arc<Signal>) -> notify::Result<RecommendedWatcher> {
    let workspace = Some(workspace).filter(|workspace| !paths.iter().any(|path| path.starts_with(workspace)));
    let matters = move |changed: &PathBuf| {
        let mut inside = paths.iter().filter_map(|path| changed.strip_prefix(path).ok());
        inside.any(|inside| !inside.iter().any(is_ignored))
            && !workspace.as_ref().is_some_and(|workspace| changed.starts_with(workspace))
    };
    notify::recommended_watcher(move |event: notify::Result<Event>| match event {
        Ok(event) if !event.need_rescan() && (event.kind.is_access() || !event.paths.iter().any(&matters)) => {}
        _ => signal.raise(),
    })
}

fn add(watcher: &mut RecommendedWatcher, path: &Path) -> notify::Result<()> {
    match path.parent() {
        _ if path.is_dir() => watcher.watch(path, RecursiveMode::Recursive),
        // Editors save by replacing the file, which would end a watch on the file itself.
        Some(folder) if path.is_file() => watcher.watch(folder, RecursiveMode::NonRecursive),
        _ => Ok(()),
    }
}
