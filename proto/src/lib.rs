//! The `skillway.v1` gRPC API: its generated types, and the one error type that every hop uses.

mod error;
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

/// The most that any hop can be set to accept as arguments or as a result.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// The largest result that is stored under an idempotency key.
pub const MAX_STORED_ANSWER_BYTES: usize = 64 << 10;

/// The largest arguments that are stored for an approver to read.
pub const MAX_APPROVAL_ARGUMENTS_BYTES: usize = 256 << 10;

/// Room in a message for everything beside its arguments or result.
pub const ENVELOPE_BYTES: usize = 256 << 10;

impl v1::RunStatus {
    /// The name that people read, such as `schema_violation`.
    pub fn label(self) -> String {
        self.as_str_name().trim_start_matches("RUN_STATUS_").to_lowercase()
    }
}

impl v1::Blame {
    /// The name that people read, such as `caller`.
    pub fn label(self) -> String {
        self.as_str_name().trim_start_matches("BLAME_").to_lowercase()
    }
}

impl v1::Handler {
    /// The name that people read, such as `never_ran`.
    pub fn label(self) -> String {
        self.as_str_name().trim_start_matches("HANDLER_").to_lowercase()
    }
}

impl v1::ApprovalState {
    /// The name that people read, such as `pending`.
    pub fn label(self) -> String {
        self.as_str_name().trim_start_matches("APPROVAL_STATE_").to_lowercase()
    }
}
