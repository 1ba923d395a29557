"""What can be set on a call, and what comes back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar

import pydantic_core

from skillway import errors
from skillway._context import current
from skillway._errors import from_frame
from skillway._frames import ENVELOPE_BYTES
from skillway._json import adapter_for
from skillway.v1.call_pb2 import Progress
from skillway.v1.router_pb2 import InvokeRequest, InvokeResponse

T = TypeVar("T")


class CallOptions(TypedDict, total=False):
    user: str
    user_token: str
    """The end user's JWT. Only the scopes that both the caller and the user hold then count."""
    conversation: str
    idempotency_key: str
    """Makes the call run once however often it is sent, which lets the client send it again when a router is lost."""
    approval_id: str
    credentials: Mapping[str, str]
    labels: Mapping[str, str]
    """Facts about the user that variants can decide on."""
    traceparent: str
    """Inside a handler, its own call's by default."""
    tracestate: str
    timeout: float
    """Seconds for all attempts together."""
    wait_for_approval: float
    """If the call needs an approval, seconds to wait for the decision and then make it."""
    on_progress: Callable[[Progress], None]
    """Must not block."""


_CLIENT_OPTIONS = ("timeout", "wait_for_approval", "on_progress")


def request_for(skill: str, options: CallOptions) -> InvokeRequest:
    """The request without its arguments, which may travel in pieces."""
    fields: dict[str, Any] = {name: value for name, value in options.items() if name not in _CLIENT_OPTIONS}
    if "traceparent" not in fields and (context := current.get()):
        fields |= {"traceparent": context.traceparent, "tracestate": context.tracestate}
    request = InvokeRequest(skill=skill, **fields)
    # A frame past the router's limit would end the stream, and the other calls with it.
    if request.ByteSize() > ENVELOPE_BYTES // 2:
        raise errors.TooLarge("the call's names, ids and credentials are over 128 KiB", blame="caller")
    return request


@dataclass
class Answer:
    """A skill's result. `response` has the rest, such as `summary`, `fallback`, `served_by` and `deprecation`."""

    output_json: str
    response: InvokeResponse

    def __post_init__(self) -> None:
        if self.response.HasField("error"):
            raise from_frame(self.response.error)

    @property
    def output(self) -> Any:
        return pydantic_core.from_json(self.output_json)

    def output_as(self, kind: type[T]) -> T:
        """The result as a pydantic model, a dataclass or any other type that pydantic reads."""
        output: T = adapter_for(kind).validate_json(self.output_json)
        return output

    @property
    def run_id(self) -> str:
        return self.response.run_id

    @property
    def cached(self) -> bool:
        return self.response.cached
