"""The client for code that does not use asyncio."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from skillway._client import AsyncClient
from skillway._errors import SetupError
from skillway._settings import Tls
from skillway.v1.router_pb2 import WatchSkillsResponse

P = ParamSpec("P")
T = TypeVar("T")

_starting = threading.Lock()


@functools.cache
def _background_loop() -> tuple[asyncio.AbstractEventLoop, int]:
    """The loop, and the process that has its thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="skillway-client", daemon=True).start()
    return loop, os.getpid()


def _wait(work: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop, process_id = _background_loop()
    if process_id != os.getpid():
        work.close()
        raise SetupError("gRPC does not survive a fork: fork before the first call, or start processes with `spawn`")
    running = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return running.result()
    finally:
        # After Ctrl-C, this stops the call.
        running.cancel()


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def wait(client: "Client", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return _wait(method(client._client, *arguments, **keywords))

    return wait


class Client:
    """`AsyncClient` with blocking methods. Any number of threads may share one, and so share its stream."""

    def __init__(
        self,
        router: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        tls: Tls | None = None,
        user_token: str = "",
    ) -> None:
        self._client = AsyncClient(router, token=token, tls=tls, user_token=user_token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def watch_skills(self) -> Iterator[WatchSkillsResponse]:
        """The list of skills, then every change to it. When the router goes away it raises `Unavailable`."""
        # Once dropped, the generator is closed by the loop that it ran on.
        watch = self._client.watch_skills()

        async def next_change() -> WatchSkillsResponse:
            return await anext(watch)

        while True:
            yield _wait(next_change())

    call = _blocking(AsyncClient.call)
    invoke = _blocking(AsyncClient.invoke)
    select = _blocking(AsyncClient.select)
    ask = _blocking(AsyncClient.ask)
    feedback = _blocking(AsyncClient.feedback)
    run_plan = _blocking(AsyncClient.run_plan)
    tools = _blocking(AsyncClient.tools)
    run_tool_calls = _blocking(AsyncClient.run_tool_calls)
    list_skills = _blocking(AsyncClient.list_skills)
    get_skill = _blocking(AsyncClient.get_skill)
    read_skill = _blocking(AsyncClient.read_skill)
    wait_approval = _blocking(AsyncClient.wait_approval)
    confirm_approval = _blocking(AsyncClient.confirm_approval)
    close = _blocking(AsyncClient.close)
