//! Selection through the real binary: the model, the LLM, learning and `eval`.

mod asking;
mod commands;
mod eval;
mod learning;
mod models;
mod picker;
mod scripted;
mod sharing;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Dev, write};

fn shop() -> Vec<Value> {
    let order = json!({"type": "object", "required": ["order_id"], "properties": {"order_id": {"type": "string"}}});
    let skills = [
        ("order_status", "Looks up where an order is."),
        ("cancel_order", "Cancels an order that has not shipped."),
        ("weather", "Gives the weather forecast for a city."),
        ("convert_units", "Converts lengths, weights and temperatures between units."),
    ];
    let skill = |(name, description): (&str, &str)| {
        let input_schema = if name.contains("order") { order.clone() } else { json!({}) };
        json!({"name": name, "description": description, "side_effects": [], "input_schema": input_schema})
    };
    skills.map(skill).into()
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

/// `skillway dev` on mocks of `skills`.
async fn dev_with(skills: &[Value], arguments: &[&str], change: impl FnOnce(&mut Command)) -> Dev {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "skills.jsonl", lines(skills));
    Dev::start_in(folder, &[&["skills.jsonl"], arguments].concat(), change).await
}

/// The same with the default model.
async fn dev(skills: &[Value]) -> Dev {
    dev_with(skills, &["--model", "default"], |_| {}).await
}

/// Writes a file beside the mesh, and gives its path.
fn file(dev: &Dev, name: &str, contents: impl AsRef<[u8]>) -> String {
    write(dev.folder.path(), name, contents);
    dev.folder.path().join(name).to_str().unwrap().to_owned()
}
