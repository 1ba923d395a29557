//! The conformance suite: starts a worker written in any language, and plays its registry and its router.

mod calls;
mod cases;
mod registry;
mod steps;
mod subject;

use anyhow::Context;
use cases::Way;
use clap::Args;
use serde_json::json;
use subject::Subject;

use crate::output::{Output, print_text};

#[derive(Args)]
#[group(skip)]
pub struct ConformanceArgs {
    /// Test a worker, in place of skill folders, against the worker protocol
    #[arg(long, requires = "command", conflicts_with = "paths")]
    pub conformance: bool,
    /// With --conformance: the command that starts the worker
    #[arg(last = true, value_name = "COMMAND", requires = "conformance")]
    command: Vec<String>,
}

/// Returns whether every case passed.
pub async fn run(arguments: ConformanceArgs, output: Output) -> anyhow::Result<bool> {
    // The worker has a process group of its own, so Ctrl-C has to end it through its handle.
    let stop = skillway_transport::on_stop_signal()?;
    stop.run_until_cancelled(run_cases(&arguments.command, output)).await.context("interrupted")?
}

async fn run_cases(command: &[String], output: Output) -> anyhow::Result<bool> {
    let mut subject = Subject::start(command).await?;
    let (mut outcomes, mut is_spoiled) = (Vec::new(), false);
    for case in cases::all() {
        for &way in &case.over {
            let over = format!("{way:?}").to_lowercase();
            let (result, failure) = if way == Way::Stream && !subject.registration.request.serves_stream {
                ("skipped", None)
            } else {
                if is_spoiled || subject.has_ended() {
                    drop(subject);
                    subject = Subject::start(command).await?;
                }
                let failure = steps::run(&mut subject, &case, way).await.err().map(|error| format!("{error:#}"));
                is_spoiled = failure.is_some();
                (if is_spoiled { "failed" } else { "passed" }, failure)
            };
            if !output.json {
                let why = failure.as_ref().map(|why| format!("\n         {why}")).unwrap_or_default();
                print_text(format!("{result:8} {over}: {}{why}", case.name));
            }
            outcomes.push(json!({"name": case.name, "over": over, "result": result, "failure": failure}));
        }
    }
    let [passed, failed, skipped] =
        ["passed", "failed", "skipped"].map(|result| outcomes.iter().filter(|each| each["result"] == result).count());
    let report = json!({"passed": passed, "failed": failed, "skipped": skipped, "cases": outcomes});
    output.result(&report, || format!("{passed} passed, {failed} failed, {skipped} skipped"));
    Ok(failed == 0)
}
