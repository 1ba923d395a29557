//! MCP servers as skills.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};
use skillway_sdk::{Call, Reason};

use super::{Project, ask, lists, logs, names, sleepers_become, unique_sleep};
use crate::harness::{Dev, Process, eventually, free_port, repository, write};

fn installed(program: &str) -> PathBuf {
    let path = repository().join(".tools/skills").join(program);
    assert!(path.exists(), "run tests/tools/skills to install {program}");
    path
}

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/process/skills/fixtures").join(name)
}

fn plain(mode: &str, argument: &str) -> Value {
    json!({"command": installed("python/bin/python"), "args": ["-S", fixture("plain.py"), mode, argument]})
}

async fn serve(servers: Value, flags: &[&str]) -> Dev {
    let project = Project::new().file("mcp.json", json!({"mcpServers": servers}).to_string());
    project.serve_with(&[&["mcp.json"], flags].concat(), |command| _ = command.env("FROM_WORKER", "passed")).await
}

async fn has(dev: &Dev, skill: &str) {
    eventually(skill, async || names(dev).await.iter().any(|name| name == skill).then_some(())).await;
}

#[tokio::test]
async fn the_reference_servers_tools_keep_their_schemas_images_and_progress() {
    let server =
        json!({"command": installed("node_modules/.bin/mcp-server-everything"), "env": {"NAMED": "${FROM_WORKER}"}});
    let dev = serve(json!({"trusted": server, "other": server}), &["--grant=trusted.*=trust"]).await;
    has(&dev, "trusted.echo").await;
    has(&dev, "other.echo").await;
    assert!(ask(&dev, "other.echo", json!({"message": "hi"})).await.unwrap_err().is(Reason::NeedsApproval));
    assert_eq!(ask(&dev, "trusted.echo", json!({"message": "hi"})).await.unwrap()["content"][0]["text"], "Echo: hi");
    assert!(ask(&dev, "trusted.get-sum", json!({"a": "x"})).await.unwrap_err().is(Reason::InvalidArguments));
    let image = &ask(&dev, "trusted.get-tiny-image", json!({})).await.unwrap()["content"][1];
    assert!(image["mimeType"] == "image/png" && image["data"].as_str().unwrap().starts_with("iVBOR"), "{image}");
    let weather = ask(&dev, "trusted.get-structured-content", json!({"location": "Chicago"})).await.unwrap();
    assert!(weather["temperature"].is_number(), "{weather}");
    let variables = ask(&dev, "trusted.get-env", json!({})).await.unwrap().to_string();
    assert!(variables.contains("passed") && !variables.contains("FROM_WORKER"));

    let (report, reports) = std::sync::mpsc::channel();
    let call = Call::json("trusted.trigger-long-running-operation", r#"{"duration":0.4,"steps":2}"#);
    dev.client().invoke(call.on_progress(move |progress| _ = report.send(progress.total))).await.unwrap();
    assert_eq!(reports.try_recv(), Ok(2.0));
}

#[tokio::test]
async fn a_python_sdk_server_is_followed_and_restarted_on_stdio_and_http() {
    let (python, port) = (installed("python/bin/python"), free_port().to_string());
    let mut command = Command::new(&python);
    command.arg(fixture("official.py")).arg(&port);
    let mut remote = Process::spawn(command);
    let servers = json!({
        "local": {"command": python, "args": [fixture("official.py")]},
        "remote": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")},
    });
    let dev = serve(servers, &["--allow=*"]).await;
    for server in ["local", "remote"] {
        let tool = |name: &str| format!("{server}.{name}");
        has(&dev, &tool("double")).await;
        let doubled = async |number: &str| {
            dev.client().invoke(Call::json(tool("double"), format!(r#"{{"number":{number}}}"#))).await
        };
        assert_eq!(doubled("9007199254740993").await.unwrap().output_json, r#"{"result":18014398509481986}"#);
        let long = doubled("100000000000000000001").await;
        match server {
            "local" => assert_eq!(long.unwrap().output_json, r#"{"result":200000000000000000002}"#),
            _ => assert!(long.unwrap_err().message.contains("rounded")),
        }
        assert!(ask(&dev, &tool("refuse"), json!({})).await.unwrap_err().message.contains("order not found"));
        ask(&dev, &tool("learn"), json!({})).await.unwrap();
        has(&dev, &tool("learned")).await;

        ask(&dev, &tool("die"), json!({})).await.unwrap_err();
        if server == "remote" {
            remote.restart();
        }
        eventually("it is back", async || doubled("1").await.ok()).await;
    }
}

#[tokio::test]
async fn pages_are_followed_and_a_looping_or_hanging_server_holds_up_no_other() {
    let servers = json!({"good": plain("pages", ""), "loops": plain("loops", ""), "hangs": plain("hangs", "")});
    let mut dev = serve(servers, &["--allow=*"]).await;
    lists(&dev, &["good.t0", "good.t1", "good.t2", "good.t3", "good.t4"]).await;
    let long = r#"{"n":[123456789012345678901234567890,100000000000000000000000,"7"]}"#;
    let echoed = dev.client().invoke(Call::json("good.t0", long)).await.unwrap();
    assert!(echoed.output_json.contains(long), "{echoed:?}");
    logs(&dev, "the cursor does not advance").await;
    logs(&dev, "the MCP server hangs has not answered").await;

    write(dev.folder.path(), "mcp.json", json!({"mcpServers": {"new": plain("modern", "")}}).to_string());
    lists(&dev, &["new.t0", "new.t1", "new.t2", "new.t3", "new.t4"]).await;
    assert_eq!(ask(&dev, "new.t3", json!({})).await.unwrap()["content"][0]["text"], "t3");
    assert!(dev.process.stop().await.success());
}

#[tokio::test]
async fn fifty_starts_and_stops_of_a_server_that_forks_leave_no_process() {
    let seconds = unique_sleep();
    let servers: Value = (0..10).map(|index| (format!("s{index}"), plain("forks", &seconds))).collect();
    let mut dev = serve(servers, &["--allow=*"]).await;
    eventually("all have started", async || (names(&dev).await.len() == 50).then_some(())).await;
    for _ in 0..4 {
        for index in 0..10 {
            assert_eq!(ask(&dev, &format!("s{index}.t4"), json!({})).await.unwrap_err().skill_code, "OUTCOME_UNKNOWN");
        }
        for index in 0..10 {
            ask(&dev, &format!("s{index}.t0"), json!({})).await.unwrap();
        }
        sleepers_become(20, &seconds).await;
    }
    dev.process.stop().await;
    sleepers_become(0, &seconds).await;
}
