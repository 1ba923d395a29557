from skillway.v1 import call_pb2 as _call_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PlanStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PLAN_STATUS_UNSPECIFIED: _ClassVar[PlanStatus]
    PLAN_STATUS_PLANNED: _ClassVar[PlanStatus]
    PLAN_STATUS_SUCCESS: _ClassVar[PlanStatus]
    PLAN_STATUS_PARTIAL: _ClassVar[PlanStatus]
    PLAN_STATUS_FAILED: _ClassVar[PlanStatus]
    PLAN_STATUS_NEEDS_APPROVAL: _ClassVar[PlanStatus]

class StepState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STEP_STATE_UNSPECIFIED: _ClassVar[StepState]
    STEP_STATE_NOT_RUN: _ClassVar[StepState]
    STEP_STATE_RUNNING: _ClassVar[StepState]
    STEP_STATE_SUCCEEDED: _ClassVar[StepState]
    STEP_STATE_FAILED: _ClassVar[StepState]
    STEP_STATE_REJECTED: _ClassVar[StepState]
    STEP_STATE_UNKNOWN: _ClassVar[StepState]
    STEP_STATE_SKIPPED: _ClassVar[StepState]
PLAN_STATUS_UNSPECIFIED: PlanStatus
PLAN_STATUS_PLANNED: PlanStatus
PLAN_STATUS_SUCCESS: PlanStatus
PLAN_STATUS_PARTIAL: PlanStatus
PLAN_STATUS_FAILED: PlanStatus
PLAN_STATUS_NEEDS_APPROVAL: PlanStatus
STEP_STATE_UNSPECIFIED: StepState
STEP_STATE_NOT_RUN: StepState
STEP_STATE_RUNNING: StepState
STEP_STATE_SUCCEEDED: StepState
STEP_STATE_FAILED: StepState
STEP_STATE_REJECTED: StepState
STEP_STATE_UNKNOWN: StepState
STEP_STATE_SKIPPED: StepState

class RunPlanRequest(_message.Message):
    __slots__ = ("plan_json", "dry_run", "idempotency_key", "user", "conversation", "timeout_ms", "credentials", "labels")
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
    PLAN_JSON_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    plan_json: str
    dry_run: bool
    idempotency_key: str
    user: str
    conversation: str
    timeout_ms: int
    credentials: _containers.ScalarMap[str, str]
    labels: _containers.ScalarMap[str, str]
    def __init__(self, plan_json: _Optional[str] = ..., dry_run: bool = ..., idempotency_key: _Optional[str] = ..., user: _Optional[str] = ..., conversation: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., credentials: _Optional[_Mapping[str, str]] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class RunPlanResponse(_message.Message):
    __slots__ = ("step", "progress", "report")
    STEP_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    step: PlanStep
    progress: StepProgress
    report: PlanReport
    def __init__(self, step: _Optional[_Union[PlanStep, _Mapping]] = ..., progress: _Optional[_Union[StepProgress, _Mapping]] = ..., report: _Optional[_Union[PlanReport, _Mapping]] = ...) -> None: ...

class StepProgress(_message.Message):
    __slots__ = ("step", "progress")
    STEP_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    step: str
    progress: _call_pb2.Progress
    def __init__(self, step: _Optional[str] = ..., progress: _Optional[_Union[_call_pb2.Progress, _Mapping]] = ...) -> None: ...

class PlanStep(_message.Message):
    __slots__ = ("id", "skill", "version", "arguments_json", "needs", "level", "side_effects", "needs_approval", "estimated_tokens", "state", "output_json", "error", "run_id", "replayed", "fallback")
    ID_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    SIDE_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_JSON_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_NUMBER: _ClassVar[int]
    id: str
    skill: str
    version: str
    arguments_json: str
    needs: _containers.RepeatedScalarFieldContainer[str]
    level: int
    side_effects: _containers.RepeatedScalarFieldContainer[str]
    needs_approval: bool
    estimated_tokens: int
    state: StepState
    output_json: str
    error: _call_pb2.Error
    run_id: str
    replayed: bool
    fallback: bool
    def __init__(self, id: _Optional[str] = ..., skill: _Optional[str] = ..., version: _Optional[str] = ..., arguments_json: _Optional[str] = ..., needs: _Optional[_Iterable[str]] = ..., level: _Optional[int] = ..., side_effects: _Optional[_Iterable[str]] = ..., needs_approval: bool = ..., estimated_tokens: _Optional[int] = ..., state: _Optional[_Union[StepState, str]] = ..., output_json: _Optional[str] = ..., error: _Optional[_Union[_call_pb2.Error, _Mapping]] = ..., run_id: _Optional[str] = ..., replayed: bool = ..., fallback: bool = ...) -> None: ...

class PlanReport(_message.Message):
    __slots__ = ("status", "steps", "output_json", "estimated_tokens", "planning_us", "error")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_JSON_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PLANNING_US_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    status: PlanStatus
    steps: _containers.RepeatedCompositeFieldContainer[PlanStep]
    output_json: str
    estimated_tokens: int
    planning_us: int
    error: _call_pb2.Error
    def __init__(self, status: _Optional[_Union[PlanStatus, str]] = ..., steps: _Optional[_Iterable[_Union[PlanStep, _Mapping]]] = ..., output_json: _Optional[str] = ..., estimated_tokens: _Optional[int] = ..., planning_us: _Optional[int] = ..., error: _Optional[_Union[_call_pb2.Error, _Mapping]] = ...) -> None: ...
