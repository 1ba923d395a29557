//! The worker under test: its process, and the registry that it is given.

use std::{
    io::{self, Read, Seek},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use skillway_proto::v1::registry_server::RegistryServer;
use skillway_transport::{Listener, Secret, Services, SetupError, Tls};
use tokio::process::{Child, Command};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::registry::{Registration, Registry, State};

/// Long enough for a command that compiles the worker first.
const START_PATIENCE: Duration = Duration::from_secs(60);
const SHOWN_LINES: usize = 20;

pub struct Subject {
    pub registry: Registry,
    pub registration: Registration,
    process: Process,
    _serving: AbortOnDropHandle<()>,
}

/// The leader of a process group, all of which ends when this is dropped.
struct Process {
    child: Child,
    id: Pid,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

impl Subject {
    pub async fn start(command: &[String]) -> anyhow::Result<Self> {
        let registry = Registry { token: Secret::random(), state: Default::default() };
        let listener = Listener::bind("127.0.0.1:0", &Tls::default()).await?;
        let mut log = tempfile::tempfile()?;
        let child = Command::new(&command[0])
            .args(&command[1..])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("SKILLWAY_")))
            .envs([("SKILLWAY_REGISTRY", listener.url().as_str()), ("SKILLWAY_TOKEN", registry.token.expose())])
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .process_group(0)
            .spawn()
            .map_err(|error| SetupError(format!("cannot run {}: {error}", command[0])))?;
        let mut process = Process {
            id: child.id().and_then(|id| Pid::from_raw(id as i32)).context("the worker has no process id")?,
            child,
        };
        let (services, _) = Services::new(RegistryServer::new(registry.clone()), "a request holds 4 MiB".to_owned());
        let serving =
            AbortOnDropHandle::new(tokio::spawn(listener.serve(services, CancellationToken::new(), Duration::ZERO)));

        let mut state = registry.state.subscribe();
        let registered = tokio::select! {
            state = state.wait_for(|state| state.registration.is_some()) => Ok(state?.registration.clone()),
            status = process.child.wait() => Err(format!("the worker ended ({}) before it registered", status?)),
            () = tokio::time::sleep(START_PATIENCE) => Err("the worker did not register at SKILLWAY_REGISTRY".to_owned()),
        };
        match registered {
            Ok(registration) => {
                Ok(Self { registry, registration: registration.expect("waited for"), process, _serving: serving })
            }
            Err(what) => {
                let refusal = state.borrow().last_refusal.as_ref().map(|error| format!("; it was told {error}"));
                let mut printed = Vec::new();
                log.rewind().and_then(|()| log.read_to_end(&mut printed))?;
                let printed = String::from_utf8_lossy(&printed);
                let lines: Vec<_> = printed.lines().collect();
                bail!(
                    "{what}{}\n{}",
                    refusal.unwrap_or_default(),
                    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
                )
            }
        }
    }

    /// Waits until the registry's state is so.
    pub async fn until(&self, holds: impl FnMut(&State) -> bool) -> anyhow::Result<()> {
        Ok(self.registry.state.subscribe().wait_for(holds).await.map(drop)?)
    }

    pub fn terminate(&self) -> anyhow::Result<()> {
        kill_process(self.process.id, Signal::TERM).context("the worker has ended")
    }

    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.process.child.wait().await
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.process.child.try_wait(), Ok(None))
    }
}
