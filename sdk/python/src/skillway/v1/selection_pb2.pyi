from skillway.v1 import call_pb2 as _call_pb2
from skillway.v1 import plan_pb2 as _plan_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AskOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ASK_OUTCOME_UNSPECIFIED: _ClassVar[AskOutcome]
    ASK_OUTCOME_NO_SKILL: _ClassVar[AskOutcome]
    ASK_OUTCOME_PICKED: _ClassVar[AskOutcome]
    ASK_OUTCOME_QUESTION: _ClassVar[AskOutcome]
    ASK_OUTCOME_CALLED: _ClassVar[AskOutcome]
    ASK_OUTCOME_PLAN_RAN: _ClassVar[AskOutcome]

class TaskOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_OUTCOME_UNSPECIFIED: _ClassVar[TaskOutcome]
    TASK_OUTCOME_DONE: _ClassVar[TaskOutcome]
    TASK_OUTCOME_NOT_DONE: _ClassVar[TaskOutcome]
ASK_OUTCOME_UNSPECIFIED: AskOutcome
ASK_OUTCOME_NO_SKILL: AskOutcome
ASK_OUTCOME_PICKED: AskOutcome
ASK_OUTCOME_QUESTION: AskOutcome
ASK_OUTCOME_CALLED: AskOutcome
ASK_OUTCOME_PLAN_RAN: AskOutcome
TASK_OUTCOME_UNSPECIFIED: TaskOutcome
TASK_OUTCOME_DONE: TaskOutcome
TASK_OUTCOME_NOT_DONE: TaskOutcome

