//! A stop sends what is queued, so a test that stops its router has everything that it will ever get.

use std::{collections::HashMap, time::Duration};

use futures_util::StreamExt;
use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_proto::tonic::{
    metrics::v1::metric::Data,
    trace::v1::{span::SpanKind, status::StatusCode},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracerProvider};
use serde_json::json;
use skillway_sdk::{Call, Reason, v1::RunPlanRequest};
use skillway_transport::Tls;

use super::{
    collector::{Collector, text},
    obliging, scrape, total,
};
use crate::harness::*;

#[tokio::test]
async fn one_trace_runs_from_the_agent_through_the_router_to_the_handler() {
    let collector = Collector::start().await;
    let mut dev = Dev::start(&["--otlp", &collector.url, "--trace-ratio", "0"]).await;
    let exporter = SpanExporter::builder().with_tonic().with_endpoint(&collector.url).build().unwrap();
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).build();
    let tracer = provider.tracer("worker");
    let skill =
        Probe::new(json!({"name": "find", "version": "1.2.0", "side_effects": []})).answering(move |_, call| {
            let headers = HashMap::from([("traceparent".to_owned(), call.traceparent.clone())]);
            tracer.start_with_context("handler", &TraceContextPropagator::new().extract(&headers));
            Ok("{}".to_owned())
        });
    let _worker = dev.serve([skill]).await;

    let agent = opentelemetry::Context::new().with_span(provider.tracer("agent").start("agent"));
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&agent, &mut headers);
    let traced = Call::json("find", "{}").conversation("chat-1").trace(&headers["traceparent"], "");
    let answer = dev.client().invoke(traced).await.unwrap();
    agent.span().end();
    tokio::task::spawn_blocking(move || provider.shutdown()).await.unwrap().unwrap();
    dev.process.stop().await;

    let chain = ["agent", "execute_tool find", "dispatch find", "handler"].map(|name| collector.span(name));
    for [parent, child] in chain.array_windows() {
        assert_eq!((&child.trace_id, &child.parent_span_id), (&parent.trace_id, &parent.span_id), "{}", child.name);
    }
    let tool = &chain[1];
    assert!(tool.kind() == SpanKind::Internal && tool.start_time_unix_nano < tool.end_time_unix_nano);
    let keys =
        ["gen_ai.operation.name", "gen_ai.tool.name", "gen_ai.conversation.id", "skillway.version", "error.type"];
    assert_eq!(keys.map(|key| text(&tool.attributes, key)), ["execute_tool", "find", "chat-1", "1.2.0", ""]);
    assert_eq!(text(&tool.attributes, "skillway.run.id"), answer.run_id);
}

#[tokio::test]
async fn a_plan_is_the_parent_of_its_steps_and_a_handler_that_is_cut_short_has_a_parent() {
    let collector = Collector::start().await;
    let mut dev = Dev::start(&["--otlp", &collector.url]).await;
    let slow = Probe::new(json!({"name": "slow", "side_effects": []}));
    let _worker = dev.serve([obliging("step", json!({})), slow.echo()]).await;
    let plan = RunPlanRequest { plan_json: json!({"steps": [{"skill": "step"}]}).to_string(), ..Default::default() };
    dev.client().run_plan(plan, |_| {}).await.unwrap();
    slow.hold();
    refused(dev.client().invoke(Call::json("slow", "{}").timeout(Duration::from_secs(1))).await, Reason::Timeout);
    dev.process.stop().await;

    assert_eq!(collector.span("execute_tool step").parent_span_id, collector.span("invoke_workflow").span_id);
    assert_eq!(collector.span("execute_tool slow").status.unwrap().code(), StatusCode::Error);
    assert!(slow.run(1).await.1.traceparent.contains(&hex::encode(collector.span("dispatch slow").span_id)));
}

