//! The ready-made worker, on folders that each test writes.

mod commands;
mod fence;
mod layouts;
mod mcp;
mod mistakes;
mod plans;
mod releasing;
mod reload;
mod runners;
mod sandbox;
mod skill_md;

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use skillway_sdk::MeshError;
use tempfile::TempDir;

use crate::harness::{Dev, Ran, call, eventually, run, skillway, write};

/// A folder with `skills/` to serve and `work/` as the workspace.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("skills")).unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        write(self.0.path(), name, contents);
        self
    }

    /// A skill that runs `code` in `file`. It declares no side effects at all unless `manifest` has some.
    fn skill(self, name: &str, manifest: &str, run: &str, code: &str) -> Self {
        let effects = if manifest.contains("side_effects") { "" } else { "side_effects: []\n" };
        self.file(&format!("skills/{name}/{}", run.split(':').next().unwrap()), code)
            .file(&format!("skills/{name}/skill.yaml"), format!("name: {name}\nrun: {run}\n{effects}{manifest}\n"))
    }

    fn function(self, name: &str, manifest: &str, code: &str) -> Self {
        self.skill(name, manifest, "skill.py:main", code)
    }

    async fn serve(self, flags: &[&str]) -> Dev {
        self.serve_with(&[&["skills"], flags].concat(), |_| {}).await
    }

    async fn serve_with(self, arguments: &[&str], change: impl FnOnce(&mut Command)) -> Dev {
        // A killed worker cannot remove its temporary files, so they go in the test's own folder.
        let temporary = self.path("tmp");
        fs::create_dir(&temporary).unwrap();
        let arguments = [arguments, &["--workspace=work", "--skill-cache=cache"]].concat();
        Dev::start_in(self.0, &arguments, |command| change(command.env("TMPDIR", temporary))).await
    }

    async fn command(&self, arguments: &[&str]) -> Ran {
        let mut command = skillway(arguments);
        command.current_dir(self.0.path()).arg("--json");
        run(command, "").await
    }
}

async fn ask(dev: &Dev, skill: &str, arguments: Value) -> Result<Value, MeshError> {
    call(&dev.client(), skill, arguments).await
}

async fn names(dev: &Dev) -> Vec<String> {
    dev.client().list_skills(&[]).await.unwrap().into_iter().map(|skill| skill.name).collect()
}

async fn lists(dev: &Dev, wanted: &[&str]) {
    eventually(&format!("the skills are {wanted:?}"), async || (names(dev).await == wanted).then_some(())).await;
}

async fn logs(dev: &Dev, text: &str) {
    eventually(&format!("the log has {text:?}"), async || dev.process.stderr().contains(text).then_some(())).await;
}

/// A number of seconds to `sleep` for that no other test's process has in its command line.
fn unique_sleep() -> String {
    format!("300.{:09}", fastrand::u32(..1_000_000_000))
}

fn sleepers(seconds: &str) -> usize {
    let commands =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    commands.filter(|command| *command == format!("sleep\0{seconds}\0").as_bytes()).count()
}

async fn sleepers_become(count: usize, seconds: &str) {
    eventually(&format!("{count} processes are left"), async || (sleepers(seconds) == count).then_some(())).await;
}
