//! Files of labelled requests, one JSON object a line, as `feedback` and `eval` read them.

use std::{collections::BTreeSet, path::Path};

use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};
use skillway_contract::{
    manifest::{FileError, read_text},
    nearest,
};
use skillway_proto::v1::{SelectRequest, Turn};
use skillway_sdk::Client;

/// A request and its right answer. Other fields are the author's own, and are passed over.
#[derive(Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub line: usize,
    pub query: String,
    /// The skills that are right; none if no skill fits.
    #[serde(deserialize_with = "names")]
    pub expect: Vec<String>,
    /// For `feedback`: whether the task got done.
    pub completed: Option<bool>,
    /// For `feedback`: the skill that was picked, and the call's user and conversation.
    pub picked: Option<String>,
    #[serde(default)]
    pub user: String,
    #[serde(default)]
    pub conversation: String,
    /// For `eval`, as are the rest: the group that it is reported in.
    pub kind: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    turns: Vec<CaseTurn>,
    known: Option<Box<RawValue>>,
    pub arguments: Option<Box<RawValue>>,
    /// A run's status, an error's reason, or `question`.
    pub outcome: Option<String>,
    /// What the result must hold.
    pub output: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct CaseTurn {
    role: String,
    text: String,
}

fn names<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(source)? {
        Value::Null => Ok(Vec::new()),
        Value::String(name) => Ok(vec![name]),
        other => {
            Vec::deserialize(other).map_err(|_| serde::de::Error::custom("`expect` must be a list of skill names"))
        }
    }
}

impl Case {
    pub fn request(&self) -> SelectRequest {
        SelectRequest {
            text: self.query.clone(),
            tags: self.tags.clone(),
            turns: self.turns.iter().map(|turn| Turn { role: turn.role.clone(), text: turn.text.clone() }).collect(),
            known_json: self.known.as_ref().map(|known| known.get().to_owned()).unwrap_or_default(),
            ..Default::default()
        }
    }
}

pub fn read(file: &Path) -> Result<Vec<Case>, FileError> {
    let text = read_text(file)?;
    let case = |(line, text): (usize, &str)| {
        let fault = |cause: &str| {
            FileError::new(
                file,
                Some(line),
                format!(r#"{cause}; a line reads {{"query": "...", "expect": ["skill"]}}"#),
            )
        };
        if !text.trim_start().starts_with('{') {
            return Err(fault("this is not a JSON object"));
        }
        let case: Case = serde_json::from_str(text)
            .map_err(|error| fault(&error.to_string().replace("at line 1 column", "at column")))?;
        if case.query.trim().is_empty() { Err(fault("`query` is empty")) } else { Ok(Case { line, ..case }) }
    };
    let cases: Vec<Case> =
        (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()).map(case).collect::<Result<_, _>>()?;
    if cases.is_empty() { Err(FileError::new(file, None, "it holds no requests")) } else { Ok(cases) }
}

/// The first case that expects a skill which the mesh does not offer.
pub async fn unknown_skills(file: &Path, cases: &[Case], client: &Client) -> anyhow::Result<Option<FileError>> {
    let offered: BTreeSet<String> = client.list_skills(&[]).await?.into_iter().map(|skill| skill.name).collect();
    let expected = cases.iter().flat_map(|case| case.expect.iter().map(|name| (case.line, name)));
    let mut unknown = expected.filter(|(_, name)| !offered.contains(*name));
    Ok(unknown.next().map(|(line, name)| {
        let hint = nearest(name, offered.iter().map(String::as_str)).map(|name| format!("; the nearest is {name:?}"));
        let more = Some(unknown.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more like it)"));
        let message = format!(
            "the mesh offers you no skill named {name:?}{}{}",
            hint.unwrap_or_default(),
            more.unwrap_or_default()
        );
        FileError::new(file, Some(line), message)
    }))
}