#[tokio::test]
async fn a_contract_overrides_the_routers_sampling_and_log_level() {
    let collector = Collector::start().await;
    let mut dev = Dev::start(&["--otlp", &collector.url, "--trace-ratio", "0"]).await;
    let skills = [
        obliging("plain", json!({})),
        obliging("loud", json!({"observability": {"tracing": true, "log_level": "info"}})),
        obliging("silent", json!({"observability": {"tracing": false, "log_level": "off"}})),
    ];
    let (_worker, client) = (dev.serve(skills).await, dev.client());
    for skill in ["plain", "loud", "silent"] {
        call(&client, skill, json!({})).await.unwrap();
    }
    refused(call(&client, "plain", json!({"fail": "no"})).await, Reason::SkillError);
    for (skill, sampled) in [("silent", 1), ("plain", 0)] {
        let parent = format!("00-0af7651916cd43dd8448eb211c80319c-00ad6b7169203331-0{sampled}");
        let arguments = if skill == "silent" { r#"{"fail": "no"}"# } else { "{}" };
        let _ = client.invoke(Call::json(skill, arguments).trace(parent, "")).await;
    }
    dev.process.stop().await;

    let names: Vec<String> = collector.spans().into_iter().map(|span| span.name).collect();
    assert_eq!(names, ["execute_tool loud", "dispatch loud"]);
    let logs = collector.logs();
    let summary = logs.iter().map(|log| {
        [&log.severity_text, text(&log.attributes, "gen_ai.tool.name"), text(&log.attributes, "error.type")]
    });
    assert_eq!(summary.collect::<Vec<_>>(), [["INFO", "loud", ""], ["WARN", "plain", "SKILL_ERROR"]]);
    assert_eq!(logs[0].span_id, collector.span("execute_tool loud").span_id);
}

#[tokio::test]
async fn no_signal_holds_arguments_results_messages_or_secrets() {
    let collector = Collector::start().await;
    let mut dev = Dev::start(&["--otlp", &collector.url, "--otlp-log-level", "info", "--capture", "*"]).await;
    let schema = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let _worker = dev.serve([obliging("echo", json!({"credentials": ["key"], "output_schema": schema}))]).await;
    for arguments in [json!({"card": "hush"}), json!({"fail": "hush"}), json!({"hush": 1})] {
        let call = Call::json("echo", arguments.to_string()).credential("key", "hush").user("hush").label("a", "hush");
        let _ = dev.client().invoke(call).await;
    }
    let page = scrape(&dev).await;
    dev.process.stop().await;

    let statuses: Vec<_> =
        collector.logs().iter().map(|log| text(&log.attributes, "skillway.status").to_owned()).collect();
    assert_eq!(statuses, ["success", "failed", "schema_violation"]);
    assert!(collector.spans().len() == 6 && collector.metric("skillway.run.errors").is_some());
    let everything = format!("{page} {:?}", collector.received.lock());
    assert!(!everything.contains("hush"), "{everything}");
}

#[tokio::test]
async fn metrics_are_pushed_over_tls_with_the_standard_variables() {
    let folder = tempfile::tempdir().unwrap();
    let mesh = folder.path().join("mesh");
    run(skillway(["token", "init", mesh.to_str().unwrap()]), "").await.ok();
    let tls = Tls { cert: Some(mesh.join("server.pem")), key: Some(mesh.join("server.key")), ..Tls::default() };
    let collector = Collector::with_tls(&tls).await;
    let flags = ["--otlp", &collector.url, "--otlp-ca", "mesh/ca.pem", "--otlp-interval", "100ms"];
    let variables = [("OTEL_EXPORTER_OTLP_HEADERS", "x-team=red"), ("OTEL_RESOURCE_ATTRIBUTES", "region=north")];
    let mut dev = Dev::start_in(folder, &flags, |command| _ = command.envs(variables)).await;
    let _worker = dev.serve([obliging("echo", json!({}))]).await;
    for _ in 0..3 {
        call(&dev.client(), "echo", json!({})).await.unwrap();
    }
    eventually("the runs are pushed", async || {
        let Data::Histogram(runs) = collector.metric("skillway.run.duration")?.data? else { return None };
        runs.data_points
            .iter()
            .any(|point| text(&point.attributes, "skill") == "echo" && point.count == 3)
            .then_some(())
    })
    .await;
    dev.process.stop().await;

    let received = collector.received.lock();
    assert_eq!(received.headers.get("x-team").unwrap(), "red");
    let resource = &received.spans[0].resource.as_ref().unwrap().attributes;
    assert_eq!([text(resource, "service.name"), text(resource, "region")], ["skillway-router", "north"]);
}

#[tokio::test]
async fn a_dead_collector_holds_up_no_call_and_no_stop_and_is_used_again_once_it_is_back() {
    let collector = Collector::start().await;
    let link = Proxy::to(&collector.url).await;
    link.cut();
    let variables = [("OTEL_BSP_MAX_QUEUE_SIZE", "16"), ("OTEL_BSP_SCHEDULE_DELAY", "50")];
    let flags = ["--otlp", &link.url, "--otlp-log-level", "info"];
    let mut dev = Dev::start_in(tempfile::tempdir().unwrap(), &flags, |command| _ = command.envs(variables)).await;
    let (_worker, client) = (dev.serve([obliging("echo", json!({}))]).await, dev.client());
    let echo = async |_| _ = call(&client, "echo", json!({})).await.unwrap();
    futures_util::stream::iter(0..500).for_each_concurrent(8, echo).await;
    let dropped =
        total(&scrape(&dev).await, "otel_sdk_processor_span_processed_total", &[("error_type", "queue_full")]);
    assert!(dropped > 500.0 && collector.spans().is_empty(), "{dropped} of 1,000 spans were dropped");

    link.refuse();
    eventually("the failure is logged", async || dev.process.stderr().contains("ExportError").then_some(())).await;
    link.mend();
    eventually("spans arrive", async || {
        echo(0).await;
        collector.spans().pop()
    })
    .await;

    link.cut();
    echo(0).await;
    assert!(dev.process.stop().await.success());
    assert!(dev.process.stderr().contains("telemetry that the collector has not taken"));
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, message) in [
        (&["--trace-ratio", "5"][..], "from 0 to 1"),
        (&["--otlp-log-level", "loud"], "`warn`"),
        (&["--otlp", "http://127.0.0.1:1/v1/traces"], "is not an address"),
        (&["--otlp", "https://127.0.0.1:1", "--otlp-ca", "missing.pem"], "cannot read missing.pem"),
        (&["--otlp", "http://127.0.0.1:1", "--otlp-ca", "ca.pem"], "needs an https://"),
    ] {
        let mut command = skillway([&["dev", "--listen", "127.0.0.1:0", "--data", "data"], flags].concat());
        command.current_dir(&folder);
        let ran = run(command, "").await;
        assert!(ran.code == 2 && ran.stderr.contains(message), "{ran:?}");
    }
}
