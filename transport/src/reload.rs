use std::{fs, path::PathBuf};

use parking_lot::Mutex;

use crate::SetupError;

type Load<T> = Box<dyn Fn() -> Result<T, SetupError> + Send + Sync>;

/// A value made from a few small files, and made again when their contents change.
///
/// A change that does not load is logged and the last good value stays, as a file may be half written.
pub(crate) struct Reloading<T> {
    files: Vec<PathBuf>,
    load: Load<T>,
    current: Mutex<(Vec<Option<Vec<u8>>>, T)>,
}

impl<T: Clone> Reloading<T> {
    pub(crate) fn new(
        files: Vec<PathBuf>,
        load: impl Fn() -> Result<T, SetupError> + Send + Sync + 'static,
    ) -> Result<Self, SetupError> {
        let current = Mutex::new((contents(&files), load()?));
        Ok(Self { files, load: Box::new(load), current })
    }

    pub(crate) fn get(&self) -> T {
        let now = contents(&self.files);
        let mut current = self.current.lock();
        if current.0 != now {
            current.0 = now;
            match (self.load)() {
                Ok(value) => {
                    tracing::info!(files = ?self.files, "reloaded");
                    current.1 = value;
                }
                Err(error) => tracing::error!("keeping the last good settings: {error}"),
            }
        }
        current.1.clone()
    }
}

fn contents(files: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    files.iter().map(|file| fs::read(file).ok()).collect()
}
