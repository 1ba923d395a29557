//! The test cases in a skill's folder.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use serde_json::value::RawValue;
use skillway_contract::manifest::{Document, FileError};
use skillway_proto::{MeshError, Reason};

pub const FILE: &str = "tests.yaml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    cases: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(default)]
    pub name: String,
    pub arguments: Option<Box<RawValue>>,
    #[serde(default)]
    pub user: String,
    /// What the workspace holds before the call.
    #[serde(default)]
    pub files: BTreeMap<PathBuf, String>,
    /// What the result must have. It may have other keys too.
    pub output: Option<Box<RawValue>>,
    /// The error's reason or code, or a part of its message.
    pub error: Option<String>,
    /// Marks a case at the edge of what the skill takes. One that expects an error counts as such without it.
    #[serde(default)]
    pub boundary: bool,
    /// Whether the skill's own refusal is as good as a result.
    #[serde(skip)]
    pub may_refuse: bool,
}

/// The cases of the skill in `folder`, if it has any.
pub fn read(folder: &Path) -> Result<Vec<Case>, FileError> {
    let file = folder.join(FILE);
    if !file.is_file() {
        return Ok(Vec::new());
    }
    let document = Document::read_yaml(&file)?;
    let Cases { mut cases } = document.read()?;
    for (index, case) in cases.iter_mut().enumerate() {
        let mistake = |message| Err(document.error(&format!("/cases/{index}"), message));
        if case.output.is_some() && case.error.is_some() {
            return mistake("give `output` or `error`, not both");
        }
        if case.files.keys().flat_map(|file| file.components()).any(|step| !matches!(step, Component::Normal(_))) {
            return mistake("`files` are relative paths inside the workspace");
        }
        if case.name.is_empty() {
            case.name = format!("case {}", index + 1);
        }
    }
    Ok(cases)
}

impl Case {
    pub fn arguments(&self) -> &str {
        self.arguments.as_ref().map_or("{}", |arguments| arguments.get())
    }

    /// How the outcome differs from what the case expects.
    pub fn difference(&self, outcome: Result<&str, &MeshError>) -> Option<String> {
        match (outcome, &self.error) {
            (Ok(output), Some(wanted)) => Some(format!("expected the error {wanted:?}, and got {output:.500}")),
            (Ok(output), None) => crate::expectation::difference(self.output.as_ref()?.get(), output),
            (Err(error), Some(wanted)) => {
                let fits = [&error.reason, &error.skill_code].contains(&wanted) || error.message.contains(wanted);
                (!fits).then(|| format!("expected the error {wanted:?}, and got {error}"))
            }
            (Err(error), None) => {
                let is_refusal = error.is(Reason::SkillError) || error.is(Reason::PreconditionFailed);
                (!(self.may_refuse && is_refusal)).then(|| error.to_string())
            }
        }
    }
}
