//! What a span and a log record say about a run. The `gen_ai.*` names are those of OpenTelemetry's GenAI conventions.

use opentelemetry::KeyValue;

use crate::runs::Record;

pub(super) const OPERATION: &str = "gen_ai.operation.name";
pub(super) const EXECUTE_TOOL: &str = "execute_tool";
pub(super) const ERROR_TYPE: &str = "error.type";
pub(super) const STATUS: &str = "skillway.status";

/// Stands for a name that only a caller has made up. No skill can have it.
pub(super) const UNKNOWN: &str = "(unknown)";

/// The skill's name where there must be few different ones.
pub(super) fn known_skill(record: &Record) -> &str {
    record.form().map_or(UNKNOWN, |form| &form.contract.name)
}

/// It leaves out the record's notes, which can quote a handler, and its hashes, which give away short arguments.
pub(super) fn of_run(record: &Record) -> Vec<KeyValue> {
    let findings = &record.findings;
    let texts = [
        ("gen_ai.tool.name", record.skill()),
        ("gen_ai.conversation.id", &record.conversation),
        (ERROR_TYPE, &record.reason),
        ("skillway.run.id", record.run_id.as_str()),
        ("skillway.version", record.version()),
        ("skillway.group", record.run_id.group()),
        ("skillway.caller", &record.principal.name),
    ];
    let counts = [("skillway.attempts", findings.attempts.into()), ("skillway.tokens", findings.tokens)];
    let flags = [
        ("skillway.cached", record.cached),
        ("skillway.fallback", record.fallback),
        ("skillway.assertion_warning", findings.failed_warning),
        ("skillway.undeclared_side_effect", findings.undeclared_effects),
    ];
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty());
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    [KeyValue::new(OPERATION, EXECUTE_TOOL), KeyValue::new(STATUS, record.status.label())]
        .into_iter()
        .chain(texts.map(|(key, text)| KeyValue::new(key, text.to_owned())))
        .chain(counts.map(|(key, count)| KeyValue::new(key, i64::try_from(count).unwrap_or(i64::MAX))))
        .chain(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| KeyValue::new(key, true)))
        .collect()
}
