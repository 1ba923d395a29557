//! Measures the ready-made worker through the real binary. It exits 1 if a target is missed.

use std::{
    fs,
    path::Path,
    process::{Command, ExitCode},
    time::{Duration, Instant},
};

use anyhow::ensure;
use serde_json::json;
use skillway_sdk::{Call, Client, ClientOptions};
use skillway_test_support::{Process, eventually};

const SKILLS: usize = 1000;
const ROUNDS: usize = 5;
const ARGUMENTS: &str = r#"{"text":"one two three"}"#;

fn contract(name: &str) -> serde_json::Value {
    let text = json!({"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}});
    json!({"name": name, "description": format!("Repeats a text, as {name}."), "side_effects": [],
        "input_schema": text, "output_schema": text})
}

fn write_skill(skills: &Path, name: &str, run: &str, code: &str) -> anyhow::Result<()> {
    let (folder, contract) = (skills.join(name), contract(name));
    let fields = contract.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}\n"));
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(run.trim_end_matches(":main")), code)?;
    Ok(fs::write(folder.join("skill.yaml"), format!("{}run: {run}\n", fields.collect::<String>()))?)
}

fn write_function(skills: &Path, name: &str, result: &str) -> anyhow::Result<()> {
    write_skill(skills, name, "skill.py:main", &format!("def main(params, context):\n    return {result}\n"))
}

/// A mesh with an empty store.
async fn start(folder: &Path, data: usize, paths: &[&str]) -> anyhow::Result<(Process, Client)> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("skillway"));
    command.current_dir(folder).args(["dev", "--json", "--listen=127.0.0.1:0", "--model=none", "--workspace=work"]);
    command.arg(format!("--data=data-{data}")).args(paths);
    let mut process = Process::spawn(command);
    let router = process.ready().await["grpc"].as_str().unwrap_or_default().parse()?;
    Ok((process, Client::new(ClientOptions { routers: vec![router], ..ClientOptions::default() })?))
}

/// The median and the 99th percentile, in milliseconds.
fn spread(mut times: Vec<Duration>) -> (f64, f64) {
    times.sort();
    let at = |share: usize| times[times.len() * share / 100].as_secs_f64() * 1e3;
    (at(50), at(99))
}

async fn time_calls(client: &Client, skill: &str, count: usize) -> anyhow::Result<(f64, f64)> {
    let mut times = Vec::new();
    for _ in 0..count {
        let started = Instant::now();
        let answer = client.invoke(Call::json(skill, ARGUMENTS)).await?;
        times.push(started.elapsed());
        ensure!(!answer.cached && (skill == "mock" || answer.output_json == ARGUMENTS), "{skill} gave a wrong result");
    }
    Ok(spread(times))
}

/// How long it takes from a change on disk until a call gets `wanted`; `None` is an error.
async fn time_until(client: &Client, skill: &str, wanted: Option<&str>) -> Duration {
    let started = Instant::now();
    let answers = async || {
        let answer = client.invoke(Call::json(skill, ARGUMENTS)).await.ok();
        (answer.as_ref().map(|answer| answer.output_json.as_str()) == wanted).then_some(())
    };
    eventually("the change is served", answers).await;
    started.elapsed()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let (folder, skills) = (folder.path(), folder.path().join("skills"));
    (0..SKILLS).try_for_each(|index| write_function(&skills, &format!("echo_{index}"), "params"))?;
    write_skill(&folder.join("others"), "script", "main.sh", "cat")?;
    fs::write(folder.join("mock.jsonl"), contract("mock").to_string())?;

    let mut starts = Vec::new();
    for round in 0..ROUNDS {
        let started = Instant::now();
        let (mut process, client) = start(folder, round, &["skills"]).await?;
        ensure!(client.list_skills(&[]).await?.len() == SKILLS, "not every skill is listed");
        starts.push(started.elapsed());
        process.stop().await;
    }

    let (mut process, client) = start(folder, ROUNDS, &["skills", "others", "mock.jsonl"]).await?;
    let first = time_calls(&client, "echo_0", 1).await?;
    let script = time_calls(&client, "script", 200).await?;
    let (mock, function) = (time_calls(&client, "mock", 5000).await?, time_calls(&client, "echo_0", 5000).await?);
    let mut reloads = Vec::new();
    for _ in 0..ROUNDS {
        write_function(&skills, "changing", "params")?;
        reloads.push(time_until(&client, "changing", Some(ARGUMENTS)).await);
        write_function(&skills, "changing", "{'text': 'edited'}")?;
        reloads.push(time_until(&client, "changing", Some(r#"{"text":"edited"}"#)).await);
        fs::remove_dir_all(skills.join("changing"))?;
        reloads.push(time_until(&client, "changing", None).await);
    }
    process.stop().await;

    let (start, reload, overhead) = (spread(starts), spread(reloads), function.0 - mock.0);
    println!("| what | median, ms | p99 or worst, ms |\n|---|---|---|");
    for (what, (median, worst)) in [
        ("a call to a mock", mock),
        ("a call to a warm Python function", function),
        ("the first call to a Python function", first),
        ("a call to a shell script", script),
        ("from launch until 1,000 skills are listed", start),
        ("from an add, edit or removal among 1,000 skills until a call sees it", reload),
    ] {
        println!("| {what} | {median:.2} | {worst:.2} |");
    }
    println!("\nA function adds {overhead:.2} ms to a call. Targets: under 1 ms, and a start or a reload within 1 s.");
    Ok(ExitCode::from(u8::from(overhead >= 1.0 || start.0 >= 1e3 || reload.1 >= 1e3)))
}
