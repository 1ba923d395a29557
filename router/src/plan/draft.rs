//! A plan as it is written, and its steps in an order in which they can run.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillway_contract::{Requirement, json::Json};
use skillway_proto::{MeshError, Reason};

use super::{
    invalid,
    template::{self, INPUT},
};

pub(super) const MAX_STEPS: usize = 256;
const MAX_ID_BYTES: usize = 600;

/// The caller's JSON: either `steps`, or the fields that it `want`s.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    pub(super) input: Option<Box<RawValue>>,
    pub(super) steps: Option<Vec<Step>>,
    pub(super) output: Option<Box<RawValue>>,
    pub(super) want: Option<Vec<String>>,
    /// The skills that a plan for `want` may use whatever their side effects, and prefers.
    #[serde(default)]
    pub(super) using: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    /// The skill's name if it is left out.
    #[serde(default)]
    pub(super) id: String,
    pub(super) skill: Requirement,
    pub(super) arguments: Option<Box<RawValue>>,
    /// Steps to wait for although their results are not used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) after: Vec<String>,
    #[serde(default)]
    pub(super) on_failure: OnFailure,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum OnFailure {
    #[default]
    Abort,
    Skip,
}

/// Steps, and what to make of their results.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Draft {
    pub(super) steps: Vec<Step>,
    pub(super) output: Option<Box<RawValue>>,
}

/// A part of a plan that has been read as JSON already; `{}` if it was left out.
pub(super) fn tree(part: &Option<Box<RawValue>>) -> Json<'_> {
    Json::parse(part.as_ref().map_or("{}", |part| part.get())).unwrap_or_default()
}

impl Written {
    pub(super) fn parse(text: &str) -> Result<Self, MeshError> {
        Json::parse(text).map_err(|error| invalid(format!("it is not valid JSON: {error}")))?;
        let written: Self = serde_json::from_str(text).map_err(|error| invalid(format!("{error:.500}")))?;
        match &written {
            Self { steps: Some(_), want: None, using, .. } if using.is_empty() => {}
            Self { steps: None, want: Some(_), output: None, .. } => {}
            _ => {
                return Err(invalid(
                    "it needs either `steps`, which `output` may follow, or `want`, which `using` may follow",
                ));
            }
        }
        let sizes = [
            written.steps.as_ref().map_or(0, Vec::len),
            written.want.as_ref().map_or(0, Vec::len),
            written.using.len(),
        ];
        if sizes.iter().any(|size| *size > MAX_STEPS) {
            return Err(too_many_steps());
        }
        Ok(written)
    }
}

pub(super) fn too_many_steps() -> MeshError {
    MeshError::new(Reason::TooLarge, format!("a plan has {MAX_STEPS} steps, and wants as many fields, at most"))
}

/// For each step, the positions of those that it needs. All of them come before it.
pub(super) type Needs = Vec<Vec<usize>>;

impl Draft {
    /// Names the steps and sorts them, keeping the written order where it can.
    pub(super) fn sort(&mut self) -> Result<Needs, MeshError> {
        for step in self.steps.iter_mut().filter(|step| step.id.is_empty()) {
            step.id.clone_from(&step.skill.name);
        }
        let needs = self.needs()?;
        let (mut order, mut position) = (Vec::new(), vec![None; self.steps.len()]);
        while order.len() < self.steps.len() {
            let is_ready = |index: &usize| {
                position[*index].is_none() && needs[*index].iter().all(|need| position[*need].is_some())
            };
            let ready = (0..self.steps.len()).find(is_ready).ok_or_else(|| self.cycle(&needs, &position))?;
            position[ready] = Some(order.len());
            order.push(ready);
        }
        self.steps = order.iter().map(|index| self.steps[*index].clone()).collect();
        Ok(order.iter().map(|index| needs[*index].iter().filter_map(|need| position[*need]).collect()).collect())
    }

    fn needs(&self) -> Result<Vec<BTreeSet<usize>>, MeshError> {
        let mut indexes = HashMap::new();
        for (index, Step { id, .. }) in self.steps.iter().enumerate() {
            if id == INPUT
                || id.len() > MAX_ID_BYTES
                || id.contains('/')
                || indexes.insert(id.as_str(), index).is_some()
            {
                return Err(invalid(format!(
                    "the id `{id:.128}` cannot be used: each step needs a short one of its own, without `/` and other than `{INPUT}`"
                )));
            }
        }
        let mut count = 0;
        let mut needs_of = |what: &str, template: &Option<Box<RawValue>>, after: &[String]| {
            let references =
                template::references(&tree(template)).map_err(|cause| invalid(format!("{what}: {cause}")))?;
            count += references.len();
            if count > template::MAX_REFERENCES {
                return Err(invalid(template::too_many_references()));
            }
            let sources =
                references.iter().map(|reference| &reference.source).filter(|source| *source != INPUT).chain(after);
            let index = |id: &String| {
                indexes
                    .get(id.as_str())
                    .copied()
                    .ok_or_else(|| invalid(format!("{what} refers to `{id:.128}`, which is no step")))
            };
            sources.map(index).collect::<Result<BTreeSet<usize>, MeshError>>()
        };
        needs_of("the output", &self.output, &[])?;
        self.steps
            .iter()
            .map(|step| needs_of(&format!("the step `{}`", step.id), &step.arguments, &step.after))
            .collect()
    }

    /// Every step that could not be placed needs another such step, so following them comes round.
    fn cycle(&self, needs: &[BTreeSet<usize>], position: &[Option<usize>]) -> MeshError {
        let mut path: Vec<usize> = position.iter().position(Option::is_none).into_iter().collect();
        while let Some(next) = path.last().and_then(|last| needs[*last].iter().find(|need| position[**need].is_none()))
        {
            let start = path.iter().position(|visited| visited == next);
            path.push(*next);
            if let Some(start) = start {
                path.drain(..start);
                break;
            }
        }
        invalid(format!(
            "its steps form a cycle: {}",
            path.iter().map(|index| self.steps[*index].id.as_str()).collect::<Vec<_>>().join(" -> ")
        ))
    }
}
