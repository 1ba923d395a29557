"""What a skill's Python functions can import from the worker that runs them."""

from __future__ import annotations

from typing import Any

__all__ = ["SkillError", "SkillResult"]


class SkillError(Exception):
    """The skill's own error. The caller reads its message, which no other exception's is."""

    def __init__(self, message: str, code: str = "", fallback: str | None = None, retryable: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.fallback = fallback
        self.retryable = retryable


class SkillResult:
    """A result or an error, as a value. `fallback` is a message that is fit for the end user."""

    def __init__(
        self, success: bool = True, data: Any = None, error: str | None = None, fallback: str | None = None
    ) -> None:
        self.success = success
        self.data = data
        self.error = error
        self.fallback = fallback

    def __repr__(self) -> str:
        return f"SkillResult({self.success!r}, {self.data!r}, {self.error!r}, {self.fallback!r})"
