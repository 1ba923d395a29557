//! The test cases in a skill's folder.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use serde_json::value::RawValue;
use skillway_contract::{
    json::Json,
    manifest::{Document, FileError},
};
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
            (Ok(output), None) => {
                let wanted = self.output.as_ref()?.get();
                match (Json::parse(wanted), Json::parse(output)) {
                    (Ok(wanted), Ok(output)) => difference("output", &wanted, Some(&output)),
                    (Err(error), _) | (_, Err(error)) => Some(error.to_string()),
                }
            }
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

fn difference(path: &str, wanted: &Json<'_>, found: Option<&Json<'_>>) -> Option<String> {
    // So that 2.50 is 2.5 and 3.0 is 3, with no rounding of long numbers.
    let bare = |digits: &str| {
        let is_decimal = digits.contains('.') && !digits.contains(['e', 'E']);
        if is_decimal { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    match (wanted, found) {
        (Json::Object(members), Some(found @ Json::Object(_))) => {
            members.iter().find_map(|(key, member)| difference(&format!("{path}/{key}"), member, found.get(key)))
        }
        (Json::Array(wanted), Some(Json::Array(found))) if wanted.len() == found.len() => {
            let mut pairs = wanted.iter().zip(found).enumerate();
            pairs.find_map(|(index, (wanted, found))| difference(&format!("{path}/{index}"), wanted, Some(found)))
        }
        (Json::Number(wanted), Some(Json::Number(found))) if bare(wanted) == bare(found) => None,
        _ if Some(wanted) == found => None,
        _ => {
            Some(format!("{path} should be {wanted}, and is {:.500}", found.map_or("missing".into(), Json::to_string)))
        }
    }
}
