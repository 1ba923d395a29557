//! The layout with a `contract`, a state machine and lifecycle hooks, whose functions are all in `skill.py`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillway_contract::{
    Contract,
    manifest::{Document, FileError},
};

use super::draft::{Draft, Raw};
use crate::definition::{Code, Entry, Function, Hooks, States};

const FILE: &str = "skill.py";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StateMachine {
    #[serde(alias = "initial")]
    initial_state: String,
    #[serde(default)]
    states: BTreeMap<String, Option<State>>,
    transitions: Vec<Transition>,
    #[serde(alias = "final_states")]
    r#final: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    on_enter: Option<String>,
    on_exit: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Transition {
    from: String,
    on: String,
    to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lifecycle {
    on_load: Option<String>,
    on_error: Option<String>,
    on_timeout: Option<String>,
    status: Option<String>,
    /// Means nothing while the skill is active, and `skillway deprecate` takes the period when it no longer is.
    #[serde(rename = "deprecation_period_days")]
    _deprecation_period_days: Option<u32>,
}

fn function(name: &str) -> Function {
    Function::try_from(name.to_owned()).unwrap_or_else(|_| Function::new(FILE, name))
}

pub(super) fn read(mut document: Document) -> Result<(Contract, Code), FileError> {
    let source = document.clone();
    let mut draft = Draft::new(source.clone());
    for (key, value) in document.take::<BTreeMap<String, Raw>>("contract")?.unwrap_or_default() {
        draft = draft.set(&key, &format!("/contract/{key}"), &value);
    }

    let mut observability: Option<BTreeMap<String, Value>> = document.take("observability")?;
    if let Some(settings) = &mut observability
        && let Some(level) = settings.remove("logging_level")
    {
        let level = level.as_str().unwrap_or_default().to_lowercase().replace("warning", "warn");
        settings.insert("log_level".to_owned(), level.into());
    }

    let lifecycle: Lifecycle = document.take("lifecycle")?.unwrap_or_default();
    if lifecycle.status.is_some_and(|status| !status.eq_ignore_ascii_case("active")) {
        let message = "only `active` can be set here; the mesh keeps the other states, set by `skillway deprecate`";
        return Err(source.error("/lifecycle/status", message));
    }
    let [on_load, on_error, on_timeout] =
        [lifecycle.on_load, lifecycle.on_error, lifecycle.on_timeout].map(|name| name.as_deref().map(function));

    let machine: Option<StateMachine> = document.take("state_machine")?;
    machine.iter().try_for_each(|machine| machine.check_names(&source))?;
    let code = Code {
        entry: Entry::Function(function("main")),
        validators: document.take("validators")?.unwrap_or_default(),
        hooks: Hooks { on_load, on_error, on_timeout },
        states: machine.as_ref().map(StateMachine::hooks),
        runtimes: Vec::new(),
    };
    let contract = draft
        .set("observability", "/observability", &observability)
        .set("state_machine", "/state_machine", &machine.as_ref().map(StateMachine::in_contract))
        .finish(&document)?;
    Ok((contract, code))
}

impl StateMachine {
    /// The contract has no list of states, so a misspelled one has to be caught here.
    fn check_names(&self, source: &Document) -> Result<(), FileError> {
        let is_unknown = |state: &&String| !self.states.is_empty() && !self.states.contains_key(*state);
        for (index, step) in self.transitions.iter().enumerate() {
            if let Some(state) = [&step.from, &step.to].into_iter().find(is_unknown) {
                let pointer = format!("/state_machine/transitions/{index}");
                return Err(source.error(&pointer, format!("{state:?} is not among the `states`")));
            }
        }
        Ok(())
    }

    fn in_contract(&self) -> Value {
        let reached = self.transitions.iter().map(|step| &step.to).chain([&self.initial_state]);
        let never_left: BTreeSet<_> =
            reached.filter(|state| self.transitions.iter().all(|step| step.from != **state)).collect();
        let last = self.r#final.as_ref().map_or_else(|| json!(never_left), |states| json!(states));
        json!({"initial": self.initial_state, "final": last, "transitions": self.transitions})
    }

    fn hooks(&self) -> States {
        let named = |hook: fn(&State) -> Option<&str>| {
            self.states
                .iter()
                .filter_map(|(name, state)| Some((name.clone(), function(hook(state.as_ref()?)?))))
                .collect()
        };
        States {
            initial: self.initial_state.clone(),
            moves: self.transitions.iter().map(|step| [&step.from, &step.on, &step.to].map(String::clone)).collect(),
            on_enter: named(|state| state.on_enter.as_deref()),
            on_exit: named(|state| state.on_exit.as_deref()),
        }
    }
}