class SelectRequest(_message.Message):
    __slots__ = ("text", "tags", "turns", "known_json", "tool_format")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    KNOWN_JSON_FIELD_NUMBER: _ClassVar[int]
    TOOL_FORMAT_FIELD_NUMBER: _ClassVar[int]
    text: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    turns: _containers.RepeatedCompositeFieldContainer[Turn]
    known_json: str
    tool_format: str
    def __init__(self, text: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., turns: _Optional[_Iterable[_Union[Turn, _Mapping]]] = ..., known_json: _Optional[str] = ..., tool_format: _Optional[str] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("role", "text")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    role: str
    text: str
    def __init__(self, role: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class SelectResponse(_message.Message):
    __slots__ = ("pick", "candidates", "model", "close", "notice", "token_use", "cached", "tools_json")
    PICK_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_USE_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    TOOLS_JSON_FIELD_NUMBER: _ClassVar[int]
    pick: str
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    model: str
    close: bool
    notice: str
    token_use: _call_pb2.TokenUse
    cached: bool
    tools_json: str
    def __init__(self, pick: _Optional[str] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., model: _Optional[str] = ..., close: bool = ..., notice: _Optional[str] = ..., token_use: _Optional[_Union[_call_pb2.TokenUse, _Mapping]] = ..., cached: bool = ..., tools_json: _Optional[str] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("name", "score", "reasons", "description")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    score: float
    reasons: _containers.RepeatedScalarFieldContainer[str]
    description: str
    def __init__(self, name: _Optional[str] = ..., score: _Optional[float] = ..., reasons: _Optional[_Iterable[str]] = ..., description: _Optional[str] = ...) -> None: ...

class AskRequest(_message.Message):
    __slots__ = ("text", "tags", "turns", "known_json", "skill", "user", "conversation", "idempotency_key", "timeout_ms", "credentials", "labels", "approval_id")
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
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    KNOWN_JSON_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    text: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    turns: _containers.RepeatedCompositeFieldContainer[Turn]
    known_json: str
    skill: str
    user: str
    conversation: str
    idempotency_key: str
    timeout_ms: int
    credentials: _containers.ScalarMap[str, str]
    labels: _containers.ScalarMap[str, str]
    approval_id: str
    def __init__(self, text: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., turns: _Optional[_Iterable[_Union[Turn, _Mapping]]] = ..., known_json: _Optional[str] = ..., skill: _Optional[str] = ..., user: _Optional[str] = ..., conversation: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., credentials: _Optional[_Mapping[str, str]] = ..., labels: _Optional[_Mapping[str, str]] = ..., approval_id: _Optional[str] = ...) -> None: ...

class AskResponse(_message.Message):
    __slots__ = ("outcome", "skill", "selection", "arguments_json", "needs", "question", "input_schema_json", "status", "output_json", "error", "run_id", "token_use", "notice", "summary", "fallback_reason", "served_by", "deprecation", "plan_json", "plan")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_JSON_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    TOKEN_USE_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_REASON_FIELD_NUMBER: _ClassVar[int]
    SERVED_BY_FIELD_NUMBER: _ClassVar[int]
    DEPRECATION_FIELD_NUMBER: _ClassVar[int]
    PLAN_JSON_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    outcome: AskOutcome
    skill: str
    selection: SelectResponse
    arguments_json: str
    needs: _containers.RepeatedCompositeFieldContainer[NeededField]
    question: str
    input_schema_json: str
    status: _call_pb2.RunStatus
    output_json: str
    error: _call_pb2.Error
    run_id: str
    token_use: _call_pb2.TokenUse
    notice: str
    summary: str
    fallback_reason: str
    served_by: str
    deprecation: _call_pb2.Deprecation
    plan_json: str
    plan: _plan_pb2.PlanReport
    def __init__(self, outcome: _Optional[_Union[AskOutcome, str]] = ..., skill: _Optional[str] = ..., selection: _Optional[_Union[SelectResponse, _Mapping]] = ..., arguments_json: _Optional[str] = ..., needs: _Optional[_Iterable[_Union[NeededField, _Mapping]]] = ..., question: _Optional[str] = ..., input_schema_json: _Optional[str] = ..., status: _Optional[_Union[_call_pb2.RunStatus, str]] = ..., output_json: _Optional[str] = ..., error: _Optional[_Union[_call_pb2.Error, _Mapping]] = ..., run_id: _Optional[str] = ..., token_use: _Optional[_Union[_call_pb2.TokenUse, _Mapping]] = ..., notice: _Optional[str] = ..., summary: _Optional[str] = ..., fallback_reason: _Optional[str] = ..., served_by: _Optional[str] = ..., deprecation: _Optional[_Union[_call_pb2.Deprecation, _Mapping]] = ..., plan_json: _Optional[str] = ..., plan: _Optional[_Union[_plan_pb2.PlanReport, _Mapping]] = ...) -> None: ...

class NeededField(_message.Message):
    __slots__ = ("name", "description")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("text", "skill", "no_skill", "outcome", "picked", "user", "conversation")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    NO_SKILL_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    PICKED_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    text: str
    skill: str
    no_skill: bool
    outcome: TaskOutcome
    picked: str
    user: str
    conversation: str
    def __init__(self, text: _Optional[str] = ..., skill: _Optional[str] = ..., no_skill: bool = ..., outcome: _Optional[_Union[TaskOutcome, str]] = ..., picked: _Optional[str] = ..., user: _Optional[str] = ..., conversation: _Optional[str] = ...) -> None: ...

class FeedbackRequest(_message.Message):
    __slots__ = ("verdicts",)
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    verdicts: _containers.RepeatedCompositeFieldContainer[Verdict]
    def __init__(self, verdicts: _Optional[_Iterable[_Union[Verdict, _Mapping]]] = ...) -> None: ...

class FeedbackResponse(_message.Message):
    __slots__ = ("ids", "notice")
    IDS_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    notice: str
    def __init__(self, ids: _Optional[_Iterable[str]] = ..., notice: _Optional[str] = ...) -> None: ...

class Example(_message.Message):
    __slots__ = ("id", "skill", "text", "caller", "outcome", "stored_ms")
    ID_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    STORED_MS_FIELD_NUMBER: _ClassVar[int]
    id: str
    skill: str
    text: str
    caller: str
    outcome: TaskOutcome
    stored_ms: int
    def __init__(self, id: _Optional[str] = ..., skill: _Optional[str] = ..., text: _Optional[str] = ..., caller: _Optional[str] = ..., outcome: _Optional[_Union[TaskOutcome, str]] = ..., stored_ms: _Optional[int] = ...) -> None: ...

class ListFeedbackRequest(_message.Message):
    __slots__ = ("skill", "caller", "page_token")
    SKILL_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    skill: str
    caller: str
    page_token: str
    def __init__(self, skill: _Optional[str] = ..., caller: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListFeedbackResponse(_message.Message):
    __slots__ = ("examples", "next_page_token")
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    examples: _containers.RepeatedCompositeFieldContainer[Example]
    next_page_token: str
    def __init__(self, examples: _Optional[_Iterable[_Union[Example, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RemoveFeedbackRequest(_message.Message):
    __slots__ = ("ids", "skill", "caller", "all")
    IDS_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    skill: str
    caller: str
    all: bool
    def __init__(self, ids: _Optional[_Iterable[str]] = ..., skill: _Optional[str] = ..., caller: _Optional[str] = ..., all: bool = ...) -> None: ...

class RemoveFeedbackResponse(_message.Message):
    __slots__ = ("removed",)
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    removed: int
    def __init__(self, removed: _Optional[int] = ...) -> None: ...

class StoreExamplesRequest(_message.Message):
    __slots__ = ("examples",)
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    examples: _containers.RepeatedCompositeFieldContainer[Example]
    def __init__(self, examples: _Optional[_Iterable[_Union[Example, _Mapping]]] = ...) -> None: ...

class StoreExamplesResponse(_message.Message):
    __slots__ = ("revision",)
    REVISION_FIELD_NUMBER: _ClassVar[int]
    revision: int
    def __init__(self, revision: _Optional[int] = ...) -> None: ...

class RemoveExamplesRequest(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RemoveExamplesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchExamplesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchExamplesResponse(_message.Message):
    __slots__ = ("stored", "removed", "synced", "revision")
    STORED_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    SYNCED_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    stored: _containers.RepeatedCompositeFieldContainer[Example]
    removed: _containers.RepeatedScalarFieldContainer[str]
    synced: bool
    revision: int
    def __init__(self, stored: _Optional[_Iterable[_Union[Example, _Mapping]]] = ..., removed: _Optional[_Iterable[str]] = ..., synced: bool = ..., revision: _Optional[int] = ...) -> None: ...
