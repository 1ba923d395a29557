//! Cases made from the calls that a router captured in its run log.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use skillway_contract::{Contract, Reason, json::Json};

use super::cases::Case;

const FORMAT: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    format: u32,
    run_id: String,
    skill: String,
    user: String,
    status: String,
    reason: String,
    fallback: bool,
    arguments_json: String,
    output_json: String,
}

/// The distinct captured calls of `skills` that reached a handler. `ignored` are JSON Pointers into the results.
pub fn cases(log: &Path, skills: &HashSet<&str>, ignored: &[String]) -> anyhow::Result<Vec<(String, Case)>> {
    let file = File::open(log).with_context(|| format!("cannot read {}", log.display()))?;
    let ignoring = Contract { redact: ignored.to_vec(), ..Contract::default() };
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for (number, line) in (1..).zip(BufReader::new(file).lines()) {
        let mut add = |line: String| -> anyhow::Result<()> {
            if line.trim().is_empty() {
                return Ok(());
            }
            let run: Run = serde_json::from_str(&line)?;
            ensure!(run.format == FORMAT, "this is not a run record of format {FORMAT}");
            let is_wanted =
                skills.contains(run.skill.as_str()) && !run.arguments_json.is_empty() && run.status != "rejected";
            if is_wanted && seen.insert((run.skill.clone(), run.user.clone(), run.arguments_json.clone())) {
                cases.push((run.skill.clone(), run.into_case(&ignoring)?));
            }
            Ok(())
        };
        line.map_err(Into::into).and_then(&mut add).with_context(|| format!("{}:{number}", log.display()))?;
    }
    if cases.is_empty() {
        bail!("{} has no captured call of these skills; start the router with --capture SKILLS", log.display());
    }
    Ok(cases)
}

impl Run {
    /// A result must come again, and so must the skill's own error. A call that broke has only not to break now.
    fn into_case(self, ignoring: &Contract) -> anyhow::Result<Case> {
        let succeeded = self.status == "success" && !self.fallback;
        let mut output = Json::parse(&self.output_json).ok().filter(|_| succeeded);
        output.iter_mut().for_each(|output| ignoring.redact_value(output));
        let error = Some(self.reason).filter(|reason| reason == Reason::SkillError.name());
        Ok(Case {
            name: format!("replay of run {}", self.run_id),
            arguments: Some(serde_json::from_str(&self.arguments_json)?),
            output: output.map(|output| serde_json::from_str(&output.to_string())).transpose()?,
            may_refuse: !succeeded && error.is_none(),
            error,
            user: self.user,
            ..Case::default()
        })
    }
}
