//! `skillway eval`: a regression set against skills or a live mesh.

mod report;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use report::Report;
use skillway_contract::manifest::{FileError, read_text};
use skillway_sdk::Client;

use super::cases::{self, Case};
use crate::{
    client::Connection,
    output::{Output, note},
    serve::dev::{self, Mesh},
};

#[derive(Args)]
#[group(skip)]
#[command(
    mut_arg("listen", |flag| flag.default_value("127.0.0.1:0")),
    mut_arg("data", |flag| flag.help("The folder for the store [default: a temporary one]")),
    mut_arg("paths", |flag| flag.help("Skills to start a mesh on, as `dev` does [default: use the live mesh at --router]")),
)]
pub struct Arguments {
    /// The cases, one a line. One with `arguments`, `outcome` or `output` really calls its skill
    file: PathBuf,
    /// Compare with the report in this file, and exit 1 on a drop
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The drop that is let pass, in percentage points
    #[arg(long, value_name = "POINTS", default_value = "0", requires = "baseline", value_parser = points)]
    tolerance: f64,
    /// Write the report to this file, as a baseline; not after a drop
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten, next_help_heading = "With a PATH")]
    mesh: dev::Arguments,
}

fn points(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|points| (0.0..=100.0).contains(points)).ok_or_else(|| "it must be from 0 to 100".into())
}

impl Arguments {
    /// False after a drop.
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        let cases = cases::read(&self.file)?;
        let baseline = self.baseline.as_deref().map(read_baseline).transpose()?;
        let mut report = if self.mesh.paths.is_empty() {
            measure(&self.file, &cases, &self.connection.client()?).await?
        } else {
            let mesh = Mesh::start_temporary(self.mesh, Vec::new()).await?;
            let report = measure(&self.file, &cases, &mesh.client).await;
            mesh.stop().await?;
            report?
        };
        if let Some(baseline) = baseline {
            report.compare(&baseline, self.tolerance);
        }
        output.result(&report, || &report);
        if let Some(file) = self.save.filter(|_| report.drops.is_empty()) {
            let text = serde_json::to_string_pretty(&report)? + "\n";
            std::fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(report.drops.is_empty())
    }
}

async fn measure(file: &Path, cases: &[Case], client: &Client) -> anyhow::Result<Report> {
    // A skill that has gone is a regression to measure, and no reason to stop.
    if let Some(mistake) = cases::unknown_skills(file, cases, client).await? {
        note(format!("warning: {mistake}"));
    }
    // A router that has just started holds this one, which keeps the wait out of the latencies.
    client.select("warm up").await?;
    let mut trials = Vec::new();
    for case in cases {
        trials.push(trial::run(case, client).await.with_context(|| format!("{}:{}", file.display(), case.line))?);
    }
    Ok(Report::of(&trials))
}

fn read_baseline(file: &Path) -> Result<Report, FileError> {
    let fault = |cause: String| FileError::new(file, None, format!("{cause}; write a baseline with --save"));
    let report: Report =
        serde_json::from_str(&read_text(file)?).map_err(|error| fault(format!("not a report: {error}")))?;
    if report.format == report::FORMAT {
        Ok(report)
    } else {
        Err(fault(format!("this release cannot read format {}", report.format)))
    }
}
