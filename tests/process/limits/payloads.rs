//! Arguments and results, through every interface.

use serde_json::json;
use skillway_contract::json::Json;
use skillway_sdk::Call;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{nested, object_of, probe};
use crate::harness::{Dev, Server, unary};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Interface {
    Unary,
    Stream,
    HttpCall,
    HttpInvoke,
    Mcp,
    CommandLine,
}

pub(super) const INTERFACES: [Interface; 6] = [
    Interface::Unary,
    Interface::Stream,
    Interface::HttpCall,
    Interface::HttpInvoke,
    Interface::Mcp,
    Interface::CommandLine,
];

async fn post(url: String, headers: &[(&str, &str)], body: String) -> String {
    let request = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().post(url).body(body);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    request.send().await.unwrap().text().await.unwrap()
}

/// Whatever came back from calling `echo`, as text.
async fn echo(router: &Server, interface: Interface, arguments: &str) -> String {
    let said = |outcome: Result<skillway_sdk::v1::InvokeResponse, _>| {
        outcome.map_or_else(|error: skillway_sdk::MeshError| error.to_string(), |answer| answer.output_json)
    };
    match interface {
        Interface::Unary => said(unary::invoke(&router.grpc, unary::request("echo", arguments)).await),
        Interface::Stream => said(router.client().invoke_raw(Call::json("echo", arguments)).await),
        Interface::HttpCall => post(format!("{}/v1/skills/echo/call", router.http), &[], arguments.into()).await,
        Interface::HttpInvoke => {
            post(format!("{}/v1/invoke", router.http), &[], format!(r#"{{"skill":"echo","arguments":{arguments}}}"#))
                .await
        }
        Interface::Mcp => {
            let headers = [
                ("content-type", "application/json"),
                ("accept", "application/json, text/event-stream"),
                ("mcp-protocol-version", "2025-11-25"),
            ];
            let params = format!(r#"{{"name":"echo","arguments":{arguments}}}"#);
            let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
            post(format!("{}/mcp", router.http), &headers, body).await
        }
        Interface::CommandLine => {
            let ran = router.cli_with_input(&["call", "echo", "-"], arguments).await;
            ran.stdout + &ran.stderr
        }
    }
}

/// Asserts that each of `interfaces` refuses each of `over` with `words`, and then carries `under` whole both ways.
pub(super) async fn holds(router: &Server, interfaces: &[Interface], under: &str, over: &[String], words: &str) {
    assert!(Json::parse(under).is_ok());
    let mut faults = Vec::new();
    for &interface in interfaces {
        for arguments in over.iter().map(String::as_str).chain([under]) {
            let reply = echo(router, interface, arguments).await;
            if !reply.contains(if arguments == under { under } else { words }) {
                faults.push(format!("{interface:?}, {} bytes: {reply:.300}", arguments.len()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn the_payload_limit_is_the_same_on_every_interface() {
    let dev = Dev::start(&["--http", "127.0.0.1:0", "--max-payload", "1MiB"]).await;
    let echo = probe("echo", json!({}));
    let _worker = dev.serve([echo.echo()]).await;
    holds(&dev, &INTERFACES, &object_of(1 << 20), &[object_of((1 << 20) + 1), object_of(10 << 20)], "--max-payload")
        .await;
    assert_eq!(echo.runs(), INTERFACES.len());
}

#[tokio::test]
async fn the_nesting_limit_is_the_same_on_every_interface() {
    let dev = Dev::start(&["--http", "127.0.0.1:0"]).await;
    let echo = probe("echo", json!({}));
    let _worker = dev.serve([echo.echo()]).await;
    for interface in INTERFACES {
        // That body is one value, with the arguments a level down.
        let levels = if interface == Interface::HttpInvoke { 63 } else { 64 };
        holds(&dev, &[interface], &nested(levels), &[nested(65), nested(100_000)], "limit of 64").await;
    }
    assert_eq!(echo.runs(), INTERFACES.len());
}

#[tokio::test]
async fn a_client_that_sends_a_whole_body_before_it_reads_still_learns_why_it_was_refused() {
    let dev = Dev::start(&["--http", "127.0.0.1:0"]).await;
    let (host, body) = (dev.http.trim_start_matches("http://"), object_of(40 << 20));
    let request = format!("POST /v1/invoke HTTP/1.1\r\nhost: {host}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let (mut socket, mut reply) = (tokio::net::TcpStream::connect(host).await.unwrap(), String::new());
    socket.write_all(request.as_bytes()).await.unwrap();
    socket.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("--max-payload"), "{reply}");
}
