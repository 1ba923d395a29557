//! A log record for each run that is serious enough.

use opentelemetry::{
    TraceFlags, Value,
    logs::{AnyValue, LogRecord, Logger, LoggerProvider, Severity},
};
use opentelemetry_otlp::LogExporter;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    logs::{SdkLogger, SdkLoggerProvider},
};
use skillway_contract::LogLevel;

use super::{SCOPE, attributes};
use crate::runs::Record;

#[derive(Clone)]
pub(super) struct Logs {
    provider: SdkLoggerProvider,
    logger: SdkLogger,
    level: LogLevel,
}

impl Logs {
    pub(super) fn new(exporter: LogExporter, resource: &Resource, level: LogLevel) -> Self {
        let provider =
            SdkLoggerProvider::builder().with_resource(resource.clone()).with_batch_exporter(exporter).build();
        Self { logger: provider.logger(SCOPE), provider, level }
    }

    pub(super) fn add_run(&self, record: &Record) {
        if !record.is_logged(self.level) {
            return;
        }
        let severity = match record.level() {
            LogLevel::Info => Severity::Info,
            LogLevel::Warn => Severity::Warn,
            LogLevel::Error | LogLevel::Off => Severity::Error,
        };
        let (mut log, span) = (self.logger.create_log_record(), record.span.own);
        let body = format!("{}: {} {}", attributes::known_skill(record), record.status.label(), record.reason);
        log.set_event_name("skillway.run");
        log.set_timestamp(Record::wall_time(record.started) + record.duration);
        log.set_severity_number(severity);
        log.set_severity_text(severity.name());
        log.set_body(body.trim_end().to_owned().into());
        let flags = TraceFlags::default().with_sampled(span.sampled);
        log.set_trace_context(span.trace_id.into(), span.span_id.into(), Some(flags));
        log.add_attribute("skillway.duration", record.duration.as_secs_f64());
        log.add_attributes(attributes::of_run(record).into_iter().map(|pair| (pair.key, for_log(pair.value))));
        self.logger.emit(log);
    }

    /// Blocks until what is queued has been sent.
    pub(super) fn stop(&self) -> OTelSdkResult {
        self.provider.shutdown()
    }
}

fn for_log(value: Value) -> AnyValue {
    match value {
        Value::Bool(flag) => flag.into(),
        Value::I64(number) => number.into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
