"""What a handler knows about its call, and its way to report on it."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from skillway._frames import clip
from skillway.v1.call_pb2 import Progress
from skillway.v1.worker_pb2 import CallContext

_MAX_REPORTS = 1024
_MAX_REPORT_BYTES = 64

current: ContextVar["Context | None"] = ContextVar("skillway_context", default=None)


class Context:
    """A handler gets one by annotating a parameter with this type. A test makes its own: `Context(user="ada")`."""

    run_id: str
    timeout_ms: int
    principal: str
    user: str
    user_verified: bool
    conversation: str
    idempotency_key: str
    traceparent: str
    tracestate: str
    credentials: Mapping[str, str]
    dependency_results: Mapping[str, str]
    attempt: int

    def __init__(
        self, call: CallContext | None = None, on_progress: Callable[[Progress], None] | None = None, **fields: Any
    ) -> None:
        self._call = call or CallContext(**fields)
        self._deadline = time.monotonic() + (self._call.timeout_ms or 30_000) / 1000
        self._cancelled = threading.Event()
        self.progress_reports: deque[Progress] = deque(maxlen=_MAX_REPORTS)
        """The progress that had nowhere else to go, as in a test."""
        self._on_progress = on_progress or self.progress_reports.append
        self.state_events: list[str] = []
        self.side_effects: list[str] = []
        self.metrics: dict[str, float] = {}
        self.input_tokens = 0
        self.output_tokens = 0

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return getattr(object.__getattribute__(self, "_call"), name)

    @property
    def time_left(self) -> float:
        """Seconds until the deadline."""
        return max(0.0, self._deadline - time.monotonic())

    @property
    def cancelled(self) -> bool:
        """Whether nobody waits for the result any more. Threads cannot be stopped, so plain handlers check this."""
        return self._cancelled.is_set()

    def wait(self, seconds: float) -> bool:
        """Sleeps in a plain handler, waking early if the call is cancelled. Returns `cancelled`."""
        return self._cancelled.wait(seconds)

    def cancel(self) -> None:
        """Sets `cancelled`, as the deadline or the caller does."""
        self._cancelled.set()

    def dependency(self, skill: str) -> Any:
        """The result of one of the contract's dependencies."""
        return json.loads(dict(self.dependency_results)[skill])

    def progress(self, done: float, total: float = 0, message: str = "") -> None:
        """Tells the caller how far the call has come. A `total` of 0 means that it is unknown."""
        self._on_progress(Progress(done=done, total=total, message=clip(message, 1024)))

    def emit(self, event: str) -> None:
        """Reports an event of the skill's state machine."""
        if len(self.state_events) < _MAX_REPORTS:
            self.state_events.append(clip(event, _MAX_REPORT_BYTES))

    def side_effect(self, effect: str) -> None:
        """Reports a side effect that the call has had, such as `write:orders`."""
        effect = clip(effect, _MAX_REPORT_BYTES)
        if effect not in self.side_effects and len(self.side_effects) < _MAX_REPORTS:
            self.side_effects.append(effect)

    def metric(self, name: str, value: float) -> None:
        """Sets this call's value for a metric that the contract's `observability` declares."""
        if len(self.metrics) < _MAX_REPORTS or name in self.metrics:
            self.metrics[clip(name, _MAX_REPORT_BYTES)] = float(value)

    def used_tokens(self, input: int = 0, output: int = 0) -> None:
        """Adds to the LLM tokens that the call has spent."""
        self.input_tokens += max(0, int(input))
        self.output_tokens += max(0, int(output))
