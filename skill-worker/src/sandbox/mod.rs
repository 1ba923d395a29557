//! Starts a skill's processes, confined to what its policy allows.

mod bubblewrap;
mod denial;
mod fence;
mod policy;
mod tree;

use std::{ffi::OsString, path::PathBuf};

use bubblewrap::Bubblewrap;
pub(crate) use denial::Denial;
use fence::Fence;
pub(crate) use policy::Policy;
use skillway_sdk::SkillError;
use tokio::{process::Command, sync::OnceCell};
pub(crate) use tree::{Pipes, Tree};

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

pub(crate) struct Sandbox {
    pub workspace: PathBuf,
    /// Read-only even inside a folder that a script may write in, since they say what skills may do.
    pub protected: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    closed_ports: Vec<u16>,
    bubblewrap: OnceCell<Result<Bubblewrap, String>>,
    fence: OnceCell<Fence>,
}

/// A program to start, and what it needs in order to run.
#[derive(Clone, Default)]
pub(crate) struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// Folders for the front of `PATH`.
    pub search: Vec<PathBuf>,
    /// Its code and its runtime.
    pub reads: Vec<PathBuf>,
    /// Where it runs, if not in the workspace, which it then does not see.
    pub folder: Option<PathBuf>,
}

impl Sandbox {
    pub(crate) fn new(
        workspace: PathBuf,
        protected: Vec<PathBuf>,
        hidden: Vec<PathBuf>,
        closed_ports: Vec<u16>,
    ) -> Self {
        Self { workspace, protected, hidden, closed_ports, bubblewrap: OnceCell::new(), fence: OnceCell::new() }
    }

    /// Tries the sandbox once, and says so if there is none.
    pub(crate) async fn probe(&self) -> &Result<Bubblewrap, String> {
        let probe = || async {
            let found = Bubblewrap::probe().await;
            if let Err(cause) = &found {
                tracing::warn!("there is no sandbox here, so scripts run only with --no-sandbox or a grant: {cause}");
            }
            found
        };
        self.bubblewrap.get_or_init(probe).await
    }

    pub(crate) async fn spawn(&self, launch: &Launch, policy: &Policy) -> Result<(Tree, Pipes), SkillError> {
        let mut command = if policy.sandboxed {
            let bubblewrap =
                self.probe().await.as_ref().map_err(|cause| Denial::NoSandbox(cause.clone()).error(policy))?;
            bubblewrap.command(self, launch, policy)
        } else {
            Command::new(&launch.program)
        };
        let search = launch.search.iter().cloned().chain(SYSTEM_PATH.map(PathBuf::from));
        let own_path = std::env::var_os("PATH").filter(|_| !policy.sandboxed).unwrap_or_default();
        let search = search.chain(std::env::split_paths(&own_path).filter(|folder| folder.is_absolute()));
        command
            .args(&launch.args)
            .current_dir(launch.folder.as_ref().unwrap_or(&self.workspace))
            .env_clear()
            .env("PATH", std::env::join_paths(search)?)
            .env("HOME", if policy.sandboxed { PathBuf::from("/tmp") } else { self.workspace.clone() })
            .envs([("LANG", "C.UTF-8"), ("PYTHONUTF8", "1"), ("PYTHONDONTWRITEBYTECODE", "1")])
            .envs(policy.variables())
            .envs(launch.env.iter().cloned());
        let spawned = if policy.is_fenced() {
            let fence = self.fence.get_or_try_init(|| Fence::raise(self.closed_ports.clone())).await;
            fence.map_err(|cause| Denial::NoFence(cause.to_string()).error(policy))?.spawn(command).await
        } else {
            Tree::spawn(command, policy.sandboxed)
        };
        spawned.map_err(|error| crate::run::crash(format!("cannot start {}: {error}", launch.program.display())))
    }
}
