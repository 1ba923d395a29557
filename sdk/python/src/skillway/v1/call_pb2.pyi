from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RunStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RUN_STATUS_UNSPECIFIED: _ClassVar[RunStatus]
    RUN_STATUS_SUCCESS: _ClassVar[RunStatus]
    RUN_STATUS_FAILED: _ClassVar[RunStatus]
    RUN_STATUS_TIMEOUT: _ClassVar[RunStatus]
    RUN_STATUS_REJECTED: _ClassVar[RunStatus]
    RUN_STATUS_SCHEMA_VIOLATION: _ClassVar[RunStatus]

class Blame(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BLAME_UNSPECIFIED: _ClassVar[Blame]
    BLAME_CALLER: _ClassVar[Blame]
    BLAME_SKILL: _ClassVar[Blame]
    BLAME_MESH: _ClassVar[Blame]

class Handler(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HANDLER_UNSPECIFIED: _ClassVar[Handler]
    HANDLER_NEVER_RAN: _ClassVar[Handler]
    HANDLER_RAN: _ClassVar[Handler]
    HANDLER_MAY_HAVE_RUN: _ClassVar[Handler]
RUN_STATUS_UNSPECIFIED: RunStatus
RUN_STATUS_SUCCESS: RunStatus
RUN_STATUS_FAILED: RunStatus
RUN_STATUS_TIMEOUT: RunStatus
RUN_STATUS_REJECTED: RunStatus
RUN_STATUS_SCHEMA_VIOLATION: RunStatus
BLAME_UNSPECIFIED: Blame
BLAME_CALLER: Blame
BLAME_SKILL: Blame
BLAME_MESH: Blame
HANDLER_UNSPECIFIED: Handler
HANDLER_NEVER_RAN: Handler
HANDLER_RAN: Handler
HANDLER_MAY_HAVE_RUN: Handler

class Error(_message.Message):
    __slots__ = ("reason", "message", "code", "status", "blame", "handler", "run_id", "retry_after_ms", "violations", "approval_id", "skill_code", "fallback_message", "leader", "last_state", "last_event")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    BLAME_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    SKILL_CODE_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    LAST_STATE_FIELD_NUMBER: _ClassVar[int]
    LAST_EVENT_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    code: int
    status: RunStatus
    blame: Blame
    handler: Handler
    run_id: str
    retry_after_ms: int
    violations: _containers.RepeatedCompositeFieldContainer[Violation]
    approval_id: str
    skill_code: str
    fallback_message: str
    leader: str
    last_state: str
    last_event: str
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., code: _Optional[int] = ..., status: _Optional[_Union[RunStatus, str]] = ..., blame: _Optional[_Union[Blame, str]] = ..., handler: _Optional[_Union[Handler, str]] = ..., run_id: _Optional[str] = ..., retry_after_ms: _Optional[int] = ..., violations: _Optional[_Iterable[_Union[Violation, _Mapping]]] = ..., approval_id: _Optional[str] = ..., skill_code: _Optional[str] = ..., fallback_message: _Optional[str] = ..., leader: _Optional[str] = ..., last_state: _Optional[str] = ..., last_event: _Optional[str] = ...) -> None: ...

class Violation(_message.Message):
    __slots__ = ("path", "expected")
    PATH_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    path: str
    expected: str
    def __init__(self, path: _Optional[str] = ..., expected: _Optional[str] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("done", "total", "message")
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    done: float
    total: float
    message: str
    def __init__(self, done: _Optional[float] = ..., total: _Optional[float] = ..., message: _Optional[str] = ...) -> None: ...

class Cancel(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Draining(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TokenUse(_message.Message):
    __slots__ = ("input", "output")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    input: int
    output: int
    def __init__(self, input: _Optional[int] = ..., output: _Optional[int] = ...) -> None: ...

class FileContent(_message.Message):
    __slots__ = ("data", "size", "files")
    DATA_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    size: int
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, data: _Optional[bytes] = ..., size: _Optional[int] = ..., files: _Optional[_Iterable[str]] = ...) -> None: ...

class Deprecation(_message.Message):
    __slots__ = ("version", "successor", "retires_at_ms", "retired")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SUCCESSOR_FIELD_NUMBER: _ClassVar[int]
    RETIRES_AT_MS_FIELD_NUMBER: _ClassVar[int]
    RETIRED_FIELD_NUMBER: _ClassVar[int]
    version: str
    successor: str
    retires_at_ms: int
    retired: bool
    def __init__(self, version: _Optional[str] = ..., successor: _Optional[str] = ..., retires_at_ms: _Optional[int] = ..., retired: bool = ...) -> None: ...
