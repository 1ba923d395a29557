"""What handlers raise, and what callers catch."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import grpc
from google.rpc import error_details_pb2, status_pb2

from skillway.v1 import call_pb2

_TEXT_FACTS = ("run_id", "approval_id", "fallback_message", "last_state", "last_event")


class SetupError(ValueError):
    """A setting or a skill's definition cannot work."""


class SkillError(Exception):
    """A handler's considered answer, such as "order not found". The caller reads it, and it is never retried.

    Any other exception is logged, and the caller gets only the run id.
    """

    def __init__(self, message: str, *, code: str = "", fallback_message: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.fallback_message = fallback_message


class RetryableError(SkillError):
    """A passing fault in a handler. The router tries again if the skill is idempotent."""


class Violation(NamedTuple):
    """A place, as a JSON Pointer, where a value broke its schema."""

    path: str
    expected: str


@dataclass(eq=False)
class MeshError(Exception):
    """Why a call gave no result. `skillway.errors` has a subclass for each reason."""

    reason = ""
    _by_reason: ClassVar[dict[str, type["MeshError"]]] = {}

    message: str
    status: str = "rejected"
    blame: str = "mesh"
    handler: str = "never_ran"
    """`never_ran`, `ran` or `may_have_run`."""
    run_id: str = ""
    retry_after: float = 0
    """Seconds to wait before trying again; 0 when the mesh did not say."""
    violations: list[Violation] = field(default_factory=list)
    approval_id: str = ""
    skill_code: str = ""
    fallback_message: str = ""
    last_state: str = ""
    last_event: str = ""
    leader: str = ""

    def __init_subclass__(cls) -> None:
        cls._by_reason.setdefault(cls.reason, cls)

    def __post_init__(self) -> None:
        self.args = (self.message,)

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"

    @property
    def never_ran(self) -> bool:
        """Whether it is certain that the handler never began, so that the call is safe to make again."""
        return self.handler == "never_ran"


def _of_reason(reason: str, message: str) -> MeshError:
    error = MeshError._by_reason.get(reason, MeshError)(message)
    error.reason = reason
    return error


def outcome_unknown(cause: str) -> MeshError:
    error = _of_reason("OUTCOME_UNKNOWN", f"the router was lost during the call: {cause}")
    error.status, error.handler = "failed", "may_have_run"
    return error


def _label(names: dict[str, int], number: int, prefix: str) -> str:
    return next((name for name, value in names.items() if value == number), "").removeprefix(prefix).lower()


def from_frame(wire: call_pb2.Error) -> MeshError:
    error = _of_reason(wire.reason, wire.message)
    error.status = _label(dict(call_pb2.RunStatus.items()), wire.status, "RUN_STATUS_")
    error.blame = _label(dict(call_pb2.Blame.items()), wire.blame, "BLAME_")
    error.handler = _label(dict(call_pb2.Handler.items()), wire.handler, "HANDLER_")
    error.retry_after = wire.retry_after_ms / 1000
    error.violations = [Violation(each.path, each.expected) for each in wire.violations]
    for name in (*_TEXT_FACTS, "skill_code"):
        setattr(error, name, getattr(wire, name))
    return error


def from_status(failed: grpc.aio.AioRpcError) -> MeshError:
    """A status without the mesh's ErrorInfo comes from the transport, and proves nothing about the handler."""
    info, retry, bad = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo(), error_details_pb2.BadRequest()
    encoded = (failed.trailing_metadata() or grpc.aio.Metadata()).get("grpc-status-details-bin")
    for detail in status_pb2.Status.FromString(encoded).details if isinstance(encoded, bytes) else ():
        any(detail.Unpack(known) for known in (info, retry, bad))
    if info.domain != "skillway":
        error = _of_reason("UNAVAILABLE", failed.details() or failed.code().name)
        error.status, error.handler = "failed", "may_have_run"
        return error
    error = _of_reason(info.reason, failed.details() or "")
    error.retry_after = retry.retry_delay.ToMilliseconds() / 1000
    error.violations = [Violation(each.field, each.description) for each in bad.field_violations]
    for name in ("status", "blame", "handler", "leader", *_TEXT_FACTS):
        setattr(error, name, info.metadata.get(name, ""))
    return error
