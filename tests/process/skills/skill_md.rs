//! SKILL.md folders, as people write them.

use std::os::unix::fs::symlink;

use serde_json::json;
use skillway_sdk::Reason;

use super::{Project, ask, logs, names};

fn document(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\n{body}\n")
}

#[tokio::test]
async fn a_byte_order_mark_crlf_and_a_colon_in_the_description_load_whole() {
    let text = "\u{feff}---\r\nname: odd\r\ndescription: Use when: x --- y\r\n---\r\nBefore\r\n---\r\nAfter\r\n";
    let dev = Project::new().file("skills/odd/SKILL.md", text).serve(&[]).await;
    let listed = dev.client().list_skills(&[]).await.unwrap().remove(0);
    assert_eq!((listed.description.as_str(), listed.level), ("Use when: x --- y", 1));
    assert_eq!(ask(&dev, "odd", json!({})).await.unwrap()["instructions"], "Before\n---\nAfter");
}

#[tokio::test]
async fn departures_from_the_specification_load_and_check_lists_their_lines() {
    let long = format!("---\nname: long\ndescription: {}\n---\n", "x".repeat(1025));
    let project = Project::new()
        .file(
            "skills/a/SKILL.md",
            "---\nname: My Skill!\ndescription: Does: this\n  and that\nargument-hint: [a] [b]\n---\n",
        )
        .file("skills/bare/skill.md", "# Only text\rMore\r")
        .file("skills/cut/SKILL.md", "---\nname: cut\ndescription: Mixes colour #12\n---\n")
        .file("skills/long/SKILL.md", long)
        .file("skills/other/SKILL.md", document("renamed", ""))
        .file("skills/tidy/SKILL.md", document("tidy", ""));
    let report = project.command(&["check", "skills"]).await.ok().json();
    let skills = report["skills"].as_array().unwrap();
    assert!(skills.contains(&json!({"name": "My-Skill", "description": "Does: this and that"})), "{report}");
    assert!(skills.contains(&json!({"name": "bare", "description": "Only text"})) && skills.len() == 6, "{report}");
    let places = report["warnings"].as_array().unwrap().iter().filter_map(|warning| {
        Some(format!("{}:{}", warning["file"].as_str()?.rsplit_once("skills/")?.1, warning["line"]))
    });
    let places: Vec<String> = places.collect();
    for place in [
        "a/SKILL.md:2",
        "a/SKILL.md:3",
        "a/SKILL.md:5",
        "bare/skill.md:1",
        "cut/SKILL.md:3",
        "long/SKILL.md:3",
        "other/SKILL.md:2",
    ] {
        assert!(places.iter().any(|found| found == place), "{place} is not in {places:?}");
    }
    assert_eq!(project.command(&["check", "--strict", "skills"]).await.code, 1);
}

#[tokio::test]
async fn files_are_read_through_the_router_and_never_from_outside_the_folder() {
    let large: Vec<u8> = (0..2_500_000_u32).map(|index| (index % 251) as u8).collect();
    let project = Project::new()
        .file("skills/guide/SKILL.md", document("guide", "Read the forms."))
        .file("skills/guide/参考 资料/forms.md", "Forms")
        .file("skills/guide/large.bin", &large)
        .file("skills/guide/.env", "private")
        .file("skills/note", "private");
    let outside = project.path("skills/note");
    symlink(&outside, project.path("skills/guide/link")).unwrap();
    let dev = project.serve(&[]).await;
    let read = dev.cli(&["read", "guide"]).await.ok().json();
    assert_eq!(
        (&read["text"], &read["files"]),
        (&json!("Read the forms."), &json!(["large.bin", "参考 资料/forms.md"]))
    );
    assert_eq!(dev.cli(&["read", "guide", "参考 资料/forms.md"]).await.ok().json()["text"], "Forms");
    assert!(dev.client().read_skill("guide", "large.bin").await.unwrap().data == large);
    for path in ["../note", "link", ".env", outside.to_str().unwrap()] {
        assert!(dev.client().read_skill("guide", path).await.unwrap_err().is(Reason::NotFound), "{path}");
    }
}

#[tokio::test]
async fn a_bundled_script_takes_arguments_and_stdin_and_gives_back_all_three() {
    let script = "import sys\nprint(sys.argv[1:], sys.stdin.read())\nprint('careful', file=sys.stderr)\nsys.exit(3)";
    let mut project = Project::new();
    for name in ["allowed", "gated"] {
        project = project
            .file(&format!("skills/{name}/SKILL.md"), document(name, "Run it."))
            .file(&format!("skills/{name}/scripts/tool.py"), script)
            .file(&format!("skills/{name}/scripts/write.sh"), "touch made");
    }
    let dev = project.serve(&["--allow=allowed"]).await;
    let call = json!({"script": "scripts/tool.py", "args": ["a b", "$(id);"], "stdin": "text"});
    let result = ask(&dev, "allowed", call.clone()).await.unwrap();
    assert_eq!(result, json!({"exit_code": 3, "stdout": "['a b', '$(id);'] text\n", "stderr": "careful\n"}));
    assert!(ask(&dev, "gated", call).await.unwrap_err().is(Reason::NeedsApproval));
    assert_eq!(
        ask(&dev, "allowed", json!({})).await.unwrap()["scripts"],
        json!(["scripts/tool.py", "scripts/write.sh"])
    );
    let denied = ask(&dev, "allowed", json!({"script": "write.sh"})).await.unwrap();
    assert!(denied["sandbox"].as_str().unwrap().contains("allowed=write"), "{denied}");
    let error = ask(&dev, "allowed", json!({"script": "../gated/scripts/tool.py"})).await.unwrap_err();
    assert_eq!(error.skill_code, "NO_SUCH_SCRIPT");
}

#[tokio::test]
async fn a_skill_yaml_beside_it_makes_the_calls_typed() {
    let project = Project::new()
        .file("skills/typed/SKILL.md", document("typed", "Instructions"))
        .file("skills/typed/skill.yaml", "run: main.sh\nside_effects: []\ninput_schema: {required: [id]}")
        .file("skills/typed/main.sh", "cat");
    let dev = project.serve(&[]).await;
    assert_eq!(ask(&dev, "typed", json!({"id": 1})).await.unwrap(), json!({"id": 1}));
    assert!(ask(&dev, "typed", json!({})).await.unwrap_err().is(Reason::InvalidArguments));
    assert_eq!(dev.client().read_skill("typed", "").await.unwrap().data, b"Instructions");
}

#[tokio::test]
async fn nested_skills_are_served_links_once_and_namesakes_both() {
    let project = Project::new()
        .file("skills/one/pdf/SKILL.md", document("pdf", "First"))
        .file("skills/one/pdf/forms/SKILL.md", document("forms", "Nested"))
        .file("skills/two/pdf/SKILL.md", document("pdf", "Second"));
    symlink(project.path("skills/one/pdf"), project.path("skills/two/linked")).unwrap();
    symlink(project.path("skills"), project.path("skills/two/loop")).unwrap();
    let dev = project.serve(&[]).await;
    assert_eq!(names(&dev).await, ["forms", "pdf", "two.pdf"]);
    assert_eq!(ask(&dev, "pdf", json!({})).await.unwrap()["instructions"], "First");
    assert_eq!(ask(&dev, "two.pdf", json!({})).await.unwrap()["instructions"], "Second");
    logs(&dev, "is served as two.pdf").await;
}
