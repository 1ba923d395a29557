//! Seeded property tests of what parses users' text. `tests/fuzz` runs them on many more inputs.

mod arguments;
mod checks;
mod files;
mod headers;
mod plans;
mod units;

use fastrand::Rng;
use serde_json::{Value, json};

const PIECES: [&str; 32] = [
    "\n", "\r\n", "\t", " ", ": ", "- ", "#", "\"", "'", "\\", "{", "}", "[", "]", ",", "&a ", "*a", "---\n", "|",
    "!!", "\u{feff}", "\0", "é", "查询", "😀", "1e999", "-0", "null", "{{", "/", "~", "$from",
];

/// One generator for each case, so that a failure does not depend on the cases before it.
fn cases(usual: u64) -> impl Iterator<Item = Rng> {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let first = setting("SKILLWAY_FUZZ_SEED", 0) << 32;
    (first..first + usual * setting("SKILLWAY_FUZZ_TIMES", 1)).map(Rng::with_seed)
}

/// The text with a few parts dropped, repeated or replaced.
fn mutated(random: &mut Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=characters.len());
        let end = (start + random.usize(..12)).min(characters.len());
        let (range, new) = match random.u8(..4) {
            0 => (start..end, Vec::new()),
            1 => (start..start, characters[start..end].repeat(random.usize(1..4))),
            choice => (start..if choice == 2 { start } else { end }, random.choice(PIECES).unwrap().chars().collect()),
        };
        characters.splice(range, new);
    }
    characters.into_iter().collect()
}

fn text(random: &mut Rng) -> String {
    (0..random.usize(..4)).map(|_| random.choice(PIECES).unwrap()).collect()
}

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => random.choice([json!(null), json!(true), json!(false), json!(0.5)]).unwrap(),
        1 => json!(random.i64(..) >> random.u8(..64)),
        2 | 3 => json!(text(random)),
        4 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
    }
}
