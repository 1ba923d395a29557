//! A process and all that it starts: measured together, and ended together.

use std::{
    fs, io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::{Denial, Policy};

const MEASURE_EVERY: Duration = Duration::from_millis(25);
/// Bubblewrap runs one process outside the namespaces, and one as their init.
const SANDBOX_PROCESSES: usize = 2;
const MARK: &str = "SKILLWAY_PROCESS_TREE";

/// Dropping it kills every process in it.
pub(crate) struct Tree {
    child: Child,
    /// `None` once it has been killed, since the number may be used again.
    root: Option<Pid>,
    /// Outside a sandbox a daemon leaves both its parent and its group, but keeps this entry in its environment.
    mark: Option<String>,
}

pub(crate) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Tree {
    pub(crate) fn spawn(mut command: Command, sandboxed: bool) -> io::Result<(Self, Pipes)> {
        let mark = (!sandboxed).then(|| format!("{:032x}", fastrand::u128(..)));
        command.envs(mark.iter().map(|mark| (MARK, mark))).process_group(0).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = Pipes {
            stdin: child.stdin.take().expect("piped"),
            stdout: child.stdout.take().expect("piped"),
            stderr: child.stderr.take().expect("piped"),
        };
        let root = child.id().and_then(|id| Pid::from_raw(id as i32));
        Ok((Self { child, root, mark: mark.map(|mark| format!("{MARK}={mark}")) }, pipes))
    }

    /// Waits for the first process to exit, then kills what it left behind.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.kill();
        status
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        let exited = !matches!(self.child.try_wait(), Ok(None));
        if exited {
            self.kill();
        }
        exited
    }

    /// The limit that the tree is over now.
    pub(crate) fn excess(&self, policy: &Policy) -> Option<Denial> {
        excess(self.root?, policy)
    }

    /// Waits until the tree is over a limit.
    pub(crate) fn over_limit<'a>(&self, policy: &'a Policy) -> impl Future<Output = Denial> + use<'a> {
        let root = self.root;
        async move {
            loop {
                tokio::time::sleep(MEASURE_EVERY).await;
                if let Some(denial) = root.and_then(|root| excess(root, policy)) {
                    return denial;
                }
            }
        }
    }

    pub(crate) fn kill(&mut self) {
        let Some(root) = self.root.take() else { return };
        // Killing a sandbox's init, which is among these, makes the kernel kill the rest.
        let descendants = if self.child.id().is_some() { family(root) } else { Vec::new() };
        let _ = kill_process_group(root, Signal::KILL);
        kill_all(&descendants);
        // A process may fork while the list is made, so it is made again until it is empty.
        for _ in 0..10 {
            match self.mark.as_deref().map(marked) {
                Some(left) if !left.is_empty() => kill_all(&left),
                _ => break,
            }
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}

fn kill_all(processes: &[Pid]) {
    for process in processes {
        // It fails only for one that has already gone.
        let _ = kill_process(*process, Signal::KILL);
    }
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// `root` and its descendants. Without Linux's /proc, only `root`.
fn family(root: Pid) -> Vec<Pid> {
    let (mut family, mut next) = (vec![root], 0);
    while let Some(parent) = family.get(next) {
        for thread in fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            family.extend(children.split_whitespace().filter_map(pid));
        }
        next += 1;
    }
    family
}

fn marked(mark: &str) -> Vec<Pid> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let marked = processes.filter_map(|process| {
        let id = pid(process.file_name().to_str()?)?;
        let environment = fs::read(process.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|entry| entry == mark.as_bytes()).then_some(id)
    });
    marked.collect()
}

fn excess(root: Pid, policy: &Policy) -> Option<Denial> {
    let family = family(root);
    if family.len().saturating_sub(if policy.sandboxed { SANDBOX_PROCESSES } else { 0 }) > policy.processes {
        return Some(Denial::Processes);
    }
    (family.into_iter().map(resident_bytes).sum::<u64>() > policy.memory).then_some(Denial::Memory)
}

/// The memory that no file backs. Address space would count what runtimes only reserve.
fn resident_bytes(process: Pid) -> u64 {
    let status = fs::read(format!("/proc/{}/status", process.as_raw_pid())).unwrap_or_default();
    let kibibytes = |line: &str| {
        let (name, value) = line.split_once(':')?;
        ["RssAnon", "RssShmem", "VmSwap"]
            .contains(&name)
            .then(|| value.split_whitespace().next()?.parse::<u64>().ok())?
    };
    String::from_utf8_lossy(&status).lines().filter_map(kibibytes).sum::<u64>() << 10
}
