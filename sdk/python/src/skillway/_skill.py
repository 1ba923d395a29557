"""A function with its contract."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, Unpack

import pydantic
import pydantic_core

from skillway._context import Context
from skillway._contract import Contract
from skillway._errors import SetupError
from skillway._json import Arguments, encode
from skillway._signature import Signature


class Skill:
    """A plain or async function whose parameters are the arguments, and whose docstring is the description.

    With `raw`, the function is `(arguments_json: str, context: Context) -> str`, and the schemas are yours to give.
    """

    def __init__(self, function: Callable[..., Any], *, raw: bool = False, **contract: Unpack[Contract]) -> None:
        self.function = function
        self.name = contract.get("name") or function.__name__
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function))
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise SetupError(f"{self.name} is a generator; return one result, and report with Context.progress")
        try:
            self._signature = None if raw else Signature(function)
            schemas = self._signature.schemas() if self._signature else {}
        except (pydantic.PydanticUserError, NameError, TypeError) as error:
            raise SetupError(f"the signature of {self.name} gives no JSON Schema: {error}") from None
        described = {"name": self.name, "description": inspect.getdoc(function) or ""}
        self.contract: dict[str, Any] = {**described, **schemas, **contract}

    def begin(self, arguments_json: str, context: Context) -> Any:
        """Calls the function; an async one returns its coroutine."""
        if self._signature:
            return self.function(**self._signature.read(arguments_json, context))
        return self.function(arguments_json, context)

    def encode(self, result: Any) -> bytes:
        """The function's result as JSON. Whether it fits the schema is for the router to say."""
        if self._signature:
            return self._signature.write(result)
        if not isinstance(result, str):
            raise TypeError(f"a raw skill returns JSON text, not {type(result).__name__}")
        return result.encode()

    def test(self, arguments: Arguments = None, context: Context | None = None) -> Any:
        """Runs the skill through JSON as a worker does, with no mesh and none of the router's checks."""
        result = self.begin(encode(arguments).decode(), context or Context())
        return pydantic_core.from_json(self.encode(asyncio.run(result) if self.is_async else result))
