use serde_json::json;
use skillway_sdk::SkillError;

use super::{BIG, call_tool, get, post, probe, request, script, sender};
use crate::{harness::Dev, security::secured::Secured};

#[tokio::test]
async fn numbers_keep_their_digits_through_calls_caches_and_plans() {
    let (dev, echo) = (Dev::start(&[]).await, probe("echo", json!({"cache": {"class": "pure"}})));
    let _worker = dev.serve([echo.echo()]).await;
    let plan = format!(r#"{{"steps":[{{"skill":"echo","arguments":{BIG}}}]}}"#);
    let replies = [
        post(&dev.http, "/v1/skills/echo/call", &[], format!("\u{feff}{BIG}")).await,
        post(&dev.http, "/v1/invoke", &[], format!(r#"{{"skill":"echo","arguments":{BIG}}}"#)).await,
        post(&dev.http, "/v1/plan", &[], format!(r#"{{"plan":{plan}}}"#)).await,
        post(&dev.http, "/v1/plan", &[("accept", "text/event-stream")], format!(r#"{{"plan":{plan}}}"#)).await,
        call_tool(&dev.http, "run_plan", plan).await,
    ];
    for reply in replies {
        assert!(reply.text.contains(&format!(r#""output":{BIG}"#)), "{}", reply.text);
    }
    for (tool, arguments) in
        [("echo", BIG.to_owned()), ("call_skill", format!(r#"{{"name":"echo","arguments":{BIG}}}"#))]
    {
        assert!(call_tool(&dev.http, tool, arguments).await.text.contains(&format!(r#""structuredContent":{BIG}"#)));
    }
    assert_eq!(echo.runs(), 1);
    let neighbour = post(&dev.http, "/v1/skills/echo/call", &[], BIG.replace("993", "992")).await.json();
    assert_eq!((&neighbour["output"]["id"], &neighbour["cached"]), (&json!(9007199254740992u64), &json!(false)));
}

#[tokio::test]
async fn each_refusal_has_its_status_and_a_key_runs_once() {
    let dev = Dev::start(&["--max-payload", "1KiB"]).await;
    let (count, slow) = (probe("count", json!({})), probe("slow", json!({"rate_limit": {"rate": "1/h", "burst": 1}})));
    let lost = probe("lost", json!({})).answering(|_, _| Err(SkillError::new("order not found")));
    let _worker = dev.serve([count.counter(), slow.echo(), sender().echo(), lost]).await;
    let call = async |skill: &str, headers: &[(&str, &str)], body: &str| {
        post(&dev.http, &format!("/v1/skills/{skill}/call"), headers, body).await
    };
    let key = [("idempotency-key", "k1")];
    assert_eq!(call("count", &key, "{}").await.json()["output"], 1);
    assert_eq!(call("count", &[("idempotency-key", "\"k1\"")], "{}").await.json()["replayed"], true);
    assert_eq!(dev.cli(&["call", "count", "--key", "k1"]).await.json()["replayed"], true);
    assert_eq!(call("slow", &[], "").await.status, 200);
    let limited = call("slow", &[], "").await;
    assert!(limited.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 60);
    let asked = call("pay", &[], r#"{"amount": 5}"#).await;
    let id = asked.json()["error"]["approval_id"].as_str().unwrap().to_owned();
    for (reply, status, reason) in [
        (limited, 429, "RATE_LIMITED"),
        (asked, 428, "NEEDS_APPROVAL"),
        (call("count", &key, r#"{"a": 1}"#).await, 409, "KEY_CONFLICT"),
        (call("pay", &[], r#"{"amount": "5"}"#).await, 400, "INVALID_ARGUMENTS"),
        (call("count", &[], r#"{"a": 1, "a": 2}"#).await, 400, "INVALID_ARGUMENTS"),
        (call("count", &[], &json!("x".repeat(2000)).to_string()).await, 413, "TOO_LARGE"),
        (call("nothing", &[], "{}").await, 404, "UNKNOWN_SKILL"),
        (call("lost", &[], "{}").await, 200, "SKILL_ERROR"),
        (post(&dev.http, "/v1/select", &[], json!({"txet": "a"})).await, 400, "INVALID_REQUEST"),
        (get(&dev.http, "/v1/skills?page_size=many", &[]).await, 400, "INVALID_REQUEST"),
    ] {
        assert_eq!((reply.status, &reply.json()["error"]["reason"]), (status, &json!(reason)), "{}", reply.text);
    }
    assert_eq!(count.runs(), 1);

    post(&dev.http, &format!("/v1/admin/approvals/{id}"), &[], json!({"decision": "approve"})).await;
    assert_eq!(
        post(&dev.http, &format!("/v1/skills/pay/call?approval_id={id}"), &[], json!({"amount": 5})).await.status,
        200
    );

    dev.cli(&["deprecate", "count", "--successor", "slow"]).await.ok();
    assert!(call("count", &[], "").await.headers["x-skill-deprecated"].to_str().unwrap().ends_with("successor=slow"));
    dev.cli(&["deprecate", "count", "--period", "0"]).await.ok();
    crate::harness::eventually("the skill retires", async || {
        (call("count", &[], "").await.status == 410).then_some(())
    })
    .await;
}

#[tokio::test]
async fn foreign_hosts_and_origins_are_refused_under_dev_too() {
    let (dev, echo) = (Dev::start(&["--http-host", "mesh.test"]).await, probe("echo", json!({})));
    let _worker = dev.serve([echo.echo()]).await;
    let foreign = [
        ("host", "other.test"),
        ("host", "localhost.other.test"),
        ("origin", "http://other.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ];
    for header in foreign {
        for path in ["/v1/skills/echo/call", "/mcp", "/v1/admin/rollouts"] {
            assert_eq!(post(&dev.http, path, &[header], "{}").await.status, 403, "{path} with {header:?}");
        }
    }
    assert_eq!(echo.runs(), 0);
    for header in [("origin", dev.http.as_str()), ("host", "localhost:1"), ("host", "Mesh.test:8080")] {
        assert_eq!(post(&dev.http, "/v1/skills/echo/call", &[header], "{}").await.status, 200, "{header:?}");
    }
}

#[tokio::test]
async fn every_route_of_a_valid_openapi_document_needs_a_token_and_its_role() {
    let mesh = Secured::start(1, &[], &[]).await;
    let (base, caller) = (&mesh.cluster.routers[0].http, mesh.token("agent", &["--skills", "*"]).await);
    script("openapi.py", &[&format!("{base}/openapi.json")]).await;
    let document = get(base, "/openapi.json", &[]).await.json();
    assert!(document["paths"].as_object().unwrap().len() > 20);
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let wrong_role =
                format!("Bearer {}", if operation["tags"][0] == "Admin" { &caller } else { &mesh.operator });
            for (headers, status) in [(&[][..], 401), (&[("authorization", wrong_role.as_str())], 403)] {
                let url = format!("{base}{}", path.replace(['{', '}'], ""));
                let reply = super::send(request(method.to_uppercase().parse().unwrap(), url, headers)).await;
                assert_eq!(reply.status, status, "{method} {path}: {}", reply.text);
            }
        }
    }
}

#[tokio::test]
async fn a_watch_the_list_and_selection_follow_a_worker() {
    let dev = Dev::start(&[]).await;
    let mut watch = request(reqwest::Method::GET, format!("{}/v1/watch", dev.http), &[]).send().await.unwrap();
    let mut hear =
        async |words: &str| while !String::from_utf8_lossy(&watch.chunk().await.unwrap().unwrap()).contains(words) {};
    let pick = async || post(&dev.http, "/v1/select", &[], json!({"text": "pay a bill"})).await.json()["pick"].clone();
    let worker = dev.serve([sender().echo()]).await;
    hear(r#""changed":[{"name":"pay""#).await;
    assert_eq!(
        get(&dev.http, "/v1/skills", &[]).await.json()["skills"][0]["input_schema"]["required"],
        json!(["amount"])
    );
    assert_eq!(pick().await, "pay");
    worker.stop().await.unwrap();
    hear(r#""removed":["pay"]"#).await;
    assert_eq!((&get(&dev.http, "/v1/skills", &[]).await.json()["skills"], pick().await), (&json!([]), json!(null)));
}
