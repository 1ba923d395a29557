//! Spans, made from a run's record once it has ended, so that a call which is not traced pays nothing for them.

use std::{sync::Arc, time::Duration};

use opentelemetry::{
    InstrumentationScope, KeyValue,
    trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceState},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{BatchSpanProcessor, SpanData, SpanProcessor},
};
use skillway_proto::v1::{PlanStatus, RunStatus};
use skillway_transport::trace::TraceParent;
use tokio::time::Instant;

use super::{
    SCOPE,
    attributes::{self, ERROR_TYPE, EXECUTE_TOOL, OPERATION, STATUS},
};
use crate::runs::{CANCELLED, Record, Span};

const INVOKE_WORKFLOW: &str = "invoke_workflow";

#[derive(Clone)]
pub(super) struct Spans {
    queue: Arc<BatchSpanProcessor>,
    ratio: f64,
}

impl Spans {
    pub(super) fn new(exporter: SpanExporter, resource: &Resource, ratio: f64) -> Self {
        let mut queue = BatchSpanProcessor::builder(exporter).build();
        queue.set_resource(resource);
        Self { queue: Arc::new(queue), ratio }
    }

    pub(super) fn samples(&self, parent: Option<TraceParent>) -> bool {
        parent.map_or_else(|| fastrand::f64() < self.ratio, |parent| parent.sampled)
    }

    pub(super) fn add_run(&self, record: &Record) {
        if !record.span.own.sampled {
            return;
        }
        let skill = attributes::known_skill(record);
        self.queue.on_end(SpanData {
            attributes: attributes::of_run(record),
            status: if record.status == RunStatus::Success {
                Status::Unset
            } else {
                Status::error(record.reason.clone())
            },
            ..blank(format!("{EXECUTE_TOOL} {skill}"), record.span, record.started, record.duration)
        });
        let (started, duration, attribute) = match &record.findings.worker {
            Some((id, started, duration)) => (*started, *duration, KeyValue::new("skillway.worker.id", id.clone())),
            // An attempt that is cut short leaves no findings, but its handler's span still needs a parent.
            None if record.status == RunStatus::Timeout || record.reason == CANCELLED => {
                (record.started, record.duration, KeyValue::new("skillway.cut_short", true))
            }
            None => return,
        };
        let attempt = Span { own: record.span.of_attempt(), parent: Some(record.span.own) };
        self.queue.on_end(SpanData {
            span_kind: SpanKind::Client,
            parent_span_is_remote: false,
            attributes: vec![attribute],
            ..blank(format!("dispatch {skill}"), attempt, started, duration)
        });
    }

    pub(super) fn add_plan(&self, span: Span, started: Instant, status: PlanStatus) {
        if !span.own.sampled {
            return;
        }
        let mut data = blank(INVOKE_WORKFLOW.to_owned(), span, started, started.elapsed());
        data.attributes = vec![KeyValue::new(OPERATION, INVOKE_WORKFLOW), KeyValue::new(STATUS, status.label())];
        if status == PlanStatus::Failed {
            data.attributes.push(KeyValue::new(ERROR_TYPE, status.label()));
            data.status = Status::error("a step failed");
        }
        self.queue.on_end(data);
    }

    /// Blocks until what is queued has been sent.
    pub(super) fn stop(&self) -> OTelSdkResult {
        self.queue.shutdown()
    }
}

fn blank(name: String, Span { own, parent }: Span, started: Instant, duration: Duration) -> SpanData {
    let (trace_id, start_time) = (own.trace_id.into(), Record::wall_time(started));
    SpanData {
        span_context: SpanContext::new(trace_id, own.span_id.into(), TraceFlags::SAMPLED, false, TraceState::NONE),
        parent_span_id: parent.map_or(SpanId::INVALID, |parent| parent.span_id.into()),
        parent_span_is_remote: parent.is_some(),
        span_kind: SpanKind::Internal,
        name: name.into(),
        start_time,
        end_time: start_time + duration,
        attributes: Vec::new(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: Status::Unset,
        instrumentation_scope: InstrumentationScope::builder(SCOPE).build(),
    }
}
