//! The `skillway.v1` gRPC API: its generated types, and the one error type that every hop uses.

mod error;
mod health;
mod reason;
mod status;

pub use error::MeshError;
pub use reason::Reason;

/// The generated messages, clients and servers.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/skillway.v1.rs"));
}

/// The encoded `FileDescriptorSet` of the API, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The same of the standard error details, so that a client with no files can print them.
pub const ERROR_DESCRIPTORS: &[u8] = tonic_types::pb::FILE_DESCRIPTOR_SET;

/// The most that any hop can be set to accept as arguments or as a result.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// The largest result that is stored under an idempotency key.
pub const MAX_STORED_ANSWER_BYTES: usize = 64 << 10;

/// The largest arguments that are stored for an approver to read.
pub const MAX_APPROVAL_ARGUMENTS_BYTES: usize = 256 << 10;

/// Room in a message for everything beside its arguments or result.
pub const ENVELOPE_BYTES: usize = 256 << 10;

macro_rules! labelled {
    ($($kind:ident $prefix:literal),*) => {$(
        impl v1::$kind {
            /// The name that people read, such as `never_ran`.
            pub fn label(self) -> String {
                self.as_str_name().trim_start_matches($prefix).to_lowercase()
            }
        }
    )*};
}

labelled!(
    RunStatus "RUN_STATUS_",
    Blame "BLAME_",
    Handler "HANDLER_",
    ApprovalState "APPROVAL_STATE_",
    PlanStatus "PLAN_STATUS_",
    StepState "STEP_STATE_"
);

impl v1::Deprecation {
    /// The value of `x-skill-deprecated`: when the skill retires, in seconds since the Unix epoch, and its successor,
    /// percent-encoded.
    pub fn header(&self) -> String {
        let encoded = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"_-.".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        let successor = if self.successor.is_empty() {
            String::new()
        } else {
            format!("; successor={}", self.successor.bytes().map(encoded).collect::<String>())
        };
        format!("retires={}{successor}", self.retires_at_ms / 1000)
    }
}
