"""The gRPC service that routers call."""

import asyncio
import hmac
import threading
from functools import partial
from typing import Any

import grpc

from skillway._frames import MAX_PAYLOAD_BYTES, PART_BYTES, Outbox
from skillway._json import as_field
from skillway._runner import Reply, Runner, not_started
from skillway.v1 import worker_pb2 as wire
from skillway.v1.call_pb2 import Draining, Progress

# Calls are still taken this long after `Draining`. They may have been on their way when it was sent.
_DRAIN_NOTICE = 5

Rpc = grpc.aio.ServicerContext[Any, Any]


class WorkerService:
    def __init__(self, runner: Runner, call_token: str) -> None:
        self._runner = runner
        self._authorization = f"Bearer {call_token}".encode()
        self._streams: set[_Stream] = set()
        self._draining = False

    def drain(self) -> None:
        self._draining = True
        for stream in self._streams:
            stream.drain()

    async def _admit(self, rpc: Rpc) -> None:
        presented = dict(rpc.invocation_metadata() or ()).get("authorization", "")
        if not hmac.compare_digest(str(presented).encode(), self._authorization):
            await rpc.abort(grpc.StatusCode.UNAUTHENTICATED, "a worker takes calls only from routers")

    async def Execute(self, call: wire.ExecuteRequest, rpc: Rpc) -> wire.ExecuteResponse:
        await self._admit(rpc)
        response, output = await self._runner.run(call, call.arguments_json, None)
        if output:
            response.output_json = as_field(output)
        return response

    async def ExecuteStream(self, _: object, rpc: Rpc) -> None:
        await self._admit(rpc)
        await rpc.send_initial_metadata(())
        stream = _Stream(self._runner, rpc)
        self._streams.add(stream)
        if self._draining:
            stream.drain()
        try:
            async for frame in stream.outbox:
                await rpc.write(frame)
        finally:
            self._streams.discard(stream)
            stream.abort()

    async def ReadFile(self, request: wire.ReadFileRequest, rpc: Rpc) -> None:
        await self._admit(rpc)
        await rpc.abort(grpc.StatusCode.NOT_FOUND, f"{request.skill} has no instructions or files")


class _Stream:
    """The calls of one router connection."""

    def __init__(self, runner: Runner, rpc: Rpc) -> None:
        self.outbox = Outbox(lambda call_id, piece: wire.ExecuteStreamResponse(id=call_id, output_part=piece))
        self._runner = runner
        self._running: dict[int, asyncio.Task[None]] = {}
        # Arguments that are coming in pieces; None once their call has been refused.
        self._arriving: dict[int, list[str] | None] = {}
        self._arriving_size = 0
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._reader = asyncio.create_task(self._read(rpc))
        self._reader.add_done_callback(lambda _: self._close_if_done())

    def drain(self) -> None:
        self.outbox.push(wire.ExecuteStreamResponse(draining=Draining()))
        self._loop.call_later(_DRAIN_NOTICE, self._reader.cancel)

    def abort(self) -> None:
        for task in (self._reader, *self._running.values()):
            task.cancel()

    async def _read(self, rpc: Rpc) -> None:
        while isinstance(frame := await rpc.read(), wire.ExecuteStreamRequest):
            match frame.WhichOneof("frame"):
                case "call":
                    if (pieces := self._take_pieces(frame.id)) is not None:
                        arguments_json = "".join(pieces) + frame.call.arguments_json
                        self._running[frame.id] = self._loop.create_task(self._run(frame, arguments_json))
                case "arguments_part":
                    self._add_piece(frame.id, frame.arguments_part)
                case "cancel":
                    self._take_pieces(frame.id)
                    self.outbox.discard_pieces(frame.id)
                    if task := self._running.pop(frame.id, None):
                        task.cancel()
            if self.outbox.backed_up:
                await self.outbox.emptied()

    def _add_piece(self, call_id: int, piece: str) -> None:
        if (pieces := self._arriving.setdefault(call_id, [])) is None:
            return
        pieces.append(piece)
        self._arriving_size += len(piece)
        if self._arriving_size > 2 * MAX_PAYLOAD_BYTES:
            self._take_pieces(call_id)
            self._arriving[call_id] = None
            self._answer(call_id, not_started("too many large arguments"))

    def _take_pieces(self, call_id: int) -> list[str] | None:
        pieces = self._arriving.pop(call_id, [])
        self._arriving_size -= sum(map(len, pieces or ()))
        return pieces

    async def _run(self, frame: wire.ExecuteStreamRequest, arguments_json: str) -> None:
        reply = await self._runner.run(frame.call, arguments_json, partial(self._report, frame.id))
        if self._running.pop(frame.id, None):
            self._answer(frame.id, reply)
        self._close_if_done()

    def _answer(self, call_id: int, reply: Reply) -> None:
        response, output = reply
        frame = wire.ExecuteStreamResponse(id=call_id, result=response)
        if len(output) > PART_BYTES:
            return self.outbox.push_in_pieces(call_id, output, frame)
        if output:
            frame.result.output_json = as_field(output)
        self.outbox.push(frame, len(output))

    def _report(self, call_id: int, progress: Progress) -> None:
        if call_id not in self._running or self.outbox.backed_up:
            return
        if threading.get_ident() == self._thread:
            self.outbox.push(wire.ExecuteStreamResponse(id=call_id, progress=progress))
        else:
            self._loop.call_soon_threadsafe(self._report, call_id, progress)

    def _close_if_done(self) -> None:
        if not self._running and self._reader.done():
            self.outbox.close()
