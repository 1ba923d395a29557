//! Files that would take gigabytes, or the whole stack, to read.

use super::nested;
use crate::harness::{run, skillway, write};

/// Ten billion strings.
fn alias_bomb() -> String {
    let level = |level: usize| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 10].join(","));
    format!("a0: &a0 x\n{}", (1..=10).map(level).collect::<String>())
}

/// Five gigabytes of text in few values.
fn wide_bomb() -> String {
    format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), vec!["*a"; 50_000].join(","))
}

#[tokio::test]
async fn a_bomb_in_any_file_gets_a_short_message_that_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let deep_blocks = "- ".repeat(50_000) + "x";
    let bombs = [alias_bomb(), wide_bomb(), nested(50_000), deep_blocks, format!("a = {}", "[".repeat(50_000))];
    for (file, command, opening, closing) in [
        ("one/skill.yaml", &["check", "one"][..], "", ""),
        ("two/SKILL.md", &["check", "two"], "---\n", "\n---\nText\n"),
        ("skills.jsonl", &["check", "skills.jsonl"], "", ""),
        ("servers.json", &["check", "servers.json"], "", ""),
        ("plan.yaml", &["plan", "plan.yaml", "--router", "127.0.0.1:1"], "", ""),
        ("settings.toml", &["list", "--config", "settings.toml", "--router", "127.0.0.1:1"], "", ""),
    ] {
        for bomb in &bombs {
            write(folder.path(), file, [opening, bomb, closing].concat());
            let mut command = skillway(command);
            command.current_dir(folder.path());
            let ran = run(command, "").await;
            let said = format!("{}{}", ran.stdout, ran.stderr);
            // Front matter that is not valid YAML is read as text, with a warning.
            assert!(
                (0..=2).contains(&ran.code) && said.contains(file) && said.len() < 5000,
                "{file} with {bomb:.30}: {} {said:.300}",
                ran.code
            );
        }
    }
}
