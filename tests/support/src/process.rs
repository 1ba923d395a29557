use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::eventually;

/// A child process. Dropping it kills it, and during a panic prints the end of its log.
pub struct Process {
    command: Command,
    child: Child,
    logs: TempDir,
}

impl Process {
    /// Starts `command` with its output going to files.
    pub fn spawn(mut command: Command) -> Self {
        let logs = tempfile::tempdir().expect("a temporary folder");
        Self { child: launch(&mut command, &logs), command, logs }
    }

    /// Kills the process if it is running, and starts the same command again.
    pub fn restart(&mut self) {
        self.kill();
        self.child = launch(&mut self.command, &self.logs);
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.logs.path().join(name)
    }

    /// What this start of the process has printed.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.file("stdout")).unwrap_or_default()).into_owned()
    }

    /// What every start of the process has logged.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.file("stderr")).unwrap_or_default()).into_owned()
    }

    /// The exit status, if the process has ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child is ours")
    }

    /// Waits for the JSON line that a server prints when it is ready.
    pub async fn ready(&mut self) -> Value {
        eventually("the server is ready", async || {
            assert!(self.status().is_none(), "{:?} ended before it was ready", self.command);
            self.stdout()
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|line| line["ready"] == true)
        })
        .await
    }

    /// Sends a signal, unless the process has ended and its id may be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.status().is_none() {
            kill(Pid::from_raw(self.id() as i32), signal).expect("the child is ours");
        }
    }

    /// Waits for the process to end by itself.
    pub async fn ended(&mut self) -> ExitStatus {
        eventually("the process ends", async || self.status()).await
    }

    /// Sends SIGTERM and waits for the drain.
    pub async fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.ended().await
    }

    /// Sends SIGKILL and waits.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// The resident memory in bytes. Linux only.
    pub fn memory_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).expect("the process is running");
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<u64>().ok());
        kibibytes.expect("a running process has memory") << 10
    }

    /// The CPU time of its present threads, in seconds. Linux only.
    pub fn cpu_seconds(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).expect("the process is running").flatten();
        let nanoseconds = threads.filter_map(|thread| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split_whitespace().next()?.parse::<f64>().ok()
        });
        nanoseconds.sum::<f64>() / 1e9
    }
}

fn launch(command: &mut Command, logs: &TempDir) -> Child {
    let stdout = fs::File::create(logs.path().join("stdout")).expect("a log file");
    let stderr = fs::File::options().create(true).append(true).open(logs.path().join("stderr")).expect("a log file");
    let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn();
    child.unwrap_or_else(|error| {
        panic!("cannot start {:?}: {error}; `tests/run` installs what tests need", command.get_program())
    })
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.stderr();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- {:?}\n{}",
                self.command.get_args().next(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}
