//! The JSON log of runs: one record a line, written beside the cores.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use serde::Serialize;
use skillway_proto::v1::RunRecord;
use tokio::sync::{mpsc, oneshot};

use super::Record;

const FORMAT: u32 = 1;
const MAX_QUEUED: usize = 32_768;
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

/// How long records gather before they are written together.
const PAUSE: Duration = Duration::from_millis(20);

enum Job {
    Write(Box<Record>),
    Flush(oneshot::Sender<()>),
}

#[derive(Serialize)]
struct Line {
    format: u32,
    #[serde(flatten)]
    record: RunRecord,
}

pub(super) struct RunLog {
    queue: mpsc::Sender<Job>,
    dropped: Arc<AtomicU64>,
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

impl RunLog {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        append_to(path).with_context(|| format!("cannot write the run log {}", path.display()))?;
        let ((queue, jobs), dropped) = (mpsc::channel(MAX_QUEUED), Arc::<AtomicU64>::default());
        let (path, counter) = (path.to_owned(), dropped.clone());
        std::thread::Builder::new().name("run-log".to_owned()).spawn(move || keep_writing(path, jobs, &counter))?;
        Ok(Self { queue, dropped })
    }

    /// A slow disk loses records, and says how many; it never holds up a call.
    pub(super) fn write(&self, record: Record) {
        if self.queue.try_send(Job::Write(Box::new(record))).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ =
            tokio::time::timeout(FLUSH_PATIENCE, async { (self.queue.send(Job::Flush(done)).await, flushed.await) })
                .await;
    }
}

fn keep_writing(path: PathBuf, mut jobs: mpsc::Receiver<Job>, dropped: &AtomicU64) {
    let (mut batch, mut was_failing) = (Vec::new(), false);
    while jobs.blocking_recv_many(&mut batch, MAX_QUEUED) > 0 {
        let written = write_batch(&path, &batch);
        if let Some(error) = written.as_ref().err().filter(|_| !was_failing) {
            tracing::error!("cannot write the run log {}: {error}", path.display());
        }
        was_failing = written.is_err();
        if let lost @ 1.. = dropped.swap(0, Ordering::Relaxed) {
            tracing::warn!("the run log is too slow, and has left out {lost} runs");
        }
        for job in batch.drain(..) {
            if let Job::Flush(done) = job {
                let _ = done.send(());
            }
        }
        std::thread::sleep(PAUSE);
    }
}

/// The file is opened for each batch, so that it can be rotated by renaming it.
fn write_batch(path: &Path, batch: &[Job]) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(256 << 10, append_to(path)?);
    for job in batch {
        if let Job::Write(record) = job {
            serde_json::to_writer(&mut file, &Line { format: FORMAT, record: record.to_wire() })?;
            file.write_all(b"\n")?;
        }
    }
    file.flush()
}
