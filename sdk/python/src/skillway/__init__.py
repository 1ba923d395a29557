"""Write Skillway workers and call the router."""

from skillway import errors
from skillway._blocking import Client
from skillway._call import Answer, CallOptions
from skillway._client import AsyncClient
from skillway._context import Context
from skillway._contract import Contract
from skillway._errors import MeshError, RetryableError, SetupError, SkillError, Violation
from skillway._settings import Tls
from skillway._skill import Skill
from skillway._worker import Worker
from skillway.v1.call_pb2 import Progress
from skillway.v1.selection_pb2 import Verdict

__all__ = [
    "Answer",
    "AsyncClient",
    "CallOptions",
    "Client",
    "Context",
    "Contract",
    "MeshError",
    "Progress",
    "RetryableError",
    "SetupError",
    "Skill",
    "SkillError",
    "Tls",
    "Verdict",
    "Violation",
    "Worker",
    "errors",
]
