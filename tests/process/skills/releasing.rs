//! `check --against` and `--release`, and `test --generate` and `--replay`.

use serde_json::{Value, json};

use super::{Project, ask};
use crate::harness::{run, skillway, write};

fn texts(list: &Value, key: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .filter(|item| item["passed"] != true)
        .map(|item| item[key].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn a_breaking_change_needs_a_major_version_and_any_change_of_interface_a_new_one() {
    let line = |version: &str, required: Value| {
        json!({"name": "a", "version": version, "input_schema": {"required": required, "properties": {"id": {}}}})
            .to_string()
    };
    for (old, new, wanted) in [
        (
            line("1.0.0", json!([])),
            line("1.1.0", json!(["id"])),
            Some("a needs a new major version: input/id is now required"),
        ),
        (line("1.0.0", json!([])), line("2.0.0", json!(["id"])), None),
        (line("1.0.0", json!(["id"])), line("1.1.0", json!([])), None),
        (line("1.0.0", json!(["id"])), line("1.0.0", json!([])), Some("a needs a new version: input_schema/required")),
    ] {
        let project = Project::new().file("old.jsonl", old).file("new.jsonl", new);
        let checked = project.command(&["check", "new.jsonl", "--against=old.jsonl"]).await;
        assert_eq!(checked.code, i32::from(wanted.is_some()), "{checked:?}");
        assert!(
            wanted.is_none_or(|wanted| texts(&checked.json()["errors"], "message")[0].starts_with(wanted)),
            "{checked:?}"
        );
    }
}

#[tokio::test]
async fn a_release_needs_a_fallback_an_output_check_and_boundary_cases() {
    let project = Project::new().function("bare", "", "");
    project.command(&["check", "skills"]).await.ok();
    assert_eq!(texts(&project.command(&["check", "skills", "--release"]).await.json()["errors"], "message").len(), 4);
    project.command(&["new", "fresh"]).await.ok();
    project.command(&["check", "fresh", "--release"]).await.ok();
    project.command(&["test", "fresh", "--generate"]).await.ok();
}

#[tokio::test]
async fn generated_mistakes_find_crashes_and_run_no_write_unasked() {
    let schema =
        "input_schema: {type: object, required: [text], properties: {text: {type: string}, n: {type: integer}}}";
    let code = "def main(params): return params['text'][0].encode('latin-1').hex()";
    let project = Project::new().function("fragile", schema, code);
    let project = project.function("writer", &format!("{schema}\nside_effects: [write:files]"), code);
    let report = project.command(&["test", "skills", "--generate"]).await.json();
    assert_eq!(texts(&report["cases"], "name"), ["/text is empty", "/text is garbled"]);
    assert!(report["skipped"].as_u64() > Some(0) && report["passed"].as_u64() > Some(20), "{report}");
    let report = project.command(&["test", "skills/writer", "--generate", "--with-side-effects"]).await.json();
    assert_eq!((&report["skipped"], &report["failed"]), (&json!(0), &json!(2)));
}

#[tokio::test]
async fn captured_calls_are_replayed_on_a_new_version() {
    let code = "import time\nfrom agent_skills import SkillError
def main(params):
    if params['n'] < 0: raise SkillError('negative')
    return {'double': params['n'] * 2, 'at': time.time()}";
    let mut dev = Project::new().function("double", "", code).serve(&["--run-log=runs.jsonl", "--capture=*"]).await;
    for n in [2, 2, 3, -1] {
        assert_eq!(ask(&dev, "double", json!({"n": n})).await.is_ok(), n > 0);
    }
    dev.process.stop().await;
    let replay = async || {
        let mut command = skillway(["test", "skills", "--replay=runs.jsonl", "--ignore=/at", "--json"]);
        command.current_dir(dev.folder.path());
        run(command, "").await
    };
    assert_eq!(replay().await.ok().json()["passed"], 3);
    write(dev.folder.path(), "skills/double/skill.py", code.replace("* 2", "** 2"));
    assert_eq!(texts(&replay().await.json()["cases"], "failure"), ["output/double should be 6, and is 9"]);
}
