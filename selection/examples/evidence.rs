//! Prints what the local model measures, for `tests/bench/selection --fit`.
//!
//! Each line of stdin is `{"model": bool, "skills": [contract], "queries": [text]}`, and is answered by one line: the
//! evidence for each query.

use std::sync::Arc;

use serde::Deserialize;
use skillway_contract::Contract;
use skillway_selection::{Model, Options, Selector};

#[derive(Deserialize)]
struct Trial {
    model: bool,
    skills: Vec<Arc<Contract>>,
    queries: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let selectors = [Model::None, Model::Default].map(|model| Selector::start(Options { model, ..Options::default() }));
    for line in std::io::stdin().lines() {
        let trial: Trial = serde_json::from_str(&line?)?;
        let selector = &selectors[usize::from(trial.model)];
        let names = trial.skills.iter().map(|skill| skill.name.clone()).collect();
        selector.update(trial.skills, Vec::new());
        selector.caught_up().await;
        let mut evidence = Vec::new();
        for query in &trial.queries {
            evidence.push(selector.evidence(query).await);
        }
        println!("{}", serde_json::to_string(&evidence)?);
        selector.update(Vec::new(), names);
    }
    Ok(())
}
