//! Calls of every size through every interface, with each feature, and in each setup.

use std::time::Instant;

use serde::de::IgnoredAny;
use skillway_bench::table::{Column, figure, print_table, quantile};

use crate::{
    Options,
    caller::Protocol,
    load::{Job, Sample, Shape},
    payload::Payload,
    rig::{Rig, Setup},
};

type Row = (&'static str, Protocol, &'static str);

pub const INTERFACES: &[Row] = &[
    ("floor: the worker, called directly", Protocol::Execute, "echo"),
    ("gRPC stream", Protocol::Sdk, "echo"),
    ("gRPC unary", Protocol::Invoke, "echo"),
    ("HTTP", Protocol::Http, "echo"),
    ("MCP", Protocol::Mcp, "echo"),
    ("`skillway call`, a new process", Protocol::Command, "echo"),
];

pub const FEATURES: &[Row] = &[
    ("a plain call", Protocol::Sdk, "echo"),
    ("a cache hit", Protocol::Sdk, "cached"),
    ("with a precondition, assertion, redaction and summary", Protocol::Sdk, "judged"),
    ("with a new key", Protocol::Keyed, "write"),
    ("a plan of three steps in a row", Protocol::Plan, "echo"),
];

async fn medians(job: Job<'_>, rig: &Rig, options: &Options) -> anyhow::Result<Sample> {
    let mut samples = Vec::new();
    for _ in 0..options.rounds {
        samples.push(job.measure(rig, options.window()).await?);
    }
    let median = |of: fn(&Sample) -> f64| quantile(samples.iter().map(of), 0.5);
    Ok(Sample {
        calls_per_second: median(|sample| sample.calls_per_second),
        cpu_us_per_call: median(|sample| sample.cpu_us_per_call),
        median_us: median(|sample| sample.median_us),
    })
}

/// One call at a time: its median time, and the router's CPU for it.
pub async fn by_payload(rows: &[Row], rig: &Rig, options: &Options) -> anyhow::Result<()> {
    let payloads = [
        ("200 B", Payload::text(200)),
        ("20 KiB text", Payload::text(20 << 10)),
        ("20 KiB records", Payload::records(20 << 10)),
        ("2 MiB text", Payload::text(2 << 20)),
        ("2 MiB records", Payload::records(2 << 20)),
    ];
    let mut columns = Vec::new();
    for (heading, payload) in &payloads {
        let mut column: Column = vec![("median µs / router CPU µs", (*heading).to_owned())];
        for &(label, protocol, skill) in rows {
            if !options.wants(label, heading) {
                column.push((label, String::new()));
                continue;
            }
            let middle = if protocol == Protocol::Execute { &rig.worker } else { &rig.router };
            let sample = medians(Job { middle, protocol, skill, shape: Shape(1, 1), payload }, rig, options).await?;
            let cpu = if protocol == Protocol::Execute { "-".to_owned() } else { figure(sample.cpu_us_per_call) };
            column.push((label, format!("{} / {cpu}", figure(sample.median_us))));
        }
        column.push(("floor: serde_json skips over it twice", format!("- / {}", figure(2.0 * skipping_us(payload)?))));
        columns.push(column);
    }
    print_table(&columns);
    println!("The router then took {} MB.\n", rig.router.process.memory_bytes() / 1_000_000);
    Ok(())
}

fn skipping_us(payload: &Payload) -> anyhow::Result<f64> {
    let text = payload.with_id(1);
    let once = |_| {
        let started = Instant::now();
        serde_json::from_str::<IgnoredAny>(std::hint::black_box(&text))?;
        anyhow::Ok(started.elapsed().as_secs_f64() * 1e6)
    };
    Ok(quantile((0..21).map(once).collect::<Result<Vec<_>, _>>()?, 0.5))
}

/// Many calls at once: calls a second, and the router's CPU for each.
pub async fn by_setup(processors: &[String; 2], options: &Options) -> anyhow::Result<()> {
    let plain = Setup::default();
    let setups = [
        ("one core", plain),
        ("with TLS", Setup { tls: true, ..plain }),
        ("with every call traced", Setup { otlp: true, ..plain }),
        ("two cores", Setup { both_cores: true, ..plain }),
        ("two cores, TLS", Setup { both_cores: true, tls: true, ..plain }),
    ];
    let (small, large) = (Payload::text(200), Payload::records(20 << 10));
    let rows = [
        ("stream, 4x16", Protocol::Sdk, "echo", Shape(4, 16), &small),
        ("unary, 4x16", Protocol::Invoke, "echo", Shape(4, 16), &small),
        ("unary, 64x1", Protocol::Invoke, "echo", Shape(64, 1), &small),
        ("HTTP, 64x1", Protocol::Http, "echo", Shape(64, 1), &small),
        ("MCP, 64x1", Protocol::Mcp, "echo", Shape(64, 1), &small),
        ("stream, 4x16, cache hits", Protocol::Sdk, "cached", Shape(4, 16), &small),
        ("stream, 4x16, new keys", Protocol::Keyed, "write", Shape(4, 16), &small),
        ("stream, 4x16, 20 KiB records", Protocol::Sdk, "echo", Shape(4, 16), &large),
    ];
    let mut columns = Vec::new();
    for (heading, setup) in setups {
        let rig = Rig::start(processors, setup).await?;
        let mut column: Column = vec![("calls/s / router CPU µs", heading.to_owned())];
        for (label, protocol, skill, shape, payload) in rows {
            if !options.wants(label, heading) {
                column.push((label, String::new()));
                continue;
            }
            let sample = medians(Job { middle: &rig.router, protocol, skill, shape, payload }, &rig, options).await?;
            column.push((label, format!("{:.0} / {}", sample.calls_per_second, figure(sample.cpu_us_per_call))));
        }
        anyhow::ensure!(!setup.otlp || !options.only.is_empty() || rig.collector.spans() > 0, "no span arrived");
        columns.push(column);
    }
    print_table(&columns);
    Ok(())
}
