//! What a skill is once it has been read, whatever layout it was written in.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use skillway_contract::Contract;

use crate::{load::Files, mcp::Tool};

pub(crate) struct Definition {
    pub contract: Contract,
    /// Its folder, or the file that lists it.
    pub origin: PathBuf,
    /// The folders between the PATH and the skill, which `--tag` matches too.
    pub groups: Vec<String>,
    pub body: Body,
}

pub(crate) enum Body {
    Mock,
    Folder(Arc<Folder>),
    Tool(Tool),
}

impl Definition {
    pub(crate) fn listed_in(file: &Path, contract: Contract, body: Body) -> Arc<Self> {
        Arc::new(Self { contract, origin: file.to_owned(), groups: Vec::new(), body })
    }

    pub(crate) fn folder(&self) -> Option<&Arc<Folder>> {
        if let Body::Folder(folder) = &self.body { Some(folder) } else { None }
    }
}

pub(crate) struct Folder {
    pub files: Files,
    /// A digest of the files.
    pub build_id: String,
    /// The body of its SKILL.md.
    pub instructions: Option<String>,
    pub code: Code,
}

/// What runs when a folder's skill is called. The Python host is given it as JSON.
#[derive(Default, Serialize)]
pub(crate) struct Code {
    pub entry: Entry,
    pub validators: Vec<Function>,
    pub hooks: Hooks,
    pub states: Option<States>,
    #[serde(skip)]
    pub runtimes: Vec<Runtime>,
}

#[derive(Default, Serialize)]
#[serde(tag = "kind", content = "target", rename_all = "snake_case")]
pub(crate) enum Entry {
    #[default]
    Instructions,
    /// Scripts that take command-line arguments, of which the caller names one.
    BundledScripts(Vec<String>),
    /// A script or program, and its arguments.
    Command(Vec<String>),
    /// Called as `function(params, context)`.
    Function(Function),
    /// Called with keyword arguments: the file's `main`, or its one public function.
    Keywords(String),
}

impl Entry {
    /// Whether the arguments and the result are the skill's own, as against those that every SKILL.md has.
    pub(crate) fn is_typed(&self) -> bool {
        !matches!(self, Self::Instructions | Self::BundledScripts(_))
    }
}

/// A Python function, written `file.py:name`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Function {
    pub file: String,
    pub name: String,
}

impl Function {
    pub(crate) fn new(file: &str, name: &str) -> Self {
        Self { file: file.trim().trim_start_matches("./").to_owned(), name: name.trim().to_owned() }
    }
}

impl TryFrom<String> for Function {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text.rsplit_once(':').filter(|(file, name)| file.ends_with(".py") && !name.is_empty());
        parts.map(|(file, name)| Self::new(file, name)).ok_or(format!("write {text:?} as FILE.py:FUNCTION"))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hooks {
    pub on_load: Option<Function>,
    pub on_error: Option<Function>,
    pub on_timeout: Option<Function>,
}

/// The functions to call as a run moves between states. The router, not the worker, judges the moves.
#[derive(Serialize)]
pub(crate) struct States {
    pub initial: String,
    /// From, on, to.
    pub moves: Vec<[String; 3]>,
    pub on_enter: BTreeMap<String, Function>,
    pub on_exit: BTreeMap<String, Function>,
}

/// A program that the skill needs, and the versions of it that will do.
pub(crate) struct Runtime {
    pub program: String,
    pub versions: semver::VersionReq,
}

impl Code {
    /// Every Python function that the skill names.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &Function> {
        let entry = if let Entry::Function(function) = &self.entry { Some(function) } else { None };
        let hooks = [&self.hooks.on_load, &self.hooks.on_error, &self.hooks.on_timeout].into_iter().flatten();
        let states = self.states.iter().flat_map(|states| states.on_enter.values().chain(states.on_exit.values()));
        entry.into_iter().chain(&self.validators).chain(hooks).chain(states)
    }
}
