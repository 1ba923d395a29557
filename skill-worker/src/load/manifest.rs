//! Skillway's own `skill.yaml`: a contract, and what to run.

use serde::Deserialize;
use skillway_contract::{
    Contract,
    manifest::{Document, FileError},
};

use super::{Files, draft::Draft, skill_md::SkillMd};
use crate::definition::{Code, Entry, Function};

#[derive(Deserialize)]
#[serde(untagged, expecting = "write a script, FILE.py:FUNCTION, or a list of a program and its arguments")]
pub(super) enum Run {
    One(String),
    List(Vec<serde_json::Value>),
}

pub(super) fn read(
    mut document: Document,
    files: &Files,
    doc: Option<&SkillMd>,
) -> Result<(Contract, Code), FileError> {
    let source = document.clone();
    let run: Option<Run> = document.take("run")?;
    let validators = document.take("validators")?.unwrap_or_default();
    let hooks = document.take("hooks")?.unwrap_or_default();
    let mut contract = match doc.filter(|_| !document.has("/name")) {
        Some(doc) => Draft::new(source.clone()).set("name", "", &doc.name).finish(&document)?,
        None => document.contract()?,
    };
    if let Some(doc) = doc.filter(|_| contract.description.is_empty()) {
        contract.description = doc.description.clone();
    }
    let needs_run =
        ["/input_schema", "/output_schema", "/validators", "/hooks"].into_iter().find(|key| source.has(key));
    let entry = match (run, needs_run) {
        (Some(run), _) => entry(run, files).map_err(|message| source.error("/run", message))?,
        (None, None) if doc.is_some() => Entry::Instructions,
        (None, key) => {
            return Err(
                source.error(key.unwrap_or_default(), "there is no `run`; name what to run, as in `run: main.py`")
            );
        }
    };
    Ok((contract, Code { entry, validators, hooks, ..Code::default() }))
}

fn entry(run: Run, files: &Files) -> Result<Entry, String> {
    match run {
        Run::One(text) => match text.trim_start_matches("./") {
            script if files.has(script) => Ok(Entry::Command(vec![script.to_owned()])),
            _ if text.contains(':') => Function::try_from(text).map(Entry::Function),
            _ => Err(format!("the folder has no file {text:?}; for a program, write a list: [program, argument]")),
        },
        Run::List(words) if words.is_empty() => Err("the list needs a program".to_owned()),
        Run::List(words) => {
            let text = |word: &serde_json::Value| match word {
                serde_json::Value::String(text) => Ok(text.clone()),
                word if word.is_i64() || word.is_boolean() => Ok(word.to_string()),
                word => Err(format!("put {word} in quotes, so that the program gets it as it is written")),
            };
            words.iter().map(text).collect::<Result<_, _>>().map(Entry::Command)
        }
    }
}
