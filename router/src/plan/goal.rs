//! Planning from a goal: working back from the wanted fields, through input and output schemas, to those at hand.

use std::{collections::HashMap, sync::Arc};

use serde_json::value::RawValue;
use skillway_contract::{Level, Shape, json::Json};
use skillway_proto::{MeshError, Reason};

use super::{
    draft::{Draft, MAX_STEPS, OnFailure, Step, too_many_steps},
    invalid,
    template::{INPUT, field_of},
};
use crate::{
    catalogue::{Skill, Snapshot},
    path::{Origin, resolve},
};

/// Bounds the search in a catalogue where thousands of skills return the same field.
const MAX_CANDIDATES: usize = 20_000;

enum State {
    /// Its inputs are being looked for, so using it again would be a cycle.
    Open,
    /// For each argument, where it comes from.
    Planned(Vec<(String, String)>),
    Stuck(Dead),
}

/// Why a field cannot be had.
#[derive(Clone)]
enum Dead {
    Missing { field: String, needed_by: Option<String>, hint: String },
    TooDeep,
    TooWide,
}

struct Search<'a> {
    origin: &'a Origin,
    snapshot: &'a Snapshot,
    at_hand: Shape,
    named: Vec<Arc<Skill>>,
    states: HashMap<String, State>,
    candidates_left: usize,
}

pub(super) fn plan(origin: &Origin, input: &Json<'_>, want: &[String], using: &[String]) -> Result<Draft, MeshError> {
    let callable = |name: &String| resolve::callable(origin.mesh(), &name.parse().map_err(invalid)?, origin.audience());
    let mut search = Search {
        origin,
        snapshot: &*origin.mesh().catalogue.snapshot()?,
        at_hand: Shape::of_value(input),
        named: using.iter().map(callable).collect::<Result<_, _>>()?,
        states: HashMap::new(),
        candidates_left: MAX_CANDIDATES,
    };
    let (anything, mut sources) = (Shape::of_schema(None), Vec::new());
    for field in want {
        if sources.iter().all(|(known, _)| known != field) {
            sources.push((field.clone(), search.source(field, &anything, None, 0).map_err(Dead::into_error)?));
        }
    }
    let mut steps = Vec::new();
    sources.iter().for_each(|(_, source)| search.collect(source, &mut steps));
    if steps.len() > MAX_STEPS {
        return Err(too_many_steps());
    }
    Ok(Draft { steps, output: Some(arguments(&sources)) })
}

/// A skill may be named `input`, which references keep for the plan's own.
fn step_id(skill: &str) -> String {
    if skill == INPUT { format!("{INPUT} skill") } else { skill.to_owned() }
}

/// A source is a skill's name, or empty for the fields at hand.
fn arguments(sources: &[(String, String)]) -> Box<RawValue> {
    let reference = |field, source: &str| {
        if source.is_empty() { field_of(INPUT, field) } else { field_of(&step_id(source), field) }
    };
    let members = sources.iter().map(|(field, source)| (field.as_str().into(), reference(field, source)));
    RawValue::from_string(Json::Object(members.collect()).to_string()).expect("printed from a JSON tree")
}

