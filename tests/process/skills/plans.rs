//! The example plans, on the bundled skills.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::{Value, json};
use skillway_skill_worker::{bundled, fetch_page};

use super::ask;
use crate::harness::{Dev, Ran, repository};

async fn run_example(dev: &Dev, name: &str, input: Value) -> Ran {
    let file = repository().join("examples/plans").join(name);
    dev.cli(&["plan", file.to_str().unwrap(), "--input", &input.to_string()]).await
}

/// Answers `requests` requests on loopback: `/page`, and redirects to it by address and by name.
fn site(requests: usize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(requests) {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let answer = match head[0].split(' ').nth(1).unwrap() {
                "/page" => b"200 OK\r\nContent-Type: text/html; charset=latin1\r\n\r\n<h1>Caf\xe9</h1><script>x</script><p>Open <b>now</b>".to_vec(),
                "/moved" => b"302 Found\r\nLocation: /page\r\n\r\n".to_vec(),
                _ => format!("302 Found\r\nLocation: http://localhost:{port}/page\r\n\r\n").into(),
            };
            stream.write_all(&[b"HTTP/1.0 ", &answer[..]].concat()).unwrap();
        }
    });
    port
}

#[tokio::test]
async fn an_order_is_found_checked_and_cancelled_unless_it_has_shipped() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve(bundled(dev.folder.path()).unwrap()).await;
    let done = run_example(&dev, "cancel_order.yaml", json!({"order_id": "A1004"})).await.ok().json();
    assert_eq!(done["output"], json!({"item": "Notebook", "status": "cancelled"}));
    let stopped = run_example(&dev, "cancel_order.yaml", json!({"order_id": "A1002"})).await;
    let steps = &stopped.json()["steps"];
    assert!(stopped.code == 1 && steps[1]["error"]["skill_code"] == "TOO_LATE" && steps[2]["run_id"] == "", "{steps}");
}

#[tokio::test]
async fn a_page_is_fetched_converted_and_filed_but_never_over_a_file() {
    let (dev, port) = (Dev::start(&[]).await, site(4));
    let others = bundled(dev.folder.path()).unwrap().into_iter().filter(|skill| skill.contract().name != "fetch_page");
    let _worker = dev.serve(others.chain([fetch_page(vec!["127.0.0.1".into()])])).await;
    let input = |page: &str| json!({"url": format!("http://127.0.0.1:{port}/{page}"), "path": "pages/cafe.md"});
    run_example(&dev, "file_page.yaml", input("moved")).await.ok();
    assert_eq!(std::fs::read_to_string(dev.folder.path().join("pages/cafe.md")).unwrap(), "# Café\n\nOpen **now**");
    assert!(run_example(&dev, "file_page.yaml", input("page")).await.stdout.contains("already exists"));
    assert!(run_example(&dev, "file_page.yaml", input("elsewhere")).await.stdout.contains("PRIVATE_ADDRESS"));
    let escape = ask(&dev, "save_file", json!({"path": "../note", "text": ""})).await.unwrap_err();
    assert!(escape.message.contains("not a path in the workspace"), "{escape}");

    for tag in ["<div>", "<b>", "<blockquote>", "<ul><li>", "<table><td>"] {
        for depth in [30, 60, 120] {
            let nested = ask(&dev, "html_to_markdown", json!({"html": tag.repeat(depth) + "text"})).await;
            assert!(nested.map_or_else(
                |error| depth > 30 && error.skill_code == "TOO_COMPLEX",
                |page| page.to_string().contains("text")
            ));
        }
    }
    let deep = ask(&dev, "html_to_markdown", json!({"html": "<div>".repeat(1000)})).await;
    assert_eq!(deep.unwrap_err().skill_code, "TOO_COMPLEX");
}

#[tokio::test]
async fn by_default_only_public_pages_are_fetched() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (dev, port) = (Dev::start(&[]).await, listener.local_addr().unwrap().port());
    let _worker = dev.serve(bundled(dev.folder.path()).unwrap()).await;
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let refused = ask(&dev, "fetch_page", json!({"url": format!("http://{host}:{port}/")})).await.unwrap_err();
        assert_eq!(refused.skill_code, "PRIVATE_ADDRESS", "{host}");
    }
    assert!(listener.accept().is_err());
}
