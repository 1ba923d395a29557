//! Arguments of a given size and kind.

use serde_json::json;

const FIELDS: &str = r#","name":"blue widget","amount":19.95,"tags":["sale","fragile"],"note":"#;
const WORDS: [&str; 12] = [
    "the",
    "parcel",
    "left",
    "\"Depot 7\"",
    "on",
    "Tuesday,",
    "and",
    "Zürich",
    "confirmed",
    "订单",
    "it.\n",
    "delivery",
];

/// The text that follows the arguments' id.
#[derive(Clone)]
pub struct Payload(String);

impl Payload {
    /// Filled with one letter.
    pub fn plain(bytes: usize) -> Self {
        Self(format!("{FIELDS}\"{}\"}}", "x".repeat(room(bytes))))
    }

    /// Filled with one string that has quotes, line breaks and several scripts.
    pub fn text(bytes: usize) -> Self {
        let (mut random, mut note) = (fastrand::Rng::with_seed(1), String::new());
        while note.len() < room(bytes) * 19 / 20 {
            note.extend([WORDS[random.usize(..WORDS.len())], " "]);
        }
        Self(format!("{FIELDS}{}}}", json!(note)))
    }

    /// Filled with small objects, each of which the schema checks.
    pub fn records(bytes: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let row = |_| {
            let (sku, price) = (format!("SKU-{}", random.u32(10_000..100_000)), f64::from(random.u16(..)) / 100.0);
            json!({"sku": sku, "count": random.u8(..), "price": price, "state": "shipped"})
        };
        Self(format!("{FIELDS}\"\",\"rows\":{}}}", json!((0..room(bytes) / 65).map(row).collect::<Vec<_>>())))
    }

    pub fn with_id(&self, id: u64) -> String {
        [r#"{"id":"#, &id.to_string(), &self.0].concat()
    }
}

fn room(bytes: usize) -> usize {
    bytes.saturating_sub(r#"{"id":1000000"}"#.len() + FIELDS.len() + 1)
}
