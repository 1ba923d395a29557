//! Folders that change while they are served, and libraries in git.

use std::{fs, process::Command};

use serde_json::json;
use skillway_sdk::Call;

use super::{Project, ask, lists, logs, names};
use crate::harness::{Dev, eventually, write};

async fn answers(dev: &Dev, skill: &str, wanted: &str) {
    eventually(&format!("{skill} answers {wanted}"), async || {
        ask(dev, skill, json!({})).await.ok().filter(|got| got == wanted)
    })
    .await;
}

#[tokio::test]
async fn adding_editing_and_removing_take_effect_and_old_results_go() {
    let dev = Project::new().function("first", "cache: {class: pure}", "def main(): return 'old'").serve(&[]).await;
    let skills = dev.folder.path().join("skills");
    answers(&dev, "first", "old").await;
    assert!(dev.client().invoke(Call::json("first", "{}")).await.unwrap().cached);
    write(&skills, "first/skill.py", "def main(): return 'new'");
    answers(&dev, "first", "new").await;

    write(&skills, "group/second/SKILL.md", "---\nname: second\ndescription: d\n---\n");
    lists(&dev, &["first", "second"]).await;
    fs::remove_dir_all(skills.join("first")).unwrap();
    lists(&dev, &["second"]).await;

    write(dev.folder.path(), "next/third/SKILL.md", "---\nname: third\ndescription: d\n---\n");
    fs::rename(&skills, dev.folder.path().join("previous")).unwrap();
    fs::rename(dev.folder.path().join("next"), &skills).unwrap();
    lists(&dev, &["third"]).await;
}

#[tokio::test]
async fn a_running_call_finishes_on_its_old_code() {
    let script = r#"touch started; until [ -e go ]; do sleep 0.02; done; cat "$SKILLWAY_SKILL_DIR/answer""#;
    let project = Project::new().skill("slow", "side_effects: [write:files]", "main.sh", script);
    let dev = project.file("skills/slow/answer", "\"old\"").serve(&[]).await;
    let remove = async {
        eventually("the call has begun", async || dev.folder.path().join("work/started").exists().then_some(())).await;
        fs::remove_dir_all(dev.folder.path().join("skills/slow")).unwrap();
        lists(&dev, &[]).await;
        write(dev.folder.path(), "work/go", "");
    };
    assert_eq!(tokio::join!(ask(&dev, "slow", json!({})), remove).0.unwrap(), "old");
}

#[tokio::test]
async fn a_broken_skill_is_reported_its_last_good_form_stays_and_the_others_carry_on() {
    let project = Project::new()
        .skill("edited", "", "main.py", "print('\"good\"')")
        .skill("other", "", "main.sh", "echo '\"one\"'")
        .skill("never", "timeot: 3s", "main.sh", "");
    let dev = project.serve(&[]).await;
    let skills = dev.folder.path().join("skills");
    logs(&dev, "never/skill.yaml:4: unknown key `timeot`; the nearest valid key is `timeout`").await;
    assert_eq!(names(&dev).await, ["edited", "other"]);
    answers(&dev, "edited", "good").await;

    write(&skills, "edited/main.py", "\nprint('unclosed'");
    logs(&dev, "edited/main.py:2").await;
    write(&skills, "edited/skill.yaml", "name: edited\nrun: [");
    logs(&dev, "edited/skill.yaml:2").await;
    write(&skills, "other/main.sh", "echo '\"two\"'");
    answers(&dev, "other", "two").await;
    assert_eq!(ask(&dev, "edited", json!({})).await.unwrap(), "good");
}

#[tokio::test]
async fn a_catalogue_is_served_as_mocks_and_followed() {
    let line = r#"{"name":"a","side_effects":[],"output_schema":{"required":["n"],"properties":{"n":{"const":7}}}}"#;
    let dev = Project::new().file("tools.jsonl", format!("{line}\n{{\n")).serve_with(&["tools.jsonl"], |_| {}).await;
    assert_eq!(ask(&dev, "a", json!({})).await.unwrap(), json!({"n": 7}));
    logs(&dev, "tools.jsonl:2").await;
    write(dev.folder.path(), "tools.jsonl", r#"{"name":"b"}"#);
    lists(&dev, &["b"]).await;
}

#[tokio::test]
async fn a_git_library_is_served_at_its_tag_whole_or_in_part() {
    let library = Project::new()
        .skill("tagged", "tags: [orders]", "main.sh", "echo '\"v1\"'")
        .file("skills/docs/pdf/SKILL.md", "---\nname: pdf\ndescription: d\n---\n")
        .skill("other", "", "main.sh", "");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.current_dir(library.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(
            git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
                .args(arguments.split(' '))
                .status()
                .unwrap()
                .success()
        );
    };
    ["init -q -b main", "add .", "commit -qm one", "tag v1.0"].into_iter().for_each(git);
    write(&library.path("skills"), "tagged/main.sh", "echo '\"v2\"'");
    git("commit -qam two");

    let at = |tag: &str| format!("file://{}@{tag}", library.0.path().display());
    let dev = Project::new().serve_with(&[&at("v1.0"), "--tag=orders,docs"], |_| {}).await;
    assert_eq!(names(&dev).await, ["pdf", "tagged"]);
    assert_eq!(ask(&dev, "tagged", json!({})).await.unwrap(), "v1");
    let project = Project::new();
    let whole = project.command(&["check", &at("v1.0"), "--skill-cache=cache"]).await.json();
    assert_eq!(whole["skills"].as_array().unwrap().len(), 3);
    for (tag, cause) in [("v9", "cannot fetch"), ("main", "is a branch")] {
        assert!(project.command(&["check", &at(tag), "--skill-cache=cache"]).await.stderr.contains(cause));
    }
}
