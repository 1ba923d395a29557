"""Threads for plain handlers."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Gives each job a thread at once, so that a blocked one holds up no other.

    Unlike a ThreadPoolExecutor's, they do not keep the process alive once the drain time is over.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Callable[[Any], None]] | None] = SimpleQueue()
        self._idle = 0
        self._started = 0

    def submit(self, job: Callable[[], T], done: Callable[[T], None]) -> None:
        """Runs `job`, which must not raise, and then `done` on this event loop."""
        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=self._work, args=[asyncio.get_running_loop()], name="skillway", daemon=True).start()
            self._started += 1
        variables = contextvars.copy_context()
        self._jobs.put((lambda: variables.run(job), done))

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self, loop: asyncio.AbstractEventLoop) -> None:
        for job, done in iter(self._jobs.get, None):
            result = job()
            with suppress(RuntimeError):  # The worker has stopped, and its loop is closed.
                loop.call_soon_threadsafe(self._finish, done, result)
            del job, done, result

    def _finish(self, done: Callable[[T], None], result: T) -> None:
        self._idle += 1
        done(result)
