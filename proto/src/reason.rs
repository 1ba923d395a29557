//! The stable reasons, and what each implies unless an error says otherwise.

use tonic::Code;

use crate::v1::{Blame, Handler, RunStatus};

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident $name:literal $code:ident $status:ident $blame:ident $handler:ident,)*) => {
        /// Why a request was refused or a call failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $variant,)*
        }

        impl Reason {
            /// Every reason that this release knows.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name on the wire, such as `INVALID_ARGUMENTS`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) fn implies(self) -> (Code, RunStatus, Blame, Handler) {
                match self {
                    $(Self::$variant => (Code::$code, RunStatus::$status, Blame::$blame, Handler::$handler),)*
                }
            }
        }
    };
}

reasons! {
    /// The arguments are not JSON, or break the input schema.
    InvalidArguments "INVALID_ARGUMENTS" InvalidArgument Rejected Caller NeverRan,
    /// Some other part of the request is malformed.
    InvalidRequest "INVALID_REQUEST" InvalidArgument Rejected Caller NeverRan,
    /// Something is past a size limit.
    TooLarge "TOO_LARGE" ResourceExhausted Rejected Caller NeverRan,
    /// The token is missing, unknown or expired.
    Unauthenticated "UNAUTHENTICATED" Unauthenticated Rejected Caller NeverRan,
    /// The principal lacks the role or scope for the request.
    PermissionDenied "PERMISSION_DENIED" PermissionDenied Rejected Caller NeverRan,
    /// There is no such skill, or the caller may not call it.
    UnknownSkill "UNKNOWN_SKILL" NotFound Rejected Caller NeverRan,
    /// There is no such file, approval or record.
    NotFound "NOT_FOUND" NotFound Rejected Caller NeverRan,
    /// The skill, or the version that was asked for, has been retired.
    Retired "RETIRED" FailedPrecondition Rejected Caller NeverRan,
    /// An operator, a rollback or a variant has switched the skill off.
    Disabled "DISABLED" FailedPrecondition Rejected Mesh NeverRan,
    /// The conversation has spent its tokens, and the skill costs more.
    BudgetExceeded "BUDGET_EXCEEDED" ResourceExhausted Rejected Caller NeverRan,
    /// A skill that this one depends on is not there.
    DependencyUnavailable "DEPENDENCY_UNAVAILABLE" FailedPrecondition Rejected Mesh NeverRan,
    /// A skill that this one depends on gave no result.
    DependencyFailed "DEPENDENCY_FAILED" FailedPrecondition Rejected Skill NeverRan,
    /// A plan is malformed, or cannot work. Nothing of it has run.
    InvalidPlan "INVALID_PLAN" InvalidArgument Rejected Caller NeverRan,
    /// A precondition of the contract does not hold.
    PreconditionFailed "PRECONDITION_FAILED" FailedPrecondition Rejected Caller NeverRan,
    /// The call needs an approval.
    NeedsApproval "NEEDS_APPROVAL" FailedPrecondition Rejected Caller NeverRan,
    /// An approver said no.
    ApprovalDenied "APPROVAL_DENIED" PermissionDenied Rejected Caller NeverRan,
    /// The approval is for another call, or is spent or expired.
    ApprovalInvalid "APPROVAL_INVALID" FailedPrecondition Rejected Caller NeverRan,
    /// The idempotency key was used with other arguments.
    KeyConflict "KEY_CONFLICT" AlreadyExists Rejected Caller NeverRan,
    /// The call with this key succeeded, but its answer was too large to store.
    ResultNotKept "RESULT_NOT_KEPT" DataLoss Failed Mesh Ran,
    /// The store's budget for this kind of record is used up.
    StoreFull "STORE_FULL" ResourceExhausted Rejected Mesh NeverRan,
    /// A rate limit is used up.
    RateLimited "RATE_LIMITED" ResourceExhausted Rejected Caller NeverRan,
    /// A router, or every worker of the skill, is full.
    Overloaded "OVERLOADED" ResourceExhausted Rejected Mesh NeverRan,
    /// No worker of the skill can be reached.
    NoWorker "NO_WORKER" Unavailable Rejected Mesh NeverRan,
    /// A router, a registry or the store cannot be reached.
    Unavailable "UNAVAILABLE" Unavailable Rejected Mesh NeverRan,
    /// The caller's deadline or the skill's timeout passed.
    Timeout "TIMEOUT" DeadlineExceeded Timeout Skill MayHaveRun,
    /// The call was sent and its answer was lost.
    OutcomeUnknown "OUTCOME_UNKNOWN" Unknown Failed Mesh MayHaveRun,
    /// The skill's own error, such as "order not found".
    SkillError "SKILL_ERROR" Unknown Failed Skill Ran,
    /// The skill reported a passing fault.
    SkillUnavailable "SKILL_UNAVAILABLE" Aborted Failed Skill Ran,
    /// The handler panicked or threw.
    SkillCrashed "SKILL_CRASHED" Internal Failed Skill Ran,
    /// The result is not JSON, or breaks the output schema.
    SchemaViolation "SCHEMA_VIOLATION" Internal SchemaViolation Skill Ran,
    /// A check on the result failed.
    AssertionFailed "ASSERTION_FAILED" Internal Failed Skill Ran,
    /// The handler made a move that its state machine lacks, or ended outside a final state.
    StateViolation "STATE_VIOLATION" Internal Failed Skill Ran,
    /// A contract is malformed, or asks for something that the mesh does not enforce.
    InvalidContract "INVALID_CONTRACT" InvalidArgument Rejected Caller NeverRan,
    /// The name and version are registered with another fingerprint.
    ContractConflict "CONTRACT_CONFLICT" AlreadyExists Rejected Caller NeverRan,
    /// The registry does not have the form: send the contract's text.
    UnknownForm "UNKNOWN_FORM" NotFound Rejected Caller NeverRan,
    /// The worker's lease has lapsed: register again.
    NotRegistered "NOT_REGISTERED" NotFound Rejected Caller NeverRan,
    /// Another registry leads.
    NotLeader "NOT_LEADER" Unavailable Rejected Mesh NeverRan,
    /// A fault in the mesh itself.
    Internal "INTERNAL" Internal Failed Mesh MayHaveRun,
}
