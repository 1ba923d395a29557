//! Seeded random graphs, checked for order, single runs and isolation.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use skillway_proto::v1::StepState;
use skillway_sdk::{Contract, Skill, SkillError};

use super::{from, run};
use crate::harness::Dev;

struct Node {
    reads: BTreeSet<usize>,
    after: BTreeSet<usize>,
    fails: bool,
    skips: bool,
}

fn graph(random: &mut fastrand::Rng) -> Vec<Node> {
    let (density, failure_rate) = (random.f32() * 0.4, random.choice([0.0, 0.1]).unwrap());
    let node = |index: usize| {
        let mut earlier = || (0..index).filter(|_| random.f32() < density / 2.0).collect();
        Node { reads: earlier(), after: earlier(), fails: random.f32() < failure_rate, skips: random.u8(..4) > 0 }
    };
    (0..1 + (density * 1000.0) as usize % 60).map(node).collect()
}

fn arguments(index: usize, node: &Node, value_of: impl Fn(usize) -> Value) -> Value {
    json!({"index": index, "fails": node.fails, "reads": node.reads.iter().map(|read| value_of(*read)).collect::<Value>()})
}

#[tokio::test]
async fn steps_run_once_after_what_they_need_and_see_only_what_they_declared() {
    let dev = Dev::start(&[]).await;
    // Each step's arguments when it begins, and `None` when it ends.
    let log = Arc::new(Mutex::new(Vec::<(u64, Option<Value>)>::new()));
    let skill = Skill::raw(Contract::named("node"), {
        let log = log.clone();
        move |arguments, _| {
            let (log, arguments) = (log.clone(), serde_json::from_str::<Value>(&arguments).unwrap());
            async move {
                let index = arguments["index"].as_u64().unwrap();
                log.lock().push((index, Some(arguments.clone())));
                for _ in 0..index * 7 % 5 {
                    tokio::task::yield_now().await;
                }
                log.lock().push((index, None));
                if arguments["fails"] == true {
                    Err(SkillError::new("as told"))
                } else {
                    Ok(json!({"shared": [index], "private": index}).to_string())
                }
            }
        }
    });
    let (_worker, client) = (dev.serve([skill.side_effects([])]).await, dev.client());
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = graph(&mut random);
        let step = |(index, node): (usize, &Node)| {
            let (after, on_failure) =
                (node.after.iter().map(usize::to_string).collect::<Value>(), if node.skips { "skip" } else { "abort" });
            json!({"id": index.to_string(), "skill": "node", "arguments": arguments(index, node, |read| from(&format!("{read}/shared"))), "after": after, "on_failure": on_failure})
        };
        let mut steps: Vec<Value> = nodes.iter().enumerate().map(step).collect();
        random.shuffle(&mut steps);
        let report = run(&client, json!({"steps": steps})).await.unwrap();
        let log = std::mem::take(&mut *log.lock());
        let state = |index: usize| report.steps.iter().find(|step| step.id == index.to_string()).unwrap().state();
        let aborted = nodes.iter().enumerate().any(|(index, node)| state(index) == StepState::Failed && !node.skips);
        for (index, node) in nodes.iter().enumerate() {
            let begins: Vec<_> =
                log.iter().enumerate().filter(|(_, entry)| entry.0 == index as u64 && entry.1.is_some()).collect();
            let could_run = node.reads.union(&node.after).all(|need| state(*need) == StepState::Succeeded);
            let [(position, (_, seen))] = begins[..] else {
                assert!(
                    begins.is_empty() && (aborted || !could_run),
                    "seed {seed}: step {index} ran {} times",
                    begins.len()
                );
                assert!(
                    state(index) == StepState::Skipped || (aborted && state(index) == StepState::NotRun),
                    "seed {seed}"
                );
                continue;
            };
            assert_eq!(state(index), if node.fails { StepState::Failed } else { StepState::Succeeded }, "seed {seed}");
            assert!(
                could_run && node.reads.union(&node.after).all(|need| log[..position].contains(&(*need as u64, None))),
                "seed {seed}: step {index} ran early"
            );
            assert_eq!(*seen, Some(arguments(index, node, |read| json!([read]))), "seed {seed}");
        }
    }
}
