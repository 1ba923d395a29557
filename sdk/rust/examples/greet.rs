use skillway_sdk::{Context, Skill, SkillError, Worker, WorkerError};

/// Greets a person by name.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    name: String,
}

async fn greet(input: Greet, _: Context) -> Result<String, SkillError> {
    Ok(format!("Hello, {}!", input.name))
}

#[tokio::main]
async fn main() -> Result<(), WorkerError> {
    Worker::new().skill(Skill::new("greet", greet).side_effects([])).run().await
}
