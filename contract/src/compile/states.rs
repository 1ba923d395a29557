//! State machines: checked as a whole at registration, and replayed for each run.

use std::collections::{BTreeSet, HashMap};

use super::{
    budget,
    expression::{BEFORE, Expression},
    variables::{ExpressionContext, Named},
};
use crate::{Problem, StateMachine};

/// The longest name of a state or event, which is also the most that a worker reports of one.
const MAX_NAME_BYTES: usize = 64;
const MAX_TRANSITIONS: usize = 1000;

pub(super) struct States {
    machine: StateMachine,
    /// For each transition, its condition.
    guards: Vec<Option<Expression>>,
    named: Named,
}

/// Where a handler's events have led.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The last state that was reached by a legal move.
    pub state: String,
    /// The last event that was looked at; empty if there was none.
    pub event: String,
    /// Whether that event was illegal.
    pub illegal: bool,
    /// Whether a result may be given here.
    pub is_final: bool,
}

/// The states that can be reached from `start` along `edges`.
fn reachable<'a>(
    start: impl IntoIterator<Item = &'a str>,
    edges: impl Iterator<Item = (&'a str, &'a str)>,
) -> BTreeSet<&'a str> {
    let mut next: HashMap<&str, Vec<&str>> = HashMap::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut reached, mut open): (BTreeSet<&str>, Vec<&str>) = (BTreeSet::new(), start.into_iter().collect());
    while let Some(state) = open.pop() {
        reached.insert(state);
        open.extend(next.remove(state).unwrap_or_default());
    }
    reached
}

impl States {
    pub(super) fn new(machine: &StateMachine) -> Result<Self, Problem> {
        let problem = |field: &str, message: String| Err(Problem::new(format!("/state_machine/{field}"), message));
        if machine.transitions.len() > MAX_TRANSITIONS {
            return problem("transitions", format!("there may be {MAX_TRANSITIONS} at most"));
        }
        let edges = || machine.transitions.iter().map(|transition| (transition.from.as_str(), transition.to.as_str()));
        let states: BTreeSet<&str> = edges().flat_map(<[&str; 2]>::from).collect();
        let named =
            std::iter::once(("initial", &machine.initial)).chain(machine.finals.iter().map(|state| ("final", state)));
        if let Some((field, state)) = named.into_iter().find(|(_, state)| !states.contains(state.as_str())) {
            return problem(field, format!("the state `{state}` is unknown: no transition names it"));
        }
        let from_start = reachable([machine.initial.as_str()], edges());
        let to_an_end = reachable(
            states.iter().copied().filter(|state| machine.is_final(state)),
            edges().map(|(from, to)| (to, from)),
        );
        let mut guards = Vec::new();
        for (index, transition) in machine.transitions.iter().enumerate() {
            let (field, from, to) = (format!("transitions/{index}"), &transition.from, &transition.to);
            if [from, &transition.on, to].iter().any(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
                return problem(&field, format!("a state or an event has a name of 1 to {MAX_NAME_BYTES} bytes"));
            }
            if !from_start.contains(from.as_str()) {
                return problem(&field, format!("the state `{from}` is unreachable from `{}`", machine.initial));
            }
            if !to_an_end.contains(to.as_str()) {
                return problem(
                    &field,
                    format!("the state `{to}` is a dead end: no final state can be reached from it"),
                );
            }
            if machine.transitions[..index]
                .iter()
                .any(|earlier| earlier.from == *from && earlier.on == transition.on && earlier.when.is_none())
            {
                return problem(
                    &field,
                    format!("an earlier transition always takes `{}` from `{from}`", transition.on),
                );
            }
            let guard = transition
                .when
                .as_ref()
                .map(|when| Expression::new(when, BEFORE, format!("/state_machine/{field}/when")));
            guards.push(guard.transpose()?);
        }
        let named = Named::in_sources(machine.transitions.iter().filter_map(|transition| transition.when.as_deref()));
        Ok(Self { machine: machine.clone(), guards, named })
    }

    /// Follows the events up to the first illegal one. One at which the budget runs out counts as illegal.
    pub(super) fn replay(&self, events: &[String], arguments: &str, context: &ExpressionContext<'_>) -> Position {
        let variables = std::cell::LazyCell::new(|| {
            self.named.variables(&self.named.input(arguments).unwrap_or_default(), None, context, arguments.len())
        });
        let (mut state, mut last) = (&self.machine.initial, "");
        let follow = || {
            events.iter().try_for_each(|event| {
                last = event;
                budget::spend(self.guards.len());
                let (transition, _) =
                    self.machine.transitions.iter().zip(&self.guards).find(|(transition, guard)| {
                        transition.from == *state
                            && transition.on == *event
                            && guard.as_ref().is_none_or(|guard| guard.check(&variables).is_ok())
                    })?;
                state = &transition.to;
                Some(())
            })
        };
        let illegal = !matches!(budget::within(arguments.len(), follow), Ok(Some(())));
        let event = last[..last.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Position { state: state.clone(), event, illegal, is_final: self.machine.is_final(state) }
    }
}
