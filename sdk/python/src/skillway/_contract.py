"""The fields of a contract. The registry checks them, so one that is missing here passes through too."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict


class Retry(TypedDict):
    max_attempts: int
    backoff: NotRequired[str]


class RateLimit(TypedDict, total=False):
    rate: str
    burst: int
    per_caller: str


Cache = TypedDict("Cache", {"class": Literal["pure", "fresh", "user"], "ttl": NotRequired[str]})


class Check(TypedDict):
    name: str
    expression: str
    severity: NotRequired[str]


class Contract(TypedDict, total=False):
    """What `skill.yaml` would say. Times are text, such as `500ms`."""

    name: str
    version: str
    description: str
    when_to_use: str
    when_not_to_use: str
    tags: Sequence[str]
    keywords: Sequence[str]
    requires_tags: Sequence[str]
    examples: Sequence[str]
    priority: int
    prefer_over: Sequence[str]
    optional: bool
    input_schema: Mapping[str, Any]
    output_schema: Mapping[str, Any]
    aliases: Mapping[str, Mapping[str, Any]]
    preconditions: Sequence[Check]
    assertions: Sequence[Check]
    redact: Sequence[str]
    summary: str
    side_effects: Sequence[str]
    idempotent: bool
    permissions: Sequence[str]
    credentials: Sequence[str]
    timeout: str
    retry: Retry
    rate_limit: RateLimit
    max_concurrency: int
    cold_start: str
    cache: Cache
    fallback: Mapping[str, Any]
    cost: Mapping[str, Any]
    dependencies: Sequence[str]
    variants: Sequence[Mapping[str, Any]]
    state_machine: Mapping[str, Any]
    observability: Mapping[str, Any]
