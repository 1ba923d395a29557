//! Figures, and Markdown tables of them.

use std::time::Duration;

/// Labelled figures, the first of which is the heading.
pub type Column = Vec<(&'static str, String)>;

/// Prints columns that have the same labels.
pub fn print_table(columns: &[Column]) {
    for (row, (label, _)) in columns[0].iter().enumerate() {
        let cells: Vec<&str> = columns.iter().map(|column| column[row].1.as_str()).collect();
        println!("| {label} | {} |", cells.join(" | "));
        if row == 0 {
            println!("|---{}|", "|---".repeat(columns.len()));
        }
    }
    println!();
}

/// The value at this fraction of the sorted values; NaN if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len().saturating_sub(1) as f64 * fraction).round() as usize).copied().unwrap_or(f64::NAN)
}

/// The times at these fractions, in milliseconds.
pub fn milliseconds(times: &[Duration], fractions: &[f64]) -> String {
    let at = |fraction: &f64| figure(quantile(times.iter().map(|time| time.as_secs_f64() * 1e3), *fraction));
    fractions.iter().map(at).collect::<Vec<_>>().join(" / ")
}

/// A number with about as many digits as a measurement has.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].into_iter().filter(|bound| value < *bound).count();
    format!("{value:.decimals$}")
}
