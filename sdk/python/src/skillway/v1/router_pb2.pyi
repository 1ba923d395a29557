from skillway.v1 import approval_pb2 as _approval_pb2
from skillway.v1 import call_pb2 as _call_pb2
from skillway.v1 import plan_pb2 as _plan_pb2
from skillway.v1 import selection_pb2 as _selection_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class InvokeRequest(_message.Message):
    __slots__ = ("skill", "arguments_json", "user", "conversation", "idempotency_key", "approval_id", "timeout_ms", "credentials", "user_token", "traceparent", "tracestate", "labels")
    class CredentialsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SKILL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    USER_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TRACESTATE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    skill: str
    arguments_json: str
    user: str
    conversation: str
    idempotency_key: str
    approval_id: str
    timeout_ms: int
    credentials: _containers.ScalarMap[str, str]
    user_token: str
    traceparent: str
    tracestate: str
    labels: _containers.ScalarMap[str, str]
    def __init__(self, skill: _Optional[str] = ..., arguments_json: _Optional[str] = ..., user: _Optional[str] = ..., conversation: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., approval_id: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., credentials: _Optional[_Mapping[str, str]] = ..., user_token: _Optional[str] = ..., traceparent: _Optional[str] = ..., tracestate: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class InvokeResponse(_message.Message):
    __slots__ = ("status", "output_json", "run_id", "cached", "attempts", "error", "version", "replayed", "token_use", "summary", "fallback", "served_by", "deprecation")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_JSON_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    TOKEN_USE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_NUMBER: _ClassVar[int]
    SERVED_BY_FIELD_NUMBER: _ClassVar[int]
    DEPRECATION_FIELD_NUMBER: _ClassVar[int]
    status: _call_pb2.RunStatus
    output_json: str
    run_id: str
    cached: bool
    attempts: int
    error: _call_pb2.Error
    version: str
    replayed: bool
    token_use: _call_pb2.TokenUse
    summary: str
    fallback: Fallback
    served_by: str
    deprecation: _call_pb2.Deprecation
    def __init__(self, status: _Optional[_Union[_call_pb2.RunStatus, str]] = ..., output_json: _Optional[str] = ..., run_id: _Optional[str] = ..., cached: bool = ..., attempts: _Optional[int] = ..., error: _Optional[_Union[_call_pb2.Error, _Mapping]] = ..., version: _Optional[str] = ..., replayed: bool = ..., token_use: _Optional[_Union[_call_pb2.TokenUse, _Mapping]] = ..., summary: _Optional[str] = ..., fallback: _Optional[_Union[Fallback, _Mapping]] = ..., served_by: _Optional[str] = ..., deprecation: _Optional[_Union[_call_pb2.Deprecation, _Mapping]] = ...) -> None: ...

class Fallback(_message.Message):
    __slots__ = ("reason", "stale")
    REASON_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    reason: str
    stale: bool
    def __init__(self, reason: _Optional[str] = ..., stale: bool = ...) -> None: ...

class InvokeStreamRequest(_message.Message):
    __slots__ = ("id", "call", "arguments_part", "cancel")
    ID_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_PART_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    id: int
    call: InvokeRequest
    arguments_part: str
    cancel: _call_pb2.Cancel
    def __init__(self, id: _Optional[int] = ..., call: _Optional[_Union[InvokeRequest, _Mapping]] = ..., arguments_part: _Optional[str] = ..., cancel: _Optional[_Union[_call_pb2.Cancel, _Mapping]] = ...) -> None: ...

class InvokeStreamResponse(_message.Message):
    __slots__ = ("id", "result", "output_part", "progress", "draining", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_PART_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: int
    result: InvokeResponse
    output_part: str
    progress: _call_pb2.Progress
    draining: _call_pb2.Draining
    error: _call_pb2.Error
    def __init__(self, id: _Optional[int] = ..., result: _Optional[_Union[InvokeResponse, _Mapping]] = ..., output_part: _Optional[str] = ..., progress: _Optional[_Union[_call_pb2.Progress, _Mapping]] = ..., draining: _Optional[_Union[_call_pb2.Draining, _Mapping]] = ..., error: _Optional[_Union[_call_pb2.Error, _Mapping]] = ...) -> None: ...

class Skill(_message.Message):
    __slots__ = ("name", "version", "description", "tags", "input_schema_json", "output_schema_json", "level", "fingerprint", "workers", "needs_approval", "deprecation", "degraded", "unavailable", "tool_name")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    DEPRECATION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_FIELD_NUMBER: _ClassVar[int]
    TOOL_NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    description: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    input_schema_json: str
    output_schema_json: str
    level: int
    fingerprint: str
    workers: int
    needs_approval: bool
    deprecation: _call_pb2.Deprecation
    degraded: bool
    unavailable: str
    tool_name: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., description: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., input_schema_json: _Optional[str] = ..., output_schema_json: _Optional[str] = ..., level: _Optional[int] = ..., fingerprint: _Optional[str] = ..., workers: _Optional[int] = ..., needs_approval: bool = ..., deprecation: _Optional[_Union[_call_pb2.Deprecation, _Mapping]] = ..., degraded: bool = ..., unavailable: _Optional[str] = ..., tool_name: _Optional[str] = ...) -> None: ...

class ListSkillsRequest(_message.Message):
    __slots__ = ("tags", "page_size", "page_token", "tool_format")
    TAGS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOOL_FORMAT_FIELD_NUMBER: _ClassVar[int]
    tags: _containers.RepeatedScalarFieldContainer[str]
    page_size: int
    page_token: str
    tool_format: str
    def __init__(self, tags: _Optional[_Iterable[str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., tool_format: _Optional[str] = ...) -> None: ...

class ListSkillsResponse(_message.Message):
    __slots__ = ("skills", "next_page_token", "tools_json")
    SKILLS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOOLS_JSON_FIELD_NUMBER: _ClassVar[int]
    skills: _containers.RepeatedCompositeFieldContainer[Skill]
    next_page_token: str
    tools_json: str
    def __init__(self, skills: _Optional[_Iterable[_Union[Skill, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., tools_json: _Optional[str] = ...) -> None: ...

class WatchSkillsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchSkillsResponse(_message.Message):
    __slots__ = ("changed", "removed", "synced")
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    SYNCED_FIELD_NUMBER: _ClassVar[int]
    changed: _containers.RepeatedCompositeFieldContainer[Skill]
    removed: _containers.RepeatedScalarFieldContainer[str]
    synced: bool
    def __init__(self, changed: _Optional[_Iterable[_Union[Skill, _Mapping]]] = ..., removed: _Optional[_Iterable[str]] = ..., synced: bool = ...) -> None: ...

class GetSkillRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetSkillResponse(_message.Message):
    __slots__ = ("skill", "contract_json")
    SKILL_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_JSON_FIELD_NUMBER: _ClassVar[int]
    skill: Skill
    contract_json: str
    def __init__(self, skill: _Optional[_Union[Skill, _Mapping]] = ..., contract_json: _Optional[str] = ...) -> None: ...

class ReadSkillRequest(_message.Message):
    __slots__ = ("name", "path", "offset")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    name: str
    path: str
    offset: int
    def __init__(self, name: _Optional[str] = ..., path: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...

class ReadSkillResponse(_message.Message):
    __slots__ = ("content",)
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    content: _call_pb2.FileContent
    def __init__(self, content: _Optional[_Union[_call_pb2.FileContent, _Mapping]] = ...) -> None: ...

class WaitApprovalRequest(_message.Message):
    __slots__ = ("id", "wait_ms")
    ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_MS_FIELD_NUMBER: _ClassVar[int]
    id: str
    wait_ms: int
    def __init__(self, id: _Optional[str] = ..., wait_ms: _Optional[int] = ...) -> None: ...

class WaitApprovalResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: _approval_pb2.Approval
    def __init__(self, approval: _Optional[_Union[_approval_pb2.Approval, _Mapping]] = ...) -> None: ...

class ConfirmApprovalRequest(_message.Message):
    __slots__ = ("id", "user", "confirmed")
    ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_FIELD_NUMBER: _ClassVar[int]
    id: str
    user: str
    confirmed: bool
    def __init__(self, id: _Optional[str] = ..., user: _Optional[str] = ..., confirmed: bool = ...) -> None: ...

class ConfirmApprovalResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: _approval_pb2.Approval
    def __init__(self, approval: _Optional[_Union[_approval_pb2.Approval, _Mapping]] = ...) -> None: ...
