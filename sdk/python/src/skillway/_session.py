"""A client's stream: opens it, and moves calls to another router when that is safe."""

import asyncio
import time

from skillway import errors
from skillway._call import Answer, CallOptions
from skillway._call_stream import CallStream, StreamLost
from skillway._errors import outcome_unknown
from skillway._peers import Peers
from skillway.v1.router_pb2 import InvokeRequest, ListSkillsRequest
from skillway.v1.router_pb2_grpc import RouterStub

# How often a call or a plan is moved to another router.
MAX_MOVES = 4
_OPEN_PATIENCE = 3
# The router gets this long past the deadline to report it, as its error has the run id.
_DEADLINE_GRACE = 0.25


async def find_router(routers: Peers[RouterStub]) -> None:
    """Connects with a harmless request: gRPC does not tell a refused connection from one that broke mid-call."""
    try:
        await routers.request(lambda router: router.ListSkills, ListSkillsRequest(page_size=1), _OPEN_PATIENCE)
    except errors.MeshError as error:
        error.status, error.handler = "rejected", "never_ran"
        raise


class Session:
    def __init__(self, routers: Peers[RouterStub]) -> None:
        self._routers = routers
        self._stream: CallStream | None = None
        self._opening: asyncio.Task[CallStream] | None = None

    def close(self) -> None:
        if self._stream:
            self._stream.retire()

    async def call(self, request: InvokeRequest, arguments: bytes, options: CallOptions) -> Answer:
        timeout = options.get("timeout")
        if timeout is None:
            return await self._send(request, arguments, options, None)
        try:
            async with asyncio.timeout(max(timeout, 0) + _DEADLINE_GRACE):
                return await self._send(request, arguments, options, time.monotonic() + timeout)
        except TimeoutError:
            raise errors.Timeout("no router answered by the deadline", "timeout", handler="may_have_run") from None

    async def _send(
        self, request: InvokeRequest, arguments: bytes, options: CallOptions, deadline: float | None
    ) -> Answer:
        """Sends the call again only when it was never sent, the router says that it never began, or it has a key."""
        lost: errors.MeshError | None = None
        moves = 0
        while True:
            stream = None
            try:
                stream = self._stream if self._stream and self._stream.takes_calls else await self._reopen()
                if deadline is not None:
                    request.timeout_ms = int(max(1, min(1000 * (deadline - time.monotonic()), 1 << 40)))
                return await stream.call(request, arguments, options.get("on_progress"))
            except StreamLost as cause:
                lost = outcome_unknown(str(cause))
                if not request.idempotency_key or moves == MAX_MOVES:
                    raise lost from None
            except errors.MeshError as error:
                if not error.never_ran:
                    raise
                if not stream or not isinstance(error, errors.Unavailable) or moves == MAX_MOVES:
                    # A refusal of a later try says nothing of the one that was lost.
                    raise lost or error from None
            moves += 1
            if stream:
                stream.retire()

    async def _reopen(self) -> CallStream:
        if not self._opening or self._opening.done():
            self._opening = asyncio.create_task(self._open())
        return await asyncio.shield(self._opening)

    async def _open(self) -> CallStream:
        if self._stream:
            await self._routers.abandon(self._stream.connection)
        await find_router(self._routers)
        self._stream = CallStream(self._routers)
        return self._stream
