from skillway.v1 import call_pb2 as _call_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RegisterRequest(_message.Message):
    __slots__ = ("worker_id", "address", "skills", "call_token", "serves_stream", "contracts_only", "skip_refused")
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    SKILLS_FIELD_NUMBER: _ClassVar[int]
    CALL_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SERVES_STREAM_FIELD_NUMBER: _ClassVar[int]
    CONTRACTS_ONLY_FIELD_NUMBER: _ClassVar[int]
    SKIP_REFUSED_FIELD_NUMBER: _ClassVar[int]
    worker_id: str
    address: str
    skills: _containers.RepeatedCompositeFieldContainer[SkillOffer]
    call_token: str
    serves_stream: bool
    contracts_only: bool
    skip_refused: bool
    def __init__(self, worker_id: _Optional[str] = ..., address: _Optional[str] = ..., skills: _Optional[_Iterable[_Union[SkillOffer, _Mapping]]] = ..., call_token: _Optional[str] = ..., serves_stream: bool = ..., contracts_only: bool = ..., skip_refused: bool = ...) -> None: ...

class SkillOffer(_message.Message):
    __slots__ = ("contract_json", "form_id", "build_id")
    CONTRACT_JSON_FIELD_NUMBER: _ClassVar[int]
    FORM_ID_FIELD_NUMBER: _ClassVar[int]
    BUILD_ID_FIELD_NUMBER: _ClassVar[int]
    contract_json: str
    form_id: str
    build_id: str
    def __init__(self, contract_json: _Optional[str] = ..., form_id: _Optional[str] = ..., build_id: _Optional[str] = ...) -> None: ...

class RegisterResponse(_message.Message):
    __slots__ = ("results", "heartbeat_interval_ms", "receipt")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_INTERVAL_MS_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[OfferResult]
    heartbeat_interval_ms: int
    receipt: str
    def __init__(self, results: _Optional[_Iterable[_Union[OfferResult, _Mapping]]] = ..., heartbeat_interval_ms: _Optional[int] = ..., receipt: _Optional[str] = ...) -> None: ...

class OfferResult(_message.Message):
    __slots__ = ("form_id", "fingerprint", "refusal")
    FORM_ID_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    form_id: str
    fingerprint: str
    refusal: _call_pb2.Error
    def __init__(self, form_id: _Optional[str] = ..., fingerprint: _Optional[str] = ..., refusal: _Optional[_Union[_call_pb2.Error, _Mapping]] = ...) -> None: ...

class HeartbeatRequest(_message.Message):
    __slots__ = ("worker_id", "receipt")
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    worker_id: str
    receipt: str
    def __init__(self, worker_id: _Optional[str] = ..., receipt: _Optional[str] = ...) -> None: ...

class HeartbeatResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeregisterRequest(_message.Message):
    __slots__ = ("worker_id",)
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    worker_id: str
    def __init__(self, worker_id: _Optional[str] = ...) -> None: ...

class DeregisterResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
