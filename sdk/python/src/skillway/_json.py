"""Values to JSON. What is sent stays UTF-8 from here to the wire, as each change of form costs a pass over it."""

import functools
from collections.abc import Mapping
from typing import Any, cast

import pydantic
import pydantic_core

from skillway import errors

Arguments = Mapping[str, Any] | pydantic.BaseModel | str | None
"""A string is JSON text, and is sent as it is."""


def encode(arguments: Arguments) -> bytes:
    try:
        return arguments.encode() if isinstance(arguments, str) else pydantic_core.to_json(arguments or {})
    except ValueError as error:
        raise errors.InvalidArguments(f"the arguments are not JSON: {error}", blame="caller") from None


def as_field(utf8: bytes) -> str:
    """For a string field of a message, which takes UTF-8 too, though its type stub does not say so."""
    return cast(str, utf8)


_adapter_for_class = functools.lru_cache(1024)(pydantic.TypeAdapter)


def adapter_for(hint: Any) -> "pydantic.TypeAdapter[Any]":
    # Only classes are remembered: `A | B` equals `B | A`, and their schemas differ.
    return _adapter_for_class(hint) if isinstance(hint, type) else pydantic.TypeAdapter(hint)
