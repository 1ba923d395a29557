//! Turns definitions into the skills that the worker offers.

use std::{collections::HashMap, sync::Arc};

use skillway_contract::{Contract, Period};
use skillway_sdk::Skill;

use crate::{
    Grant,
    definition::{Body, Definition, Entry},
    load::Names,
    mock, run,
    run::Machine,
};

pub(super) struct Offer {
    pub(super) on_disk: Vec<Arc<Definition>>,
    machine: Arc<Machine>,
    extra: Vec<Skill>,
    names: Names,
    /// By name and definition. A skill that has not changed is offered again as it is, and keeps its warm processes.
    built: HashMap<(String, usize), (Arc<Definition>, Skill)>,
    changed: bool,
}

impl Offer {
    pub(super) fn new(machine: Arc<Machine>, extra: Vec<Skill>) -> Self {
        let names = Names::reserving(extra.iter().map(|skill| skill.contract().name.clone()));
        Self { on_disk: Vec::new(), machine, extra, names, built: HashMap::new(), changed: false }
    }

    pub(super) fn skills(&mut self, tools: Vec<Arc<Definition>>) -> Vec<Skill> {
        let tools = tools.into_iter().filter(|tool| self.machine.options.serves(tool));
        let definitions: Vec<_> = self.on_disk.iter().cloned().chain(tools).collect();
        let (mut previous, mut clashes) = (std::mem::take(&mut self.built), Vec::new());
        let mut skills = self.extra.clone();
        self.changed = false;
        for (name, definition) in self.names.assign(&definitions, &mut clashes) {
            let key = (name, Arc::as_ptr(&definition).addr());
            let built = previous.remove(&key).unwrap_or_else(|| {
                self.changed = true;
                (definition.clone(), self.build(&key.0, &definition))
            });
            skills.push(built.1.clone());
            self.built.insert(key, built);
        }
        self.changed |= !previous.is_empty();
        for clash in clashes {
            tracing::warn!("{clash}");
        }
        skills
    }

    /// Whether the last list of skills differed from the one before it.
    pub(super) fn has_changed(&self) -> bool {
        self.changed
    }

    fn build(&self, name: &str, definition: &Definition) -> Skill {
        let mut contract = Contract { name: name.to_owned(), ..definition.contract.clone() };
        for grant in self.machine.options.grants_for(name) {
            match (grant, &definition.body) {
                (Grant::Time(time), _) => contract.timeout = Some(Period(*time)),
                (Grant::Trust, Body::Tool(tool)) => tool.apply_annotations(&mut contract),
                (Grant::Credential(name), Body::Folder(_)) if !contract.credentials.contains(name) => {
                    contract.credentials.push(name.clone());
                }
                _ => {}
            }
        }
        match &definition.body {
            Body::Mock => mock::skill(contract),
            Body::Folder(folder) => run::skill(&self.machine, folder, contract),
            Body::Tool(tool) => tool.skill(contract),
        }
    }

    /// Work that no call waits for: says if there is no sandbox, and copies the code that a broken edit must not reach.
    pub(super) fn prepare(&self) -> impl Future<Output = ()> + use<> {
        let folders = self.on_disk.iter().filter_map(|definition| definition.folder().cloned());
        let folders: Vec<_> = folders.filter(|folder| !matches!(folder.code.entry, Entry::Instructions)).collect();
        let machine = self.machine.clone();
        async move {
            if !folders.is_empty() {
                machine.sandbox.probe().await;
            }
            for folder in folders.iter().filter(|folder| folder.code.entry.is_typed()) {
                // A call tries again, and reports the error.
                let _ = machine.snapshot(folder).await;
            }
        }
    }
}
