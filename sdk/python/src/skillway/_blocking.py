"""The client for code that does not use asyncio."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from skillway._client import AsyncClient
from skillway._settings import Tls

P = ParamSpec("P")
T = TypeVar("T")


@functools.cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="skillway-client", daemon=True).start()
    return loop


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def wait(client: "Client", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        running = asyncio.run_coroutine_threadsafe(method(client._client, *arguments, **keywords), client._loop)
        try:
            return running.result()
        finally:
            # After Ctrl-C, this stops the call.
            running.cancel()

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
        self._loop = _background_loop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    call = _blocking(AsyncClient.call)
    invoke = _blocking(AsyncClient.invoke)
    select = _blocking(AsyncClient.select)
    ask = _blocking(AsyncClient.ask)
    run_plan = _blocking(AsyncClient.run_plan)
    tools = _blocking(AsyncClient.tools)
    run_tool_calls = _blocking(AsyncClient.run_tool_calls)
    list_skills = _blocking(AsyncClient.list_skills)
    get_skill = _blocking(AsyncClient.get_skill)
    read_skill = _blocking(AsyncClient.read_skill)
    wait_approval = _blocking(AsyncClient.wait_approval)
    confirm_approval = _blocking(AsyncClient.confirm_approval)
    close = _blocking(AsyncClient.close)
