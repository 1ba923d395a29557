//! Runs a script or program once for a call.

use std::{io::Write, process::ExitStatus};

use serde::de::IgnoredAny;
use skillway_sdk::{Context, SkillError};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{
    Prepared, Runner, crash, interpreter,
    message::{self, Message, OwnError},
};
use crate::sandbox::{Denial, Launch, Pipes, Policy, Sandbox};

/// A line on stderr that starts so is a report, in JSON.
const REPORT_PREFIX: &[u8] = b"::skillway ";
const LOGGED_BYTES: usize = 8 << 10;

pub(super) struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    /// The end of stderr, where the cause of a failure is.
    pub(super) fn last_words(&self) -> &str {
        self.stderr[self.stderr.ceil_char_boundary(self.stderr.len().saturating_sub(LOGGED_BYTES))..].trim()
    }
}

impl Runner {
    /// Runs a script that reads its arguments on stdin and prints its result.
    pub(super) async fn run_script(
        &self,
        prepared: &Prepared,
        words: &[String],
        arguments: &str,
        context: &Context,
    ) -> Result<String, SkillError> {
        // A script runs in the workspace, so the folder's own files are named in full.
        let in_folder = |word: &String| self.folder.files.has(word.trim_start_matches("./"));
        let args =
            words[1..].iter().map(|word| if in_folder(word) { prepared.code.join(word).into() } else { word.into() });
        let mut launch = interpreter::launch(&words[0], in_folder(&words[0]), prepared).map_err(SkillError::new)?;
        launch.args.extend(args);
        let finished = self.run_once(launch, &format!("{arguments}\n"), context).await?;
        let said = finished.last_words();
        let printed = str::from_utf8(&finished.stdout).map(|text| text.trim_start_matches('\u{feff}').trim());
        if !finished.status.success() {
            return Err(match printed.ok().and_then(|text| serde_json::from_str::<OwnError>(text).ok()) {
                Some(error) => error.into_error(),
                // As `sys.exit("order not found")` does. A traceback takes more than a line.
                None if finished.status.code() == Some(1) && said.lines().count() == 1 => SkillError::new(said),
                None => crash(format!("the script failed ({}): {said}", finished.status)),
            });
        }
        if !said.is_empty() {
            tracing::info!(skill = self.contract.name, stderr = said);
        }
        let output = printed.map_err(|_| crash("the script printed text that is not UTF-8"))?;
        match serde_json::from_str::<IgnoredAny>(output) {
            Ok(_) => Ok(output.to_owned()),
            Err(error) => {
                Err(crash(format!("the script must print one JSON value and nothing else on stdout: {error}")))
            }
        }
    }

    /// Runs `launch` with the call's context.
    pub(super) async fn run_once(
        &self,
        mut launch: Launch,
        stdin: &str,
        context: &Context,
    ) -> Result<Finished, SkillError> {
        launch.env.push(("SKILLWAY_CONTEXT".into(), message::context_json(context).into()));
        // In a file, as a variable holds only 128 KiB.
        let _dependencies = if context.dependency_results.is_empty() {
            None
        } else {
            let mut file = tempfile::NamedTempFile::new_in(self.machine.scratch.path())?;
            file.write_all(message::dependencies_json(context).as_bytes())?;
            launch.env.push(("SKILLWAY_DEPENDENCIES".into(), file.path().into()));
            launch.reads.push(file.path().to_owned());
            Some(file)
        };
        run_to_end(&self.machine.sandbox, &launch, &self.policy, stdin, context).await
    }
}

pub(super) async fn run_to_end(
    sandbox: &Sandbox,
    launch: &Launch,
    policy: &Policy,
    input: &str,
    context: &Context,
) -> Result<Finished, SkillError> {
    let (mut tree, Pipes { mut stdin, stdout, stderr }) = sandbox.spawn(launch, policy).await?;
    let over_limit = tree.over_limit(policy);
    let feed = async move {
        // A script need not read its input.
        let _ = stdin.write_all(input.as_bytes()).await;
        Ok(())
    };
    let read_stdout = async {
        let mut printed = Vec::new();
        stdout.take(policy.output as u64 + 1).read_to_end(&mut printed).await?;
        if printed.len() > policy.output { Err(Denial::Output.error(policy)) } else { Ok(printed) }
    };
    let exit = async { Ok(tree.wait().await?) };
    let running = async { tokio::try_join!(exit, feed, read_stdout, read_stderr(stderr, policy, context)) };
    tokio::select! {
        ended = running => ended.map(|(status, (), stdout, stderr)| Finished { status, stdout, stderr }),
        denial = over_limit => Err(denial.error(policy)),
    }
}

/// Passes the reports on as they come, and returns the other lines.
async fn read_stderr(stderr: impl AsyncRead + Unpin, policy: &Policy, context: &Context) -> Result<String, SkillError> {
    let (mut stderr, mut text) = (BufReader::new(stderr.take(policy.output as u64 + 1)), Vec::new());
    loop {
        let start = text.len();
        if stderr.read_until(b'\n', &mut text).await? == 0 {
            break;
        }
        let report =
            text[start..].strip_prefix(REPORT_PREFIX).and_then(|json| serde_json::from_slice::<Message>(json).ok());
        if report.is_some_and(|report| report.deliver(context).is_none()) {
            text.truncate(start);
        }
    }
    if stderr.get_ref().limit() == 0 {
        return Err(Denial::Output.error(policy));
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Logs what a long-lived process prints, up to a limit for each second.
pub(crate) async fn log_lines(source: String, stderr: impl AsyncRead + Unpin) {
    const LINES_A_SECOND: u32 = 200;
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    let (mut since, mut count) = (tokio::time::Instant::now(), 0);
    while (&mut stderr).take(LOGGED_BYTES as u64).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        if since.elapsed().as_secs() > 0 {
            (since, count) = (tokio::time::Instant::now(), 0);
        }
        count += 1;
        if count < LINES_A_SECOND {
            tracing::info!(source, printed = String::from_utf8_lossy(&line).trim_end());
        } else if count == LINES_A_SECOND {
            tracing::warn!(source, "it prints too much, so lines are left out");
        }
        line.clear();
    }
}
