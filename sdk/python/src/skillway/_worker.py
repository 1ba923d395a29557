"""The worker: serves skills to routers and keeps them registered."""

import asyncio
import inspect
import os
import secrets
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar, Unpack, overload

import grpc

from skillway._build_id import build_id
from skillway._contract import Contract
from skillway._errors import MeshError, SetupError
from skillway._frames import MAX_MESSAGE_BYTES
from skillway._listen import bind
from skillway._peers import Peers
from skillway._registration import Registration
from skillway._runner import Runner
from skillway._service import WorkerService
from skillway._settings import Tls, addresses, count, seconds, setting, switch, tls_settings
from skillway._skill import Skill
from skillway.v1.registry_pb2_grpc import RegistryStub
from skillway.v1.worker_pb2_grpc import add_WorkerServicer_to_server

Function = TypeVar("Function", bound=Callable[..., Any])

# After deregistering, how long the worker stays open for the routers that have yet to hear of it.
_NEWS_DELAY = 0.1

_SERVER_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # By default a second worker could bind the same port, and take half of this one's connections.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.keepalive_time_ms", 30_000),
]


class Worker:
    """A set of skills. A setting that is not given comes from its SKILLWAY_* variable."""

    def __init__(
        self,
        *,
        registry: str | Sequence[str] | None = None,
        listen: str | None = None,
        advertise: str | None = None,
        token: str | None = None,
        tls: Tls | None = None,
        allow_plaintext: bool | None = None,
        build_id: str | None = None,
        max_calls: int | None = None,
        drain_time: float | None = None,
    ) -> None:
        self._registries = addresses(registry or setting("REGISTRY", "http://127.0.0.1:7410"))
        self._listen = listen or setting("LISTEN", "127.0.0.1:0")
        self._advertise = advertise or setting("ADVERTISE")
        self._token = token or setting("TOKEN")
        self._tls = tls or tls_settings()
        self._allow_plaintext = switch("ALLOW_PLAINTEXT") if allow_plaintext is None else allow_plaintext
        self._build_id = build_id or setting("BUILD_ID")
        self._max_calls = max_calls or count("MAX_CALLS", "4096")
        self._drain_time = seconds("DRAIN_TIME", "60s") if drain_time is None else drain_time
        self._skills: dict[tuple[str, str | None], Skill] = {}
        self._latest: dict[str, Skill] = {}
        self._start_hooks: list[Callable[[], Any]] = []
        self._stop_hooks: list[Callable[[], Any]] = []

    @overload
    def skill(self, function: Function, /, *, raw: bool = False, **contract: Unpack[Contract]) -> Function: ...
    @overload
    def skill(self, /, *, raw: bool = False, **contract: Unpack[Contract]) -> Callable[[Function], Function]: ...

    def skill(self, function: Any = None, /, *, raw: bool = False, **contract: Unpack[Contract]) -> Any:
        """Adds a function as a skill (see `Skill`), and returns it unchanged."""

        def add(function: Function) -> Function:
            self.add(Skill(function, raw=raw, **contract))
            return function

        if isinstance(function, str):
            raise SetupError(f"a skill is renamed with a keyword: @worker.skill(name={function!r})")
        return add(function) if function else add

    def add(self, skill: Skill) -> None:
        """Adds a skill that was defined elsewhere."""
        if self._skills.setdefault((skill.name, skill.contract.get("version")), skill) is not skill:
            raise SetupError(f"the worker has two skills named {skill.name}")
        self._latest[skill.name] = skill

    def __getitem__(self, name: str) -> Skill:
        """The skill with this name; of several versions, the one added last."""
        return self._latest[name]

    def on_start(self, hook: Function) -> Function:
        """Runs a plain or async function before the worker registers. If it raises, the worker does not start."""
        self._start_hooks.append(hook)
        return hook

    def on_stop(self, hook: Function) -> Function:
        """Runs a plain or async function after the last call has ended."""
        self._stop_hooks.append(hook)
        return hook

    def run(self) -> None:
        """Serves until SIGTERM or SIGINT, then drains. A second signal ends the process at once."""
        try:
            asyncio.run(self._serve_until_signal())
        except (MeshError, SetupError) as error:
            sys.exit(f"skillway: {error}")

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Serves on the running event loop for the length of an `async with`, which gets the worker's URL."""
        skills = list(self._skills.values())
        registries = Peers(self._registries, self._token, self._tls, RegistryStub)
        call_token = secrets.token_hex(24)
        runner = Runner(skills, self._max_calls)
        service = WorkerService(runner, call_token)
        server = grpc.aio.server(options=_SERVER_OPTIONS)
        add_WorkerServicer_to_server(service, server)
        url = bind(server, self._listen, self._advertise, self._tls, bool(self._token), self._allow_plaintext)
        await _run_hooks(self._start_hooks)
        async with AsyncExitStack() as stopping:
            stopping.push_async_callback(_run_hooks, self._stop_hooks)
            stopping.push_async_callback(registries.close)
            await server.start()
            stopping.push_async_callback(self._drain, server, service, runner)
            registration = Registration(registries, skills, self._build_id or build_id(skills), url, call_token)
            await registration.join()
            stopping.push_async_callback(asyncio.sleep, _NEWS_DELAY)
            stopping.push_async_callback(registration.leave)
            stopping.callback(asyncio.create_task(registration.keep_alive()).cancel)
            yield url

    async def _drain(self, server: grpc.aio.Server, service: WorkerService, runner: Runner) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._drain_time
        service.drain()
        await server.stop(self._drain_time)
        await runner.close(deadline - loop.time())

    async def _serve_until_signal(self) -> None:
        async def serve() -> None:
            async with self.serving() as url:
                print(f"skillway: serving {len(self._skills)} skills at {url}", file=sys.stderr)
                await asyncio.Future()

        task = asyncio.create_task(serve())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: os._exit(130) if task.cancelling() else task.cancel()
            )
        with suppress(asyncio.CancelledError):
            await task


async def _run_hooks(hooks: list[Callable[[], Any]]) -> None:
    for hook in hooks:
        if inspect.isawaitable(result := hook()):
            await result
