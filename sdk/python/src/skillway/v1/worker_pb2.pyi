from skillway.v1 import call_pb2 as _call_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FailureKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAILURE_KIND_UNSPECIFIED: _ClassVar[FailureKind]
    FAILURE_KIND_SKILL_ERROR: _ClassVar[FailureKind]
    FAILURE_KIND_RETRYABLE: _ClassVar[FailureKind]
    FAILURE_KIND_CRASH: _ClassVar[FailureKind]
    FAILURE_KIND_TIMEOUT: _ClassVar[FailureKind]
    FAILURE_KIND_ASSERTION: _ClassVar[FailureKind]
    FAILURE_KIND_TOO_LARGE: _ClassVar[FailureKind]
FAILURE_KIND_UNSPECIFIED: FailureKind
FAILURE_KIND_SKILL_ERROR: FailureKind
FAILURE_KIND_RETRYABLE: FailureKind
FAILURE_KIND_CRASH: FailureKind
FAILURE_KIND_TIMEOUT: FailureKind
FAILURE_KIND_ASSERTION: FailureKind
FAILURE_KIND_TOO_LARGE: FailureKind

class ExecuteRequest(_message.Message):
    __slots__ = ("skill", "arguments_json", "context", "version", "fingerprint", "build_id", "max_concurrency")
    SKILL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    BUILD_ID_FIELD_NUMBER: _ClassVar[int]
    MAX_CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    skill: str
    arguments_json: str
    context: CallContext
    version: str
    fingerprint: str
    build_id: str
    max_concurrency: int
    def __init__(self, skill: _Optional[str] = ..., arguments_json: _Optional[str] = ..., context: _Optional[_Union[CallContext, _Mapping]] = ..., version: _Optional[str] = ..., fingerprint: _Optional[str] = ..., build_id: _Optional[str] = ..., max_concurrency: _Optional[int] = ...) -> None: ...

class CallContext(_message.Message):
    __slots__ = ("run_id", "timeout_ms", "principal", "user", "user_verified", "conversation", "idempotency_key", "traceparent", "tracestate", "credentials", "dependency_results", "attempt")
    class CredentialsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class DependencyResultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    PRINCIPAL_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    USER_VERIFIED_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TRACESTATE_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCY_RESULTS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    timeout_ms: int
    principal: str
    user: str
    user_verified: bool
    conversation: str
    idempotency_key: str
    traceparent: str
    tracestate: str
    credentials: _containers.ScalarMap[str, str]
    dependency_results: _containers.ScalarMap[str, str]
    attempt: int
    def __init__(self, run_id: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., principal: _Optional[str] = ..., user: _Optional[str] = ..., user_verified: bool = ..., conversation: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., traceparent: _Optional[str] = ..., tracestate: _Optional[str] = ..., credentials: _Optional[_Mapping[str, str]] = ..., dependency_results: _Optional[_Mapping[str, str]] = ..., attempt: _Optional[int] = ...) -> None: ...

class ExecuteResponse(_message.Message):
    __slots__ = ("output_json", "failure", "not_started", "state_events", "side_effects", "token_use", "metrics")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    OUTPUT_JSON_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    NOT_STARTED_FIELD_NUMBER: _ClassVar[int]
    STATE_EVENTS_FIELD_NUMBER: _ClassVar[int]
    SIDE_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_USE_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    output_json: str
    failure: Failure
    not_started: NotStarted
    state_events: _containers.RepeatedScalarFieldContainer[str]
    side_effects: _containers.RepeatedScalarFieldContainer[str]
    token_use: _call_pb2.TokenUse
    metrics: _containers.ScalarMap[str, float]
    def __init__(self, output_json: _Optional[str] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., not_started: _Optional[_Union[NotStarted, _Mapping]] = ..., state_events: _Optional[_Iterable[str]] = ..., side_effects: _Optional[_Iterable[str]] = ..., token_use: _Optional[_Union[_call_pb2.TokenUse, _Mapping]] = ..., metrics: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("kind", "message", "code", "fallback_message")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    kind: FailureKind
    message: str
    code: str
    fallback_message: str
    def __init__(self, kind: _Optional[_Union[FailureKind, str]] = ..., message: _Optional[str] = ..., code: _Optional[str] = ..., fallback_message: _Optional[str] = ...) -> None: ...

class NotStarted(_message.Message):
    __slots__ = ("message",)
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    message: str
    def __init__(self, message: _Optional[str] = ...) -> None: ...

class ExecuteStreamRequest(_message.Message):
    __slots__ = ("id", "call", "arguments_part", "cancel")
    ID_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_PART_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    id: int
    call: ExecuteRequest
    arguments_part: str
    cancel: _call_pb2.Cancel
    def __init__(self, id: _Optional[int] = ..., call: _Optional[_Union[ExecuteRequest, _Mapping]] = ..., arguments_part: _Optional[str] = ..., cancel: _Optional[_Union[_call_pb2.Cancel, _Mapping]] = ...) -> None: ...

class ExecuteStreamResponse(_message.Message):
    __slots__ = ("id", "result", "output_part", "progress", "draining")
    ID_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_PART_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    id: int
    result: ExecuteResponse
    output_part: str
    progress: _call_pb2.Progress
    draining: _call_pb2.Draining
    def __init__(self, id: _Optional[int] = ..., result: _Optional[_Union[ExecuteResponse, _Mapping]] = ..., output_part: _Optional[str] = ..., progress: _Optional[_Union[_call_pb2.Progress, _Mapping]] = ..., draining: _Optional[_Union[_call_pb2.Draining, _Mapping]] = ...) -> None: ...

class ReadFileRequest(_message.Message):
    __slots__ = ("skill", "version", "path", "offset")
    SKILL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    skill: str
    version: str
    path: str
    offset: int
    def __init__(self, skill: _Optional[str] = ..., version: _Optional[str] = ..., path: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...

class ReadFileResponse(_message.Message):
    __slots__ = ("content",)
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    content: _call_pb2.FileContent
    def __init__(self, content: _Optional[_Union[_call_pb2.FileContent, _Mapping]] = ...) -> None: ...
