//! The log, on standard error.

use std::{
    fmt,
    io::{self, IsTerminal},
};

use skillway_router::report::inert;
use tracing::field::Field;
use tracing_subscriber::{
    field::MakeExt,
    filter::{LevelFilter, Targets},
    fmt::format::{Writer, debug_fn},
    prelude::*,
};

/// Reads `--log`. The library alone would take a mistyped level for a module's name, and log nothing.
pub fn filter(text: &str) -> Result<Targets, String> {
    let parts: Vec<&str> = text.split(',').map(str::trim).collect();
    let mut levels = parts.iter().map(|part| part.rsplit('=').next().unwrap_or(part));
    match levels.find(|level| level.parse::<LevelFilter>().is_err()) {
        Some(word) => Err(format!("{word:?} is not a level; use off, error, warn, info, debug or trace")),
        None => parts.join(",").parse().map_err(|error| format!("{error}")),
    }
}

pub fn start(filter: Targets) {
    // Reporting that standard error is closed would panic.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let log = tracing_subscriber::registry().with(filter);
    if io::stderr().is_terminal() {
        log.with(lines.fmt_fields(debug_fn(write_for_a_person).delimited(" "))).init();
    } else {
        log.with(lines.with_ansi(false)).init();
    }
}

/// Gives a traceback its lines back, indented so that none can pass for a record.
fn write_for_a_person(out: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let shown = format!("{value:?}");
    let text = match serde_json::from_str::<String>(&shown) {
        _ if field.name() == "message" => shown,
        Ok(lines) if lines.contains('\n') => format!("{field}:\n{}", lines.trim_end()),
        _ => format!("{field}={shown}"),
    };
    out.write_str(&inert(&text).replace('\n', "\n    "))
}
