"""Runs one skill's functions, a request at a time.

The argument describes the skill's code. Each line of stdin is [operation, value, arguments, context, dependencies],
and is answered on stdout by any number of reports and then `output`, `failed`, `rejected` or `crashed`.
"""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import sys
import threading
import traceback
from types import ModuleType
from typing import Any, Callable

from agent_skills import SkillError, SkillResult
from skillway_json import dumps, loads

CODE = loads(sys.argv.pop())
FOLDER = os.environ["SKILLWAY_SKILL_DIR"]

# The skill's own print() and input() must not touch the protocol.
REQUESTS = os.fdopen(os.dup(0), "rb")
REPLIES = os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.stdout = sys.stderr
SENDING = threading.Lock()


class Rejected(SkillError):
    """A validator refused the result."""


class Context(dict):
    """The facts of a call, as keys or attributes, and the ways to report on it."""

    _state: str | None = None
    _ended = False

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _send(self, kind: str, value: Any, last: bool = False) -> None:
        line = f'{{"{kind}":{dumps(value)}}}\n'.encode()
        with SENDING:
            # A thread that outlives its call must not report on the next one.
            if not self._ended:
                self._ended = last
                REPLIES.write(line)
                REPLIES.flush()

    def progress(self, done: float, total: float = 0, message: str = "") -> None:
        self._send("progress", {"done": float(done), "total": float(total or 0), "message": str(message)})

    def side_effect(self, effect: str) -> None:
        self._send("side_effect", str(effect))

    def used_tokens(self, input: int, output: int) -> None:
        self._send("tokens", {"input": int(input), "output": int(output)})

    def metric(self, name: str, value: float = 1) -> None:
        self._send("metric", {"name": str(name), "value": float(value)})

    def emit(self, event: str) -> None:
        self._send("event", str(event))
        moves = CODE["states"]["moves"] if CODE["states"] else []
        target = next((to for start, on, to in moves if (start, on) == (self._state, event)), None)
        if target is not None:
            run_hook(CODE["states"]["on_exit"].get(self._state), self)
            self._enter(target)

    def _enter(self, state: str) -> None:
        self._state = state
        run_hook(CODE["states"]["on_enter"].get(state), self)


@functools.lru_cache(maxsize=None)
def module_at(file: str) -> ModuleType:
    path = os.path.join(FOLDER, file)
    name = os.path.splitext(os.path.basename(file))[0]
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    sys.path[:0] = [folder for folder in (os.path.dirname(path), FOLDER) if folder not in sys.path]
    name = f"skill_{name}" if name in sys.modules else name
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def function_at(reference: dict[str, str]) -> Callable[..., Any]:
    return getattr(module_at(reference["file"]), reference["name"])


@functools.lru_cache(maxsize=None)
def keyword_entry(file: str) -> Callable[..., Any]:
    module = module_at(file)
    functions = [value for name, value in vars(module).items() if inspect.isfunction(value) and name[0] != "_"]
    own = [function for function in functions if function.__module__ == module.__name__]
    if not hasattr(module, "main") and len(own) != 1:
        raise LookupError(f"{file} needs a function named main, or just one public function; it has {len(own)}")
    return getattr(module, "main", None) or own[0]


@functools.lru_cache(maxsize=None)
def parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


@functools.lru_cache(maxsize=None)
def event_loop() -> Any:
    import asyncio  # It takes longer to import than Python takes to start.

    return asyncio.new_event_loop()


def finish(result: Any) -> Any:
    return event_loop().run_until_complete(result) if inspect.iscoroutine(result) else result


def invoke(function: Callable[..., Any], context: Context, *values: Any) -> Any:
    """Passes as many of the values, and then the context, as the function takes."""
    waiting, passed = list(values), []
    for parameter in parameters(function):
        if parameter.kind == parameter.VAR_POSITIONAL:
            passed += [*waiting, context]
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            if parameter.name in ("context", "ctx") or not waiting and not any(value is context for value in passed):
                passed.append(context)
            elif waiting:
                passed.append(waiting.pop(0))
    return finish(function(*passed))


def run_hook(reference: dict[str, str] | None, context: Context, *values: Any) -> None:
    if reference:
        invoke(function_at(reference), context, *values)


def call(context: Context) -> Any:
    kind, target = CODE["entry"]["kind"], CODE["entry"]["target"]
    if CODE["states"]:
        context._enter(CODE["states"]["initial"])
    # A copy, so that validators see the arguments that were sent even if the function changes them.
    arguments = loads(dumps(context.request_params)) if CODE["validators"] else context.request_params
    if kind == "function":
        return invoke(function_at(target), context, arguments)
    function = keyword_entry(target)
    if any(parameter.name == "context" for parameter in parameters(function)):
        arguments = {"context": context, **arguments}
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise SkillError(f"the arguments do not fit the skill: {error}") from None
    result = finish(function(**arguments))
    if isinstance(result, dict) and result.get("ok") is False:
        raise SkillError(str(result.get("error") or result.get("message") or "the skill failed"))
    return result


def validate(result: Any, context: Context) -> Any:
    for reference in CODE["validators"]:
        name = f"the validator {reference['name']} refused the result"
        try:
            verdict = invoke(function_at(reference), context, result)
        except (AssertionError, SkillError) as error:
            raise Rejected(f"{name}: {error}" if str(error) else name) from None
        if isinstance(verdict, SkillResult) and not verdict.success:
            raise Rejected(f"{name}: {verdict.error}", fallback=verdict.fallback)
        if verdict is False or isinstance(verdict, str) and verdict and verdict != result:
            raise Rejected(f"{name}: {verdict}" if verdict else name)
        if isinstance(verdict, SkillResult) and verdict.data is not None:
            result = verdict
    return result


@functools.lru_cache(maxsize=None)
def load() -> None:
    # It belongs to no call, so it is told of no caller and its reports go nowhere.
    nobody = Context()
    nobody._ended = True
    run_hook(CODE["hooks"]["on_load"], nobody)


def answer(operation: str, value: Any, context: Context) -> Any:
    load()
    if operation == "call":
        result = call(context)
        if isinstance(result, SkillResult) and not result.success:
            raise SkillError(str(result.error or "the skill failed"), fallback=result.fallback)
        result = validate(result, context)
        return result.data if isinstance(result, SkillResult) else result
    if operation == "validate":
        validate(value, context)
    elif operation != "load":
        run_hook(CODE["hooks"][operation], context, *([] if value is None else [value]))
    return None


def describe_crash(error: BaseException) -> str:
    """The traceback, with only the skill's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
    return "".join(report.format())[-8000:].encode(errors="replace").decode()


def serve() -> None:
    for line in REQUESTS:
        operation, value, arguments, facts, dependencies = loads(line.decode())
        context = Context({**facts["credentials"], **facts}, request_params=arguments, dependencies=dependencies)
        try:
            context._send("output", answer(operation, value, context), last=True)
        except SkillError as error:
            fallback = None if error.fallback is None else str(error.fallback)
            own = {"error": str(error), "code": error.code, "fallback": fallback, "retryable": bool(error.retryable)}
            context._send("rejected" if isinstance(error, Rejected) else "failed", own, last=True)
        except BaseException as error:
            context._send("crashed", describe_crash(error), last=True)


if __name__ == "__main__":
    serve()
