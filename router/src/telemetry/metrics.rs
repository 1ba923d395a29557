//! The metrics of runs and plans. A plain success touches one histogram series, which its form holds ready.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use opentelemetry::{
    KeyValue,
    metrics::{BoundHistogram, Counter, Gauge, Histogram, Meter},
};
use opentelemetry_sdk::metrics::{Instrument, Stream};
use parking_lot::Mutex;
use skillway_contract::MetricKind;
use skillway_proto::v1::{PlanStatus, RunStatus};

use super::{attributes::UNKNOWN, gauges};
use crate::{catalogue::Form, runs::Record};

pub(super) const SKILL: &str = "skill";
pub(super) const VERSION: &str = "version";

/// How many versions of skills get series of their own. The SDK's own cap would drop the status with the name.
const MAX_NAMED: usize = 1000;

/// The name under which further skills are counted together. No skill can have it.
const OTHER: &str = "(other)";

/// For each instrument: room for every named version in every status.
const MAX_SERIES: usize = 8 * MAX_NAMED;

const SECONDS: [f64; 14] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

/// A handler's values have no known unit, so these span many sizes.
const SIZES: [f64; 13] = [0.0, 0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e3, 1e4, 1e6];

pub(super) fn view(instrument: &Instrument) -> Option<Stream> {
    let limit = if gauges::FOR_AUTOSCALING.contains(&instrument.name()) { gauges::MAX_SKILLS } else { MAX_SERIES };
    Stream::builder().with_cardinality_limit(limit).build().ok()
}

/// One form's labels, and the series that most of its runs go to.
pub(crate) struct Series {
    labels: [KeyValue; 2],
    /// For results from a handler, and from the cache.
    successes: [OnceLock<BoundHistogram<f64>>; 2],
}

impl Series {
    fn new(skill: &str, version: &str) -> Self {
        let labels = [(SKILL, skill), (VERSION, version)].map(|(key, text)| KeyValue::new(key, Arc::<str>::from(text)));
        Self { labels, successes: Default::default() }
    }

    fn with(&self, more: impl IntoIterator<Item = KeyValue>) -> Vec<KeyValue> {
        self.labels.iter().cloned().chain(more).collect()
    }

    fn ended(&self, record: &Record) -> Vec<KeyValue> {
        self.with([KeyValue::new("status", record.status.label()), KeyValue::new("cached", record.cached)])
    }
}

pub(super) struct Metrics {
    /// Locked only for a form's first run.
    named: Mutex<HashSet<(String, String)>>,
    unknown: Series,
    durations: Histogram<f64>,
    errors: Counter<u64>,
    events: Counter<u64>,
    tokens: Counter<u64>,
    plans: Histogram<f64>,
    own_counters: Counter<f64>,
    own_gauges: Gauge<f64>,
    own_histograms: Histogram<f64>,
}

impl Metrics {
    pub(super) fn new(meter: &Meter) -> Self {
        let counter = |name, about| meter.u64_counter(name).with_description(about).build();
        let histogram = |name, about, unit, bounds: &[f64]| {
            meter.f64_histogram(name).with_description(about).with_unit(unit).with_boundaries(bounds.to_vec()).build()
        };
        let declared = "Reported by handlers, by the name in the contract";
        Self {
            named: Mutex::default(),
            unknown: Series::new(UNKNOWN, ""),
            durations: histogram("skillway.run.duration", "Runs, from request to reply", "s", &SECONDS),
            errors: counter("skillway.run.errors", "Runs that did not succeed, by reason"),
            events: counter("skillway.run.events", "Retries, fallbacks, failed warnings and undeclared side effects"),
            tokens: counter("skillway.tokens", "LLM tokens, as reported or else as estimated in the contract"),
            plans: histogram("skillway.plan.duration", "Plans, from request to report", "s", &SECONDS),
            // The name is a label, since instruments are never freed and two skills may give one name two types.
            own_counters: meter.f64_counter("skillway.skill.counter").with_description(declared).build(),
            own_gauges: meter.f64_gauge("skillway.skill.gauge").with_description(declared).build(),
            own_histograms: histogram("skillway.skill.histogram", declared, "", &SIZES),
        }
    }

    pub(super) fn count_run(&self, record: &Record) {
        let series = record.form().map_or(&self.unknown, |form| form.series.get_or_init(|| self.series_for(form)));
        let (seconds, findings) = (record.duration.as_secs_f64(), &record.findings);
        if record.status == RunStatus::Success {
            let bind = || self.durations.bind(&series.ended(record));
            series.successes[usize::from(record.cached)].get_or_init(bind).record(seconds);
        } else {
            self.durations.record(seconds, &series.ended(record));
            let why = [KeyValue::new("reason", record.reason.clone()), KeyValue::new("refusal", record.is_refusal())];
            self.errors.add(1, &series.with(why));
        }
        let events = [
            ("retry", findings.attempts.saturating_sub(1).into()),
            ("fallback", record.fallback.into()),
            ("assertion_warning", (findings.failed_warning && !record.cached).into()),
            ("undeclared_side_effect", findings.undeclared_effects.into()),
        ];
        for (event, count) in events.into_iter().filter(|(_, count)| *count > 0) {
            self.events.add(count, &series.with([KeyValue::new("event", event)]));
        }
        if findings.tokens > 0 {
            self.tokens.add(findings.tokens, &series.labels);
        }
        for (name, value) in &findings.metrics {
            self.count_own(record, series, name, *value);
        }
    }

    pub(super) fn count_plan(&self, duration: Duration, status: PlanStatus) {
        self.plans.record(duration.as_secs_f64(), &[KeyValue::new("status", status.label())]);
    }

    fn count_own(&self, record: &Record, series: &Series, name: &str, value: f64) {
        let settings = record.form().and_then(|form| form.contract.observability.as_ref());
        let declared = settings.and_then(|settings| settings.metrics.iter().find(|metric| metric.name == name));
        let labels = series.with([KeyValue::new("metric", name.to_owned())]);
        match declared.map(|metric| metric.kind) {
            // A counter that fell would be read as a restart.
            Some(MetricKind::Counter) => self.own_counters.add(value.max(0.0), &labels),
            Some(MetricKind::Gauge) => self.own_gauges.record(value, &labels),
            Some(MetricKind::Histogram) => self.own_histograms.record(value, &labels),
            None => {}
        }
    }

    fn series_for(&self, form: &Form) -> Box<Series> {
        let (mut named, key) = (self.named.lock(), (form.contract.name.clone(), form.version.clone()));
        if named.len() >= MAX_NAMED && !named.contains(&key) {
            return Box::new(Series::new(OTHER, ""));
        }
        named.insert(key);
        Box::new(Series::new(&form.contract.name, &form.version))
    }
}