impl Search<'_> {
    /// Where a `field` of the `wanted` shape can come from.
    fn source(&mut self, field: &str, wanted: &Shape, needed_by: Option<&str>, depth: usize) -> Result<String, Dead> {
        let mut hint = String::new();
        match self.at_hand.fields.get(field) {
            Some(own) if own.shape.always_fits(wanted) => return Ok(String::new()),
            Some(own) => {
                hint = format!(
                    "; the one at hand {}",
                    own.shape.never_fits(wanted).unwrap_or("lacks a required part".to_owned())
                )
            }
            None => {}
        }
        let (mut first_dead_end, snapshot, named) = (None, self.snapshot, self.named.clone());
        let listed = snapshot.providers.of(field).filter_map(|name| snapshot.skills.get(name));
        for (index, candidate) in named.iter().chain(listed).enumerate() {
            self.candidates_left = self.candidates_left.checked_sub(1).ok_or(Dead::TooWide)?;
            let (is_named, contract) = (index < named.len(), &candidate.form.contract);
            if contract.optional && !is_named {
                continue;
            }
            let Some(skill) = self.version_for_caller(candidate, is_named) else { continue };
            let Some(provided) = skill.form.shapes().output.fields.get(field) else { continue };
            let obstacle = if !provided.shape.always_fits(wanted) {
                format!("; {} returns one of another shape", contract.name)
            } else if !is_named && self.origin.mesh().catalogue.reach(&skill).level > Level::Read {
                format!("; {} returns it, but has side effects, so name it in `using` if you mean that", contract.name)
            } else {
                match self.provide(&skill, depth) {
                    Ok(true) => return Ok(contract.name.clone()),
                    Ok(false) => {}
                    Err(dead @ Dead::Missing { .. }) => drop(first_dead_end.get_or_insert(dead)),
                    Err(limit) => return Err(limit),
                }
                continue;
            };
            if hint.is_empty() {
                hint = obstacle;
            }
        }
        Err(first_dead_end.unwrap_or(Dead::Missing {
            field: field.to_owned(),
            needed_by: needed_by.map(str::to_owned),
            hint,
        }))
    }

    fn version_for_caller(&self, listed: &Arc<Skill>, is_named: bool) -> Option<Arc<Skill>> {
        if is_named || (listed.rollout.is_none() && self.origin.caller.may_call(&listed.form.contract)) {
            return Some(listed.clone());
        }
        listed.rollout.as_ref()?;
        resolve::callable(self.origin.mesh(), &listed.form.contract.name.parse().ok()?, self.origin.audience()).ok()
    }

    /// Plans the skill's inputs. False if it is itself waiting for this field.
    fn provide(&mut self, skill: &Skill, depth: usize) -> Result<bool, Dead> {
        let name = &skill.form.contract.name;
        match self.states.get(name) {
            Some(State::Planned(_)) => return Ok(true),
            Some(State::Open) => return Ok(false),
            Some(State::Stuck(dead)) => return Err(dead.clone()),
            None if depth >= MAX_STEPS => return Err(Dead::TooDeep),
            None => self.states.insert(name.clone(), State::Open),
        };
        let mut sources = Vec::new();
        for (field, wanted) in &skill.form.shapes().input.fields {
            let source = match wanted.is_needed() {
                true => self.source(field, &wanted.shape, Some(name), depth + 1).map(Some),
                false => Ok(self
                    .at_hand
                    .fields
                    .get(field)
                    .filter(|own| own.shape.always_fits(&wanted.shape))
                    .map(|_| String::new())),
            };
            match source {
                Ok(source) => sources.extend(source.map(|source| (field.clone(), source))),
                Err(dead) => {
                    self.states.insert(name.clone(), State::Stuck(dead.clone()));
                    return Err(dead);
                }
            }
        }
        // A skill that was stuck only because this one was open can now be planned.
        self.states.retain(|_, state| !matches!(state, State::Stuck(_)));
        self.states.insert(name.clone(), State::Planned(sources));
        Ok(true)
    }

    /// Adds the step for `skill` after those that it needs. Skills planned on the way to a dead end are not reached.
    fn collect(&mut self, skill: &str, steps: &mut Vec<Step>) {
        let Some(State::Planned(sources)) = self.states.remove(skill) else { return };
        sources.iter().for_each(|(_, source)| self.collect(source, steps));
        let pin = self.named.iter().find(|named| named.form.contract.name == skill).and_then(|named| named.version());
        let requirement =
            pin.map_or(skill.to_owned(), |version| format!("{skill}@{version}")).parse().expect("a name and a version");
        steps.push(Step {
            id: step_id(skill),
            skill: requirement,
            arguments: Some(arguments(&sources)),
            after: Vec::new(),
            on_failure: OnFailure::Abort,
        });
    }
}

impl Dead {
    fn into_error(self) -> MeshError {
        match self {
            Self::Missing { field, needed_by, hint } => {
                let purpose = needed_by.map(|skill| format!(", which {skill} needs")).unwrap_or_default();
                invalid(format!("nobody provides the field `{field:.128}`{purpose}{hint}"))
            }
            Self::TooDeep => too_many_steps(),
            Self::TooWide => MeshError::new(
                Reason::TooLarge,
                format!("no plan was found among {MAX_CANDIDATES} candidates; name the skills in `using`"),
            ),
        }
    }
}
