//! Where Python is.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde::Deserialize;

use super::interpreter::installation;
use crate::sandbox::Launch;

/// What is on the `PATH` may be a version manager's shim, so Python is asked itself.
const DESCRIBE: &str = "import json, os, sys
print(json.dumps({'executable': sys.executable, 'version': sys.version,
    'programs': [os.path.realpath(sys.executable), os.path.join(sys.base_prefix, 'bin', 'python3')]}))";

#[derive(Clone, Deserialize)]
pub(crate) struct Python {
    pub executable: PathBuf,
    pub(super) version: String,
    /// The interpreters that `executable` rests on.
    programs: Vec<PathBuf>,
}

impl Python {
    /// The worker's `python3`. The first call blocks while it is asked.
    pub(crate) fn system() -> Result<&'static Self, String> {
        static SYSTEM: LazyLock<Option<Python>> = LazyLock::new(|| {
            serde_json::from_slice(&Command::new("python3").args(["-I", "-c", DESCRIBE]).output().ok()?.stdout).ok()
        });
        SYSTEM.as_ref().ok_or_else(|| "the skill needs python3, which is not installed on its worker".to_owned())
    }

    /// The Python of a virtual environment that this one made.
    pub(super) fn in_environment(&self, folder: &Path) -> Self {
        let programs = self.programs.iter().chain([&self.executable]).cloned().collect();
        Self { executable: folder.join("bin/python3"), version: self.version.clone(), programs }
    }

    pub(super) fn add_to(&self, launch: &mut Launch) {
        launch.search.extend(self.executable.parent().map(Path::to_owned));
        for program in self.programs.iter().chain([&self.executable]) {
            let environment = program.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").is_file());
            let folders = environment.map_or_else(|| installation(program), |folder| vec![folder.to_owned()]);
            let new: Vec<_> =
                folders.into_iter().filter(|folder| folder.exists() && !launch.reads.contains(folder)).collect();
            launch.reads.extend(new);
        }
    }
}
