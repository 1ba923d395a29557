"""Runs one call within its limits, and turns whatever happens into a response."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable

from skillway._context import Context, current
from skillway._errors import RetryableError, SkillError
from skillway._frames import MAX_PAYLOAD_BYTES, clip
from skillway._skill import Skill
from skillway._threads import Threads
from skillway.v1 import worker_pb2 as wire
from skillway.v1.call_pb2 import Progress

_MAX_FAILURE_BYTES = 16 << 10

log = logging.getLogger("skillway")

Outcome = bytes | wire.Failure
Reply = tuple[wire.ExecuteResponse, bytes]
"""A response, and the result that belongs in it: a large one may travel in pieces."""


def not_started(message: str) -> Reply:
    return wire.ExecuteResponse(not_started=wire.NotStarted(message=message)), b""


class Runner:
    def __init__(self, skills: Iterable[Skill], max_calls: int) -> None:
        self._skills = {(skill.name, skill.contract.get("version") or ""): skill for skill in skills}
        self._max_calls = max_calls
        self._running = 0
        self._running_by_skill: Counter[Skill] = Counter()
        self._idle = asyncio.Event()
        self._threads = Threads()

    async def run(
        self, call: wire.ExecuteRequest, arguments_json: str, on_progress: Callable[[Progress], None] | None
    ) -> Reply:
        skill = self._skills.get((call.skill, call.version))
        if not skill:
            return not_started("the worker does not have this skill")
        if self._running >= self._max_calls:
            return not_started("the worker is full")
        if 0 < call.max_concurrency <= self._running_by_skill[skill]:
            return not_started("the skill is at its max_concurrency")
        self._running += 1
        self._running_by_skill[skill] += 1

        context = Context(call.context, on_progress)
        current.set(context)
        try:
            async with asyncio.timeout(context.time_left):
                run = self._run_async if skill.is_async else self._run_plain
                outcome = await run(skill, arguments_json, context)
        except TimeoutError:
            context.cancel()
            outcome = wire.Failure(kind=wire.FAILURE_KIND_TIMEOUT, message=f"stopped after {context.timeout_ms} ms")
        except asyncio.CancelledError:
            context.cancel()
            raise

        response = wire.ExecuteResponse(state_events=context.state_events, side_effects=context.side_effects)
        if context.metrics:
            response.metrics.update(context.metrics.copy())
        if context.input_tokens or context.output_tokens:
            response.token_use.input = min(context.input_tokens, 1 << 63)
            response.token_use.output = min(context.output_tokens, 1 << 63)
        if isinstance(outcome, bytes):
            response.output_json = ""
            return response, outcome
        response.failure.CopyFrom(outcome)
        return response, b""

    async def _run_async(self, skill: Skill, arguments_json: str, context: Context) -> Outcome:
        try:
            return _within_limit(skill.encode(await skill.begin(arguments_json, context)))
        except asyncio.CancelledError as error:
            # It may also come from something that the handler awaited, while the router still waits for an answer.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return _failure(error, skill, context)
        except (Exception, SystemExit) as error:
            return _failure(error, skill, context)
        finally:
            self._release(skill)

    async def _run_plain(self, skill: Skill, arguments_json: str, context: Context) -> Outcome:
        finished: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()

        def job() -> Outcome:
            try:
                return _within_limit(skill.encode(skill.begin(arguments_json, context)))
            except BaseException as error:
                return _failure(error, skill, context)

        def done(outcome: Outcome) -> None:
            # Only now: a thread that outlives its call still counts against the limits.
            self._release(skill)
            if not finished.done():
                finished.set_result(outcome)

        try:
            self._threads.submit(job, done)
        except RuntimeError as error:
            done(wire.Failure(kind=wire.FAILURE_KIND_RETRYABLE, message=f"the worker is out of threads: {error}"))
        return await finished

    def _release(self, skill: Skill) -> None:
        self._running -= 1
        self._running_by_skill[skill] -= 1
        if not self._running:
            self._idle.set()

    async def close(self, patience: float) -> None:
        """Waits for the handlers that are still running, such as threads whose calls were cancelled."""
        if self._running:
            self._idle.clear()
            try:
                await asyncio.wait_for(self._idle.wait(), patience)
            except TimeoutError:
                log.warning("stopping with %d handlers still running", self._running)
        self._threads.close()


def _within_limit(output: bytes) -> Outcome:
    return wire.Failure(kind=wire.FAILURE_KIND_TOO_LARGE) if len(output) > MAX_PAYLOAD_BYTES else output


def _failure(error: BaseException, skill: Skill, context: Context) -> wire.Failure:
    if not isinstance(error, SkillError):
        log.error("%s crashed in run %s", skill.name, context.run_id, exc_info=error)
        return wire.Failure(kind=wire.FAILURE_KIND_CRASH, message=clip(repr(error), _MAX_FAILURE_BYTES))
    return wire.Failure(
        kind=wire.FAILURE_KIND_RETRYABLE if isinstance(error, RetryableError) else wire.FAILURE_KIND_SKILL_ERROR,
        message=clip(str(error), _MAX_FAILURE_BYTES),
        code=clip(str(error.code), _MAX_FAILURE_BYTES),
        fallback_message=clip(str(error.fallback_message), _MAX_FAILURE_BYTES),
    )
