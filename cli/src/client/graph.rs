//! `graph`: a plan, dependencies or a state machine as Mermaid.

use std::collections::BTreeSet;

use clap::{Args, Subcommand};
use serde_json::json;
use skillway_contract::{Contract, StateMachine};
use skillway_proto::{
    Reason,
    v1::{PlanReport, RunPlanRequest},
};
use skillway_sdk::Client;

use super::{Connection, plan::Source};
use crate::output::{Output, mesh_error};

#[derive(Subcommand)]
pub enum Command {
    /// Draw a plan, without running it
    #[command(after_help = "Example:\n  skillway graph plan --want reading_list --input '{\"topic\": \"tides\"}'")]
    Plan {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        connection: Connection,
    },
    /// Draw what skills depend on
    #[command(after_help = "Example:\n  skillway graph dependencies stock_lookup")]
    Dependencies {
        /// The skills to start from; by default all
        names: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Draw a skill's state machine
    #[command(after_help = "Example:\n  skillway graph states shelf_finder")]
    States(States),
}

#[derive(Args)]
pub struct States {
    /// The skill
    name: String,
    #[command(flatten)]
    connection: Connection,
}

/// Text for a label. Mermaid has a code for every character, so none of the text can be read as its syntax.
fn label(text: &str) -> String {
    let escape = |character: char| match character {
        plain if plain.is_alphanumeric() || " _-.,@^".contains(plain) => plain.to_string(),
        other => format!("#{};", u32::from(other)),
    };
    text.chars().map(escape).collect()
}

/// Gives names ids of our own, in the order in which they come.
#[derive(Default)]
struct Nodes(Vec<String>);

impl Nodes {
    fn id(&mut self, name: &str) -> String {
        let index = self.0.iter().position(|known| known == name).unwrap_or_else(|| {
            self.0.push(name.to_owned());
            self.0.len() - 1
        });
        format!("n{index}")
    }
}

fn diagram(kind: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().fold(kind.to_owned(), |text, line| text + "\n    " + &line)
}

fn plan(report: &PlanReport) -> String {
    let (mut nodes, mut lines) = (Nodes::default(), Vec::new());
    for step in &report.steps {
        let (id, skill) = (nodes.id(&step.id), (step.id != step.skill).then(|| step.skill.clone()));
        let details = skill
            .into_iter()
            .chain(step.side_effects.iter().cloned())
            .chain(step.needs_approval.then(|| "needs approval".to_owned()));
        lines.push(format!(
            "{id}[\"{}\"]",
            details.fold(label(&step.id), |text, detail| text + "<br>" + &label(&detail))
        ));
        lines.extend(step.needs.iter().map(|need| format!("{} --> {id}", nodes.id(need))));
    }
    diagram("flowchart TD", lines)
}

pub fn states(machine: &StateMachine) -> String {
    let mut nodes = Nodes::default();
    let mut moves = vec![format!("[*] --> {}", nodes.id(&machine.initial))];
    for transition in &machine.transitions {
        let event =
            transition.when.as_ref().map_or(transition.on.clone(), |when| format!("{} if {when}", transition.on));
        moves.push(format!("{} --> {}: {}", nodes.id(&transition.from), nodes.id(&transition.to), label(&event)));
    }
    let states = || nodes.0.iter().enumerate();
    let names = states().map(|(index, state)| format!("state \"{}\" as n{index}", label(state)));
    let ends = states().filter(|(_, state)| machine.is_final(state)).map(|(index, _)| format!("n{index} --> [*]"));
    diagram("stateDiagram-v2", names.chain(moves).chain(ends))
}

async fn contract(client: &Client, name: &str) -> anyhow::Result<Contract> {
    Ok(Contract::from_json(&client.get_skill(name).await?.contract_json)?)
}

async fn dependencies(client: &Client, names: Vec<String>) -> anyhow::Result<String> {
    let (mut nodes, mut edges, mut missing) = (Nodes::default(), Vec::new(), BTreeSet::new());
    names.iter().for_each(|name| drop(nodes.id(name)));
    let mut open = if names.is_empty() {
        client.list_skills(&[]).await?.into_iter().map(|skill| skill.name).collect()
    } else {
        names.clone()
    };
    let mut seen: BTreeSet<String> = open.iter().cloned().collect();
    while let Some(name) = open.pop() {
        let contract = match contract(client, &name).await {
            Err(error)
                if !names.contains(&name) && mesh_error(&error).is_some_and(|error| error.is(Reason::UnknownSkill)) =>
            {
                missing.insert(name);
                continue;
            }
            found => found?,
        };
        for dependency in contract.dependencies {
            let range =
                dependency.range.map(|range| format!("|\"{}\"|", label(&range.to_string()))).unwrap_or_default();
            edges.push(format!("{} -->{range} {}", nodes.id(&name), nodes.id(&dependency.name)));
            open.extend(seen.insert(dependency.name.clone()).then_some(dependency.name));
        }
    }
    let node = |(index, name): (usize, &String)| {
        format!("n{index}[\"{}{}\"]", label(name), if missing.contains(name) { "<br>missing" } else { "" })
    };
    Ok(diagram("flowchart LR", nodes.0.iter().enumerate().map(node).chain(edges)))
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let text = match self {
            Self::Plan { source, connection } => {
                let request = RunPlanRequest { plan_json: source.plan_json()?, dry_run: true, ..Default::default() };
                plan(&connection.client()?.run_plan(request, |_| {}).await?)
            }
            Self::Dependencies { names, connection } => dependencies(&connection.client()?, names).await?,
            Self::States(States { name, connection }) => {
                let machine = contract(&connection.client()?, &name).await?.state_machine;
                states(&machine.ok_or_else(|| anyhow::anyhow!("{name} has no state machine"))?)
            }
        };
        output.result(&json!({"mermaid": text}), || &text);
        Ok(())
    }
}
