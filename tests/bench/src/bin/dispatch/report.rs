//! The table, and the ratios to HAProxy.

use serde_json::{Map, json};

#[derive(Clone, Copy)]
pub struct Sample {
    pub calls_per_second: f64,
    pub cpu_us_per_call: f64,
    pub median_us: f64,
}

pub struct Row {
    name: String,
    /// For each shape, one sample a round.
    pub samples: [Vec<Sample>; 3],
    pub memory_bytes: u64,
}

impl Row {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), samples: Default::default(), memory_bytes: 0 }
    }

    fn median(&self, shape: usize, figure: impl Fn(&Sample) -> f64) -> f64 {
        let mut values: Vec<f64> = self.samples[shape].iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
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
pub fn print(rows: &[Row], idle_router_bytes: u64, json: bool) {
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
    let ratios = [
        ("stream_4x16", stream.rate(0) / haproxy.rate(0)),
        ("unary_4x16", unary.rate(0) / haproxy.rate(0)),
        ("stream_64x1", stream.rate(1) / haproxy.rate(1)),
        ("unary_64x1", unary.rate(1) / haproxy.rate(1)),
        // The slower of our two clients.
        ("p50_1x1", haproxy.latency() / stream.latency().max(unary.latency())),
    ];
    if json {
        let rounded = ratios.map(|(name, ratio)| (name.to_owned(), json!((ratio * 1000.0).floor() / 1000.0)));
        println!("{}", json!(Map::from_iter(rounded)));
    } else {
        println!("Our advantage over HAProxy: {}", ratios.map(|(name, ratio)| format!("{name} {ratio:.2}")).join(", "));
    }
}
