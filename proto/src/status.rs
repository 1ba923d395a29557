//! [`MeshError`] as a gRPC status with the standard error details, and back.

use std::{collections::HashMap, time::Duration};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    MeshError, Reason,
    v1::{self, Blame, Handler, RunStatus},
};

const DOMAIN: &str = "skillway";

/// Statuses travel in headers, of which gRPC stacks accept 8 KiB by default. The message is sent twice, once
/// percent-encoded, so text is cut well below that.
const MESSAGE_BYTES: usize = 900;
const FIELD_BYTES: usize = 160;
const VIOLATIONS: usize = 5;

fn cut(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    if end < text.len() { format!("{}…", &text[..end]) } else { text.to_owned() }
}

impl From<MeshError> for Status {
    fn from(error: MeshError) -> Self {
        let metadata: HashMap<String, String> = [
            ("status", error.status().label()),
            ("blame", error.blame().label()),
            ("handler", error.handler().label()),
            ("run_id", error.run_id.clone()),
            ("approval_id", error.approval_id.clone()),
            ("fallback_message", cut(&error.fallback_message, MESSAGE_BYTES / 2)),
            ("leader", error.leader.clone()),
            ("last_state", cut(&error.last_state, 64)),
            ("last_event", cut(&error.last_event, 64)),
            ("skill_code", cut(&error.skill_code, 64)),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value))
        .collect();
        let mut details = ErrorDetails::with_error_info(&error.reason, DOMAIN, metadata);
        if error.retry_after_ms > 0 {
            details.set_retry_info(Some(Duration::from_millis(error.retry_after_ms)));
        }
        for violation in error.violations.iter().take(VIOLATIONS) {
            details.add_bad_request_violation(cut(&violation.path, FIELD_BYTES), cut(&violation.expected, FIELD_BYTES));
        }
        Status::with_error_details(Code::from(error.code), cut(&error.message, MESSAGE_BYTES), details)
    }
}

impl From<Status> for MeshError {
    /// A status without our `ErrorInfo` comes from the transport, and proves nothing about the handler.
    fn from(status: Status) -> Self {
        let details = status.get_error_details();
        let Some(info) = details.error_info().filter(|info| info.domain == DOMAIN) else {
            let message = match (status.code(), status.message()) {
                (Code::Unimplemented, "") => {
                    "the server there does not offer this service; is it the right port?".into()
                }
                (code, "") => code.description().to_owned(),
                (code, cause) => format!("{}: {cause}", code.description()),
            };
            return Self::new(Reason::Unavailable, message).with_handler(Handler::MayHaveRun);
        };
        let field = |key: &str| info.metadata.get(key).cloned().unwrap_or_default();
        let constant = |key: &str, prefix: &str| format!("{prefix}_{}", field(key).to_uppercase());
        let violations = details.bad_request().into_iter().flat_map(|request| &request.field_violations);
        Self::from(v1::Error {
            reason: info.reason.clone(),
            message: status.message().to_owned(),
            code: status.code() as i32,
            status: RunStatus::from_str_name(&constant("status", "RUN_STATUS")).unwrap_or_default().into(),
            blame: Blame::from_str_name(&constant("blame", "BLAME")).unwrap_or_default().into(),
            handler: Handler::from_str_name(&constant("handler", "HANDLER")).unwrap_or_default().into(),
            run_id: field("run_id"),
            retry_after_ms: details.retry_info().and_then(|retry| retry.retry_delay).unwrap_or_default().as_millis()
                as u64,
            violations: violations
                .map(|violation| v1::Violation {
                    path: violation.field.clone(),
                    expected: violation.description.clone(),
                })
                .collect(),
            approval_id: field("approval_id"),
            fallback_message: field("fallback_message"),
            leader: field("leader"),
            last_state: field("last_state"),
            last_event: field("last_event"),
            skill_code: field("skill_code"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_the_trip_through_a_status() {
        let mut error = MeshError::new(Reason::RateLimited, "慢一点").with_retry_after(Duration::from_millis(1500));
        error.run_id = "run".into();
        error.approval_id = "approval".into();
        error.violations.push(v1::Violation { path: "/a".into(), expected: "a string".into() });
        assert_eq!(MeshError::from(Status::from(error.clone())), error);
    }

    #[test]
    fn a_bare_status_never_proves_that_the_handler_did_not_run() {
        assert!(!MeshError::from(Status::unavailable("connection reset")).never_ran());
    }

    #[test]
    fn a_long_error_fits_in_the_headers_of_other_stacks() {
        let mut error = MeshError::new(Reason::InvalidArguments, "字".repeat(10_000));
        error.fallback_message = "字".repeat(10_000);
        error.violations = vec![v1::Violation { path: "字".repeat(999), expected: "字".repeat(999) }; 50];
        let headers = Status::from(error).into_http::<()>().into_parts().0.headers;
        assert!(headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 32).sum::<usize>() < 8192);
    }
}
