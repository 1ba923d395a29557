"""What both ends of a call stream share: its limits, and the queue of frames to write."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import chain
from typing import Generic, TypeVar

from skillway._json import as_field

MAX_PAYLOAD_BYTES = 64 << 20
ENVELOPE_BYTES = 256 << 10
MAX_MESSAGE_BYTES = MAX_PAYLOAD_BYTES + ENVELOPE_BYTES
MAX_OPEN_CALLS = 16_384
PART_BYTES = 64 << 10

_MAX_QUEUED_FRAMES = 4096
_MAX_QUEUED_BYTES = 16 << 20

Frame = TypeVar("Frame")


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of `text`, without the lone surrogates that protobuf refuses."""
    return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore")


def _pieces(utf8: bytes) -> Iterator[bytes]:
    end = 0
    while (start := end) < len(utf8):
        end += PART_BYTES
        while end < len(utf8) and utf8[end] & 0xC0 == 0x80:  # inside a character
            end -= 1
        yield utf8[start:end]


class Outbox(Generic[Frame]):
    """Frames that wait to be written. Small ones go first; large payloads follow a piece at a time."""

    def __init__(self, part: Callable[[int, str], Frame]) -> None:
        self._part = part
        self._small: deque[tuple[Frame, int]] = deque()
        self._large: dict[int, tuple[Iterator[Frame], int]] = {}
        self._bytes = 0
        self._closed = False
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()

    def push(self, frame: Frame, size: int = 0) -> None:
        self._small.append((frame, size))
        self._bytes += size
        self._filled.set()

    def push_in_pieces(self, call_id: int, payload: bytes, last: Frame) -> None:
        frames = chain((self._part(call_id, as_field(piece)) for piece in _pieces(payload)), [last])
        self._large[call_id] = (frames, len(payload))
        self._bytes += len(payload)
        self._filled.set()

    def discard_pieces(self, call_id: int) -> None:
        if call_id in self._large:
            self._bytes -= self._large.pop(call_id)[1]

    def close(self) -> None:
        """Ends the iteration once the queue is empty."""
        self._closed = True
        self._filled.set()

    @property
    def backed_up(self) -> bool:
        return len(self._small) >= _MAX_QUEUED_FRAMES or self._bytes >= _MAX_QUEUED_BYTES

    async def emptied(self) -> None:
        self._emptied.clear()
        await self._emptied.wait()

    async def __aiter__(self) -> AsyncIterator[Frame]:
        while True:
            if self._small:
                frame, size = self._small.popleft()
                self._bytes -= size
                yield frame
            elif self._large:
                call_id, (frames, _) = next(iter(self._large.items()))
                if (piece := next(frames, None)) is None:
                    self.discard_pieces(call_id)
                else:
                    yield piece
            elif self._closed:
                return
            else:
                self._emptied.set()
                self._filled.clear()
                await self._filled.wait()
