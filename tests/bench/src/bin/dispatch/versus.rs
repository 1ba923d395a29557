//! The router against the proxies: the table, and the ratios to HAProxy.

use serde_json::{Map, json};
use skillway_bench::table::quantile;

use crate::{
    Options,
    caller::Protocol,
    load::{Job, Sample, Shape},
    payload::Payload,
    proxies,
    rig::{Middle, Rig},
};

const SHAPES: [Shape; 3] = [Shape(4, 16), Shape(64, 1), Shape(1, 1)];

pub async fn compare(rig: &Rig, options: &Options) -> anyhow::Result<()> {
    let (proxies, payload) = (proxies::start(rig).await?, Payload::plain(options.payload));
    let idle_router_bytes = rig.router.process.memory_bytes();
    let mut rows: Vec<(&Middle, Protocol, Row)> = vec![
        (&rig.router, Protocol::Sdk, Row::new("Skillway, SDK client (stream)")),
        (&rig.router, Protocol::Invoke, Row::new("Skillway, plain unary client")),
    ];
    rows.extend(proxies.iter().map(|proxy| (proxy, Protocol::Execute, Row::new(&proxy.name))));
    // The contenders take turns within each round, so that a drift of the machine hits them alike.
    for _ in 0..options.rounds {
        for (index, shape) in SHAPES.into_iter().enumerate() {
            for (middle, protocol, row) in &mut rows {
                let job = Job { middle, protocol: *protocol, skill: "echo", shape, payload: &payload };
                row.samples[index].push(job.measure(rig, options.window()).await?);
                row.memory_bytes = middle.process.memory_bytes();
            }
        }
    }
    print(&rows.into_iter().map(|(.., row)| row).collect::<Vec<_>>(), idle_router_bytes, options.json);
    Ok(())
}

struct Row {
    name: String,
    /// For each shape, one sample a round.
    samples: [Vec<Sample>; 3],
    memory_bytes: u64,
}

impl Row {
    fn new(name: &str) -> Self {
        Self { name: name.to_owned(), samples: Default::default(), memory_bytes: 0 }
    }

    fn median(&self, shape: usize, figure: impl Fn(&Sample) -> f64) -> f64 {
        quantile(self.samples[shape].iter().map(figure), 0.5)
    }

    /// The median of each round's ratio. A ratio of medians would compare different moments of a machine that drifts.
    fn against(&self, other: &Self, shape: usize, figure: impl Fn(&Sample) -> f64) -> f64 {
        let rounds = self.samples[shape].iter().zip(&other.samples[shape]);
        quantile(rounds.map(|(own, other)| figure(own) / figure(other)), 0.5)
    }

    fn rate(&self, shape: usize) -> f64 {
        self.median(shape, |sample| sample.calls_per_second)
    }

    fn cpu(&self, shape: usize) -> f64 {
        self.median(shape, |sample| sample.cpu_us_per_call)
    }

    fn latency(&self) -> f64 {
        self.median(2, |sample| sample.median_us)
    }
}

/// `rows` are the stream, the unary client, HAProxy, and any other proxies.
fn print(rows: &[Row], idle_router_bytes: u64, json: bool) {
    println!("| middle process | 4x16 calls/s | CPU µs/call | 64x1 calls/s | CPU µs/call | 1x1 p50 µs | memory MB |");
    println!("|---|---|---|---|---|---|---|");
    for row in rows {
        let (name, megabytes) = (&row.name, row.memory_bytes as f64 / 1e6);
        println!(
            "| {name} | {:.0} | {:.1} | {:.0} | {:.1} | {:.0} | {megabytes:.0} |",
            row.rate(0),
            row.cpu(0),
            row.rate(1),
            row.cpu(1),
            row.latency()
        );
    }
    println!("\nThe idle router, without the model, took {:.0} MB.", idle_router_bytes as f64 / 1e6);
    println!("The proxies only forward unary calls; much of the stream's lead is its cheaper protocol.");
    let [stream, unary, haproxy, ..] = rows else { return };
    let rate = |ours: &Row, shape| ours.against(haproxy, shape, |sample| sample.calls_per_second);
    let quickness = |ours: &Row| ours.against(haproxy, 2, |sample| sample.median_us.recip());
    let ratios = [
        ("stream_4x16", rate(stream, 0)),
        ("unary_4x16", rate(unary, 0)),
        ("stream_64x1", rate(stream, 1)),
        ("unary_64x1", rate(unary, 1)),
        // The slower of our two clients.
        ("p50_1x1", quickness(stream).min(quickness(unary))),
    ];
    if json {
        let rounded = ratios.map(|(name, ratio)| (name.to_owned(), json!((ratio * 1000.0).floor() / 1000.0)));
        println!("{}", json!(Map::from_iter(rounded)));
    } else {
        println!("Our advantage over HAProxy: {}", ratios.map(|(name, ratio)| format!("{name} {ratio:.2}")).join(", "));
    }
}
