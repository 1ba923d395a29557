//! Refusing dependencies that lead back to their own skill.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use skillway_contract::Requirement;
use skillway_proto::{MeshError, Reason};

use super::{
    contracts::Verdict,
    mirror::{Contents, Form},
    rank,
};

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

    /// The names on a shortest way from `start` back to itself.
    fn cycle(&self, start: &'a Arc<Form>) -> Option<Vec<&'a str>> {
        let (mut visits, mut seen) = (vec![(start, 0)], HashSet::new());
        let mut next = 0;
        while let Some((form, _)) = visits.get(next).copied() {
            for target in form.stored.dependencies.iter().flat_map(|dependency| self.targets(dependency)) {
                if target.id == start.id {
                    let back = std::iter::successors(Some(next), |index| (*index > 0).then(|| visits[*index].1));
                    let mut path: Vec<&str> = std::iter::once(start)
                        .chain(back.map(|index| visits[index].0))
                        .map(|form| form.stored.name.as_str())
                        .collect();
                    path.reverse();
                    return Some(path);
                }
                if seen.insert(&target.id) {
                    visits.push((target, next));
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
        if let Some(path) = form.as_ref().and_then(|form| graph.cycle(form)) {
            // The second name is one that the contract itself gives.
            let path: Vec<&str> = path
                .into_iter()
                .enumerate()
                .map(|(index, name)| if index < 2 || shown(name) { name } else { "(another team's)" })
                .collect();
            *verdict = Err(MeshError::new(
                Reason::InvalidContract,
                format!("{}: its dependencies form a cycle: {}", path[0], path.join(" -> ")),
            ));
        }
    }
}
