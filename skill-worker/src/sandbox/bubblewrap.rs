//! The sandbox on Linux: namespaces of its own for each process tree, set up by bubblewrap.

use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::{Launch, Policy, Sandbox};

/// What programs need of the system. The rest of /etc may hold secrets.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ca-certificates",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];

/// The kernel's limit counts threads. It stops a fork bomb between two counts of the processes.
const THREADS_PER_PROCESS: usize = 16;

pub(crate) struct Bubblewrap {
    program: PathBuf,
    system: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    None,
}

impl Bubblewrap {
    pub(super) async fn probe() -> Result<Self, String> {
        if !cfg!(target_os = "linux") {
            return Err("the sandbox needs Linux".to_owned());
        }
        let program = which::which("bwrap").map_err(|_| "install bubblewrap".to_owned())?;
        // Debian keeps a Java runtime's settings in /etc.
        let java = std::fs::read_dir("/etc").into_iter().flatten().flatten().map(|entry| entry.path());
        let java = java.filter(|path| path.to_string_lossy().starts_with("/etc/java"));
        let system = SYSTEM.iter().map(PathBuf::from).chain(java).filter(|path| path.exists()).collect();
        let bubblewrap = Self { program, system };
        // The list of a process's children is what the limits on memory and processes are kept by.
        let trial = ["--", "prlimit", "--nproc=64", "cat", "/proc/thread-self/children"];
        match bubblewrap.base(1 << 20).args(trial).env_clear().env("PATH", "/usr/bin:/bin").output().await {
            Ok(tried) if tried.status.success() => Ok(bubblewrap),
            Ok(tried) => Err(String::from_utf8_lossy(&tried.stderr).trim().to_owned()),
            Err(error) => Err(format!("cannot run bubblewrap: {error}")),
        }
    }

    fn base(&self, temporary_bytes: u64) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
        for path in &self.system {
            command.arg("--ro-bind").args([path, path]);
        }
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        for folder in ["/tmp", "/dev/shm"] {
            command.args(["--size", &temporary_bytes.to_string(), "--tmpfs", folder]);
        }
        command
    }

    /// The command that runs the launch's program, up to that program's arguments.
    pub(super) fn command(&self, sandbox: &Sandbox, launch: &Launch, policy: &Policy) -> Command {
        let mut command = self.base(policy.memory / 4);
        command.args(policy.network.then_some("--share-net"));
        let mounts = mounts(sandbox, launch, policy);
        for &(path, access) in &mounts {
            match access {
                Access::Read => command.arg("--ro-bind-try").args([path, path]),
                Access::Write => command.arg("--bind").args([path, path]),
                Access::None if path.is_dir() => command.arg("--tmpfs").arg(path),
                Access::None => command.args(["--ro-bind", "/dev/null"]).arg(path),
            };
        }
        let hidden =
            mounts.iter().filter(|(path, access)| *access == Access::None && path.is_dir()).map(|(path, _)| *path);
        for path in hidden.chain(["/dev", "/"].map(Path::new)) {
            command.arg("--remount-ro").arg(path);
        }
        command.arg("--chdir").arg(launch.folder.as_ref().unwrap_or(&sandbox.workspace));
        let threads = format!("--nproc={}", policy.processes.saturating_mul(THREADS_PER_PROCESS));
        command.args(["--", "prlimit", "--core=0", &threads, "--"]).arg(&launch.program);
        command
    }
}

/// Outermost first, so that an inner mount overrides the one around it.
fn mounts<'a>(sandbox: &'a Sandbox, launch: &'a Launch, policy: &'a Policy) -> Vec<(&'a Path, Access)> {
    let is_system = |path: &&PathBuf| SYSTEM.iter().any(|system| path.starts_with(system));
    let mut mounts: Vec<(&Path, Access)> = Vec::new();
    let reads = launch.reads.iter().chain(&policy.reads).filter(|path| !is_system(path));
    mounts.extend(reads.map(|path| (path.as_path(), Access::Read)));
    if launch.folder.is_none() {
        mounts.push((&sandbox.workspace, if policy.writes_workspace { Access::Write } else { Access::Read }));
    }
    mounts.extend(policy.writes.iter().map(|path| (path.as_path(), Access::Write)));

    let protected = sandbox.protected.iter().map(|path| (path, Access::Read));
    for (path, access) in protected.chain(sandbox.hidden.iter().map(|path| (path, Access::None))) {
        let around = mounts.iter().filter(|(outer, _)| path.starts_with(outer));
        match around.max_by_key(|(outer, _)| outer.as_os_str().len()).copied() {
            // A mount would follow a link, which a script may have made.
            Some((outer, _)) if outer == path || !path.canonicalize().is_ok_and(|real| real == *path) => {}
            Some((outer, Access::Write)) => {
                // A mount point cannot be renamed, so no folder on the way can be swapped for another.
                mounts.extend(
                    path.ancestors().skip(1).take_while(|step| *step != outer).map(|step| (step, Access::Write)),
                );
                mounts.push((path, access));
            }
            Some((_, Access::Read)) if access == Access::None => mounts.push((path, access)),
            _ => {}
        }
    }
    mounts.sort_by_key(|(path, access)| {
        (path.components().count(), *access == Access::Read && sandbox.protected.iter().any(|kept| kept == path))
    });
    mounts.dedup();
    mounts
}
