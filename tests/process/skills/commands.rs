//! `new`, `check` and `test`, and a start that cannot work.

use super::Project;
use crate::harness::{repository, write};

#[tokio::test]
async fn a_new_skill_passes_its_checks_and_its_cases_until_it_is_wrong() {
    let project = Project::new();
    project.command(&["new", "skills/计数"]).await.ok();
    project.command(&["check", "--strict", "skills"]).await.ok();
    project.command(&["new", "skills/counter", "--language=javascript"]).await.ok();
    assert_eq!(project.command(&["test", "skills"]).await.ok().json()["passed"], 6);

    write(&project.path("skills"), "计数/skill.py", "def main(): return {'words': 4}");
    assert_eq!(project.command(&["new", "skills/计数"]).await.code, 2);
    let failed = project.command(&["test", "skills/计数"]).await;
    assert_eq!((failed.code, failed.json()["failed"].as_u64()), (1, Some(2)));
    assert_eq!(failed.json()["cases"][0]["failure"], "output/words should be 3, and is 4");
}

#[tokio::test]
async fn the_example_skills_pass_their_checks_and_cases() {
    let (project, examples) = (Project::new(), repository().join("examples/skills"));
    project.command(&["check", "--strict", examples.to_str().unwrap()]).await.ok();
    assert_eq!(project.command(&["test", examples.to_str().unwrap()]).await.ok().json()["failed"], 0);
}

#[tokio::test]
async fn a_path_that_is_missing_or_has_only_mistakes_stops_the_start() {
    let project = Project::new()
        .file("skills/a/skill.yaml", "name: a\n\nrun: missing.py")
        .file("servers.json", "{\"mcpServers\": {\n\"a\": {\"command\": \"./missing\"}}}");
    for (path, cause) in
        [("nowhere", "cannot read nowhere"), ("skills", "a/skill.yaml:3"), ("servers.json", "servers.json:2")]
    {
        let started = project.command(&["dev", path, "--listen=127.0.0.1:0", "--data=data"]).await;
        assert!(started.code == 1 && started.stderr.contains(cause), "{started:?}");
    }
}
