use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use skillway_sdk::SkillError;

use super::{BIG, call_tool, probe, rpc, sender, tool_names};
use crate::{
    harness::{Dev, run, skillway, write},
    security::secured::Secured,
};

const YES: &str = r#""inputResponses":{"approval":{"action":"accept","content":{"approve":true}}}"#;

async fn answer(base: &str, headers: &[(&str, &str)], tool: &str, arguments: &Value, state: &Value) -> Value {
    let params = format!(r#""name":"{tool}","arguments":{arguments},"requestState":{state},{YES}"#);
    rpc(base, headers, "tools/call", tool, &params).await.json()["result"].take()
}

#[tokio::test]
async fn a_large_catalogue_is_its_pinned_tools_and_a_toolbox() {
    let dev = Dev::start(&["--mcp-max-tools", "2", "--mcp-pin", "no*"]).await;
    let (note, pay) = (probe("note", json!({"side_effects": ["write:notes"]})), sender());
    let _worker = dev.serve([note.counter(), pay.echo(), probe("echo", json!({})).echo()]).await;
    assert_eq!(tool_names(&dev.http, &[]).await, ["note", "find_skills", "call_skill", "read_skill", "run_plan"]);
    let found = call_tool(&dev.http, "find_skills", json!({"request": "pay a bill"})).await.json();
    assert_eq!(found["result"]["structuredContent"]["candidates"][0]["input_schema"]["required"], json!(["amount"]));
    for (arguments, words) in [(json!({"skill": "pay"}), "unknown field"), (json!({"name": "pay"}), "amount")] {
        let result = &call_tool(&dev.http, "call_skill", arguments).await.json()["result"];
        assert!(
            result["isError"] == true && result["content"][0]["text"].as_str().unwrap().contains(words),
            "{result}"
        );
    }
    let plan = json!({"steps": [{"skill": "note"}, {"skill": "pay", "arguments": {"amount": {"$from": "note"}}}]});
    let asked = call_tool(&dev.http, "run_plan", &plan).await.json();
    let done = answer(&dev.http, &[], "run_plan", &plan, &asked["result"]["requestState"]).await;
    assert_eq!((&done["structuredContent"]["status"], note.runs(), pay.runs()), (&json!("success"), 1, 1), "{done}");
}

#[tokio::test]
async fn only_a_client_that_the_operator_allows_can_pass_on_a_yes_and_only_for_that_call() {
    let (mesh, pay) = (Secured::start(1, &[], &[]).await, sender());
    let _worker = mesh.serve([pay.echo(), probe("secret.plans", json!({})).echo()]).await;
    let base = &mesh.cluster.routers[0].http;
    let plain = format!("Bearer {}", mesh.token("plain", &["--skills", "pay"]).await);
    let desk = format!("Bearer {}", mesh.token("desk", &["--skills", "*", "--scope", "confirm_for_user"]).await);
    let (plain, desk) = ([("authorization", plain.as_str())], [("authorization", desk.as_str())]);
    let call = async |headers, name: &str| {
        rpc(base, headers, "tools/call", name, &format!(r#""name":"{name}","arguments":{{"amount":5}}"#)).await.json()
    };
    assert_eq!(call_tool(base, "pay", "{}").await.status, 401);
    assert_eq!(tool_names(base, &plain).await, ["pay"]);
    let hidden = call(&plain, &tool_names(base, &desk).await[1]).await;
    assert!(hidden["error"]["code"] == -32602 && !hidden.to_string().contains("secret.plans"), "{hidden}");

    let (five, refused) = (json!({"amount": 5}), call(&plain, "pay").await);
    let id = refused["result"]["_meta"]["skillway/run"]["error"]["approval_id"].as_str().unwrap();
    for headers in [&plain, &desk] {
        assert_eq!(answer(base, headers, "pay", &five, &json!(format!("{id} "))).await["isError"], true);
    }
    let state = &call(&desk, "pay").await["result"]["requestState"];
    assert_eq!(answer(base, &desk, "pay", &json!({"amount": 500}), state).await["resultType"], "input_required");
    assert_eq!(pay.runs(), 0);
    assert_eq!(answer(base, &desk, "pay", &five, state).await["structuredContent"], five);
    assert_eq!(answer(base, &desk, "pay", &five, state).await["resultType"], "input_required");
    assert_eq!(pay.runs(), 1);

    let approve = ["approve", id, "--token", &mesh.operator];
    mesh.cluster.routers[0].cli(&approve).await.ok();
    assert_eq!(call(&plain, "pay").await["result"]["structuredContent"], five);
}

#[tokio::test]
async fn the_model_is_told_of_a_summary_a_fallback_and_a_deprecation() {
    let dev = Dev::start(&[]).await;
    let down = probe("down", json!({"fallback": {"skill": "spare"}, "output_schema": {"required": ["a"]}}))
        .answering(|_, _| Err(SkillError::retryable("later")));
    let _worker = dev.serve([down, probe("spare", json!({"summary": "It is {{ output.a }}."})).echo()]).await;
    dev.cli(&["deprecate", "spare", "--successor", "down"]).await.ok();
    let spare = &call_tool(&dev.http, "spare", json!({"a": 1})).await.json()["result"];
    assert_eq!(
        [&spare["content"][1]["text"], &spare["content"][2]["text"]],
        ["It is 1.", "This skill is deprecated; use down."]
    );
    assert_eq!(spare["_meta"]["skillway/run"]["x-skill-deprecated"]["successor"], "down");
    let down = &call_tool(&dev.http, "down", json!({"a": 1})).await.json()["result"];
    assert!(down["content"].to_string().contains("This is a fallback"), "{down}");
    let tool = &rpc(&dev.http, &[], "tools/list", "", "").await.json()["result"]["tools"][0];
    assert!(tool["name"] == "down" && tool["outputSchema"].is_null(), "its fallback has another: {tool}");
}

#[tokio::test]
async fn skill_md_folders_are_served_through_the_skills_extension() {
    let (folder, tidy) =
        (tempfile::tempdir().unwrap(), "---\nname: tidy\ndescription: Tidies.\nlicense: MIT\n---\nSee it.\n");
    write(folder.path(), "skills/tidy/SKILL.md", tidy);
    write(folder.path(), "skills/tidy/notes/a b.md", "Fold first.");
    write(
        folder.path(),
        "skills/odd/SKILL.md",
        "\u{feff}---\r\nname: Odd_One\r\ndescription: Use when: x\r\n---\r\nBody.\r\n",
    );
    let dev = Dev::start_in(folder, &["skills"], |_| {}).await;
    let skills = rpc(&dev.http, &[], "skills/list", "", "").await.json()["result"]["skills"].take();
    assert_eq!(
        (&skills[0]["frontmatter"]["name"], &skills[1]["frontmatter"]["license"]),
        (&json!("odd-one"), &json!("MIT"))
    );
    let mut texts = Vec::new();
    for skill in skills.as_array().unwrap() {
        let got = rpc(&dev.http, &[], "skills/get", "", &format!(r#""uri":{}"#, skill["uri"])).await.json();
        assert_eq!(got["result"]["skill"], *skill);
        for file in skill["resources"].as_array().unwrap() {
            let read = rpc(
                &dev.http,
                &[],
                "resources/read",
                file["uri"].as_str().unwrap(),
                &format!(r#""uri":{}"#, file["uri"]),
            )
            .await;
            let text = read.json()["result"]["contents"][0]["text"].as_str().unwrap().to_owned();
            assert_eq!(file["digest"], format!("sha256:{}", hex::encode(Sha256::digest(&text))));
            texts.push(text);
        }
    }
    assert_eq!(texts[1..], [tidy, "Fold first."]);
    let read = call_tool(&dev.http, "read_skill", json!({"name": "tidy", "path": "notes/a b.md"})).await.json();
    assert_eq!(read["result"]["content"][0]["text"], "Fold first.");
}

#[tokio::test]
async fn one_command_serves_a_folder_on_stdio_and_answers_before_it_exits() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "echo/skill.yaml", "name: echo\nside_effects: []\nrun: [cat]\n");
    let client =
        json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let lines = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}).to_string(),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string(),
        "not JSON".to_owned(),
        format!(r#"{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{{"name":"echo","arguments":{BIG}}}}}"#),
    ];
    let mut command = skillway(["mcp", "echo", "--workspace", "work"]);
    command.current_dir(folder.path());
    let ran = run(command, lines.join("\r\n")).await.ok();
    let answers: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (&answers[0]["result"]["protocolVersion"], &answers[1]["error"]["code"]),
        (&json!("2025-03-26"), &json!(-32700))
    );
    assert!(answers.len() == 3 && ran.stdout.contains(&format!(r#""structuredContent":{BIG}"#)), "{ran:?}");
}
