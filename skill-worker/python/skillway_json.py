"""JSON in which numbers keep their digits."""

from __future__ import annotations

import json
import sys
from decimal import Decimal
from typing import Any

if hasattr(sys, "set_int_max_str_digits"):
    sys.set_int_max_str_digits(0)


class Written(float):
    """A float that remembers its digits, for a number that a float would print differently."""

    digits: str
    # Until there is one, the fast encoder can be trusted.
    any_made = False

    def __str__(self) -> str:
        return getattr(self, "digits", float.__repr__(self))


class _NeedsDigits(Exception):
    pass


def _read_float(digits: str) -> float:
    number = float(digits)
    if repr(number) == digits:
        return number
    written = Written(number)
    written.digits = digits
    Written.any_made = True
    return written


def _refuse(value: Any) -> Any:
    if isinstance(value, Decimal):
        raise _NeedsDigits
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_refuse).encode
loads = json.JSONDecoder(parse_float=_read_float).decode


def _encode_exactly(value: Any) -> str:
    if isinstance(value, (Written, Decimal)):
        return str(value)
    if isinstance(value, dict):
        # The encoder knows how to make a string of each kind of key.
        members = (_encode({key: 0})[1:-2] + _encode_exactly(member) for key, member in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_encode_exactly, value)) + "]"
    return _encode(value)


def dumps(value: Any) -> str:
    try:
        return _encode_exactly(value) if Written.any_made else _encode(value)
    except _NeedsDigits:
        return _encode_exactly(value)
