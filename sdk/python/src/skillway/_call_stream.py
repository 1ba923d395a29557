"""Many calls on one InvokeStream."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import grpc

from skillway import errors
from skillway._call import Answer
from skillway._errors import from_frame
from skillway._frames import MAX_OPEN_CALLS, MAX_PAYLOAD_BYTES, PART_BYTES, Outbox
from skillway._json import as_field
from skillway._peers import Peers
from skillway.v1 import router_pb2 as wire
from skillway.v1.call_pb2 import Cancel, Progress
from skillway.v1.router_pb2_grpc import RouterStub

# When a loop shuts down, gRPC's thread has yet to report the cancelled stream to it, and logs an error if the loop is
# closed by then. It offers nothing to await.
_CANCEL_GRACE = 0.1


class StreamLost(Exception):
    """The stream ended after the call was written."""


@dataclass(slots=True)
class _OpenCall:
    ending: asyncio.Future[wire.InvokeStreamResponse]
    on_progress: Callable[[Progress], None] | None
    pieces: list[str] = field(default_factory=list)
    size: int = 0
    sent: bool = False
    answered: bool = False


class CallStream:
    def __init__(self, routers: Peers[RouterStub]) -> None:
        self.connection = routers.acquire()
        self.takes_calls = True
        self._rpc = self.connection.stub.InvokeStream(metadata=routers.metadata)
        self._outbox = Outbox(lambda call_id, piece: wire.InvokeStreamRequest(id=call_id, arguments_part=piece))
        self._calls: dict[int, _OpenCall] = {}
        self._ids = itertools.count(1)
        self.task = asyncio.create_task(self._run())

    async def call(
        self, request: wire.InvokeRequest, arguments: bytes, on_progress: Callable[[Progress], None] | None
    ) -> Answer:
        if not self.takes_calls:
            raise errors.Unavailable("the router closed the stream")
        if len(self._calls) >= MAX_OPEN_CALLS:
            raise errors.Overloaded(f"a client has {MAX_OPEN_CALLS} open calls at most")
        call_id = next(self._ids)
        frame = wire.InvokeStreamRequest(id=call_id, call=request)
        if len(arguments) > PART_BYTES:
            self._outbox.push_in_pieces(call_id, arguments, frame)
        else:
            frame.call.arguments_json = as_field(arguments)
            self._outbox.push(frame)
        call = self._calls[call_id] = _OpenCall(self.connection.loop.create_future(), on_progress)
        try:
            ending = await call.ending
        finally:
            del self._calls[call_id]
            if not (call.sent and call.answered):
                self._outbox.discard_pieces(call_id)
                self._outbox.push(wire.InvokeStreamRequest(id=call_id, cancel=Cancel()))
            if not self.takes_calls:
                self.retire()
        if ending.HasField("error"):
            raise from_frame(ending.error)
        return Answer("".join(call.pieces) + ending.result.output_json, ending.result)

    def retire(self) -> None:
        """Takes no more calls, and closes the stream when the open ones have ended."""
        self.takes_calls = False
        if not self._calls:
            self._outbox.close()

    async def _run(self) -> None:
        writer = asyncio.create_task(self._write())
        cause = "the stream was closed"
        try:
            while isinstance(frame := await self._rpc.read(), wire.InvokeStreamResponse):
                self._take(frame)
        except grpc.aio.AioRpcError as failed:
            cause = failed.details() or cause
        finally:
            self.takes_calls = False
            writer.cancel()
            self._rpc.cancel()
            for call in self._calls.values():
                if not call.ending.done():
                    call.ending.set_exception(StreamLost(cause) if call.sent else errors.Unavailable(cause))
            await self.connection.release()
            if (task := asyncio.current_task()) and task.cancelling():
                await asyncio.sleep(_CANCEL_GRACE)

    async def _write(self) -> None:
        # The reader sees the same failure, and ends the calls.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            async for frame in self._outbox:
                if self._rpc.done():
                    return
                if frame.HasField("call"):
                    if not (call := self._calls.get(frame.id)):
                        continue
                    call.sent = True
                await self._rpc.write(frame)
            await self._rpc.done_writing()

    def _take(self, frame: wire.InvokeStreamResponse) -> None:
        kind = frame.WhichOneof("frame")
        call = self._calls.get(frame.id)
        if kind == "draining":
            self.retire()
        elif not call or call.ending.done():
            pass
        elif kind in ("result", "error"):
            call.answered = True
            call.ending.set_result(frame)
        elif kind == "output_part":
            call.pieces.append(frame.output_part)
            call.size += len(frame.output_part)
            if call.size > MAX_PAYLOAD_BYTES:
                call.ending.set_exception(errors.TooLarge("the result is over 64 MiB", "failed", handler="ran"))
        elif kind == "progress" and call.on_progress:
            # Scheduled, so that an exception in it is logged and spares the stream.
            self.connection.loop.call_soon(call.on_progress, frame.progress)
