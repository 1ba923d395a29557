//! Calls Python functions in a warm process, which takes one line of JSON at a time and answers in lines of JSON.

use std::sync::Arc;

use serde_json::json;
use skillway_sdk::{Context, SkillError, v1::FailureKind};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

use super::{
    Prepared, Runner, crash, log_lines,
    message::{self, Message},
};
use crate::sandbox::{Denial, Launch, Policy, Tree};

pub(super) enum Request<'a> {
    /// Only loads the code, which runs `on_load`.
    Load,
    Call,
    /// A script's result.
    Validate(&'a str),
    /// A hook's name, and the error that it is told of.
    Hook(&'static str, Option<String>),
}

pub(super) struct Host {
    pub(super) tree: Tree,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Runner {
    /// If this is dropped, the process is killed, as nothing else can stop a function.
    pub(super) async fn ask_host(
        self: &Arc<Self>,
        prepared: &Prepared,
        request: Request<'_>,
        arguments: &str,
        context: &Context,
    ) -> Result<String, SkillError> {
        let mut host = match self.machine.pool.take(self) {
            Some(host) => host,
            None => self.start_host(prepared).await?,
        };
        let (operation, value) = match request {
            Request::Load => ("load", "null".to_owned()),
            Request::Call => ("call", "null".to_owned()),
            Request::Validate(output) => ("validate", output.to_owned()),
            Request::Hook(name, error) => (name, json!(error).to_string()),
        };
        let (facts, dependencies) = (message::context_json(context), message::dependencies_json(context));
        // In valid JSON a line break is only ever white space.
        let line = format!(r#"["{operation}",{value},{arguments},{facts},{dependencies}]"#).replace('\n', " ") + "\n";
        let over_limit = host.tree.over_limit(&self.policy);
        let answer = tokio::select! {
            answer = host.exchange(&line, context, &self.policy) => answer?,
            denial = over_limit => return Err(denial.error(&self.policy)),
        };
        // After a crash, what the process holds in memory cannot be trusted.
        if !answer.as_ref().is_err_and(|error| error.failure().kind() == FailureKind::Crash) {
            self.machine.pool.put_back(self, host);
        }
        answer
    }

    async fn start_host(&self, prepared: &Prepared) -> Result<Host, SkillError> {
        let program = prepared.python.as_ref().map_err(SkillError::new)?.executable.clone();
        let host = self.machine.python_library.join("skillway_host.py");
        let args = vec![host.into(), serde_json::to_string(&self.folder.code)?.into()];
        let launch = Launch { program, args, ..prepared.launch.clone() };
        let (tree, pipes) = self.machine.sandbox.spawn(&launch, &self.policy).await?;
        tokio::spawn(log_lines(self.contract.name.clone(), pipes.stderr));
        Ok(Host { tree, requests: pipes.stdin, replies: BufReader::new(pipes.stdout) })
    }
}

impl Host {
    /// The outer error means that the process is of no more use.
    async fn exchange(
        &mut self,
        request: &str,
        context: &Context,
        policy: &Policy,
    ) -> Result<Result<String, SkillError>, SkillError> {
        // If the process has died, the read says how.
        let _ = self.requests.write_all(request.as_bytes()).await;
        loop {
            let mut line = Vec::new();
            (&mut self.replies).take(policy.output as u64 + 1).read_until(b'\n', &mut line).await?;
            if line.len() > policy.output {
                return Err(Denial::Output.error(policy));
            }
            if !line.ends_with(b"\n") {
                return Err(crash(format!("the Python process ended ({})", self.tree.wait().await?)));
            }
            if let Some(answer) = serde_json::from_slice::<Message>(&line)?.deliver(context) {
                return Ok(answer);
            }
        }
    }
}
