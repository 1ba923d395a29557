//! Refusing dependencies that lead back to their own skill, or too far.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use skillway_contract::{MAX_DEPENDENCY_DEPTH, Requirement};
use skillway_proto::{MeshError, Reason};

use super::{
    contracts::Verdict,
    mirror::{Contents, Form},
    rank,
};

/// The forms that one skill may need, directly or not. It also bounds the search from each of them.
const MAX_REACHED: usize = 256;

enum Fault<'a> {
    /// The names on a shortest way back.
    Cycle(Vec<&'a str>),
    TooFar,
}

struct Graph<'a> {
    contents: &'a Contents,
    offered: HashMap<&'a str, Vec<&'a Arc<Form>>>,
}

impl<'a> Graph<'a> {
    /// The forms that could serve a dependency: those on offer now, and the latest of each other live version.
    fn targets(&self, dependency: &str) -> Vec<&'a Arc<Form>> {
        let Ok(wanted) = dependency.parse::<Requirement>() else { return Vec::new() };
        let mut forms = self.offered.get(wanted.name.as_str()).cloned().unwrap_or_default();
        for version in self.contents.live_versions(&wanted.name) {
            if forms.iter().all(|form| form.stored.version != version) {
                forms.extend(self.contents.forms_of(&wanted.name, version).max_by_key(|form| form.first_seen));
            }
        }
        forms.retain(|form| wanted.admits(rank(&form.stored.version).as_ref()));
        forms
    }

    fn fault(&self, start: &'a Arc<Form>) -> Option<Fault<'a>> {
        // Each visit has the index of the one that led to it, and its depth.
        let (mut visits, mut seen) = (vec![(start, 0, 0)], HashSet::new());
        let mut next = 0;
        while let Some((form, _, depth)) = visits.get(next).copied() {
            for target in form.stored.dependencies.iter().flat_map(|dependency| self.targets(dependency)) {
                if target.id == start.id {
                    let back = std::iter::successors(Some(next), |index| (*index > 0).then(|| visits[*index].1));
                    let mut path: Vec<&str> = std::iter::once(start)
                        .chain(back.map(|index| visits[index].0))
                        .map(|form| form.stored.name.as_str())
                        .collect();
                    path.reverse();
                    return Some(Fault::Cycle(path));
                }
                if seen.insert(&target.id) {
                    if depth == MAX_DEPENDENCY_DEPTH || seen.len() > MAX_REACHED {
                        return Some(Fault::TooFar);
                    }
                    visits.push((target, next, depth + 1));
                }
            }
            next += 1;
        }
        None
    }
}

/// `shown` tells which names the worker may learn.
pub(super) fn refuse_cycles(verdicts: &mut [Verdict], contents: &Contents, shown: impl Fn(&str) -> bool) {
    let forms: Vec<Option<Arc<Form>>> = verdicts.iter().map(|verdict| verdict.as_ref().ok().cloned()).collect();
    let mut graph = Graph { contents, offered: HashMap::new() };
    forms.iter().flatten().for_each(|form| graph.offered.entry(&form.stored.name).or_default().push(form));
    for (verdict, form) in verdicts.iter_mut().zip(&forms) {
        let Some((form, fault)) = form.as_ref().and_then(|form| Some((form, graph.fault(form)?))) else { continue };
        let cause = match fault {
            Fault::Cycle(path) => {
                // The second name is one that the contract itself gives.
                let told = |(index, name)| if index < 2 || shown(name) { name } else { "(another team's)" };
                format!("form a cycle: {}", path.into_iter().enumerate().map(told).collect::<Vec<_>>().join(" -> "))
            }
            Fault::TooFar => format!("may nest {MAX_DEPENDENCY_DEPTH} deep and reach {MAX_REACHED} skills at most"),
        };
        *verdict =
            Err(MeshError::new(Reason::InvalidContract, format!("{}: its dependencies {cause}", form.stored.name)));
    }
}
