"""Interchangeable servers, and a connection to one of them."""

import asyncio
import random
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Generic, TypeVar

import grpc

from skillway import errors
from skillway._errors import SetupError, from_status
from skillway._frames import MAX_MESSAGE_BYTES
from skillway._settings import Address, Tls, client_credentials, host_and_port

Stub = TypeVar("Stub")
T = TypeVar("T")
Metadata = tuple[tuple[str, str], ...]

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 5_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, this is the time that connecting may take.
    ("grpc.min_reconnect_backoff_ms", 2_000),
    # A new channel must connect now, rather than share the last one's backoff.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config", '{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}'),
]


class Connection(Generic[Stub]):
    """A channel that closes when its last user releases it."""

    def __init__(self, address: Address, tls: Tls, stub: Callable[[grpc.aio.Channel], Stub]) -> None:
        target = f"dns:///{host_and_port(address.host, address.port)}"
        if address.tls:
            self._channel = grpc.aio.secure_channel(target, client_credentials(tls), _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.aio.insecure_channel(target, _CHANNEL_OPTIONS)
        self.address = address
        self.stub = stub(self._channel)
        self.loop = asyncio.get_running_loop()
        self.users = 1

    async def release(self) -> None:
        self.users -= 1
        if not self.users:
            await self._channel.close()


class Peers(Generic[Stub]):
    def __init__(
        self, addresses: list[Address], token: str, tls: Tls, stub: Callable[[grpc.aio.Channel], Stub]
    ) -> None:
        if not addresses:
            raise SetupError("no address is set")
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            raise SetupError("the token has a character that no token has")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._addresses = random.sample(addresses, len(addresses))
        self._tls, self._stub = tls, stub
        self._leader: Address | None = None
        self._current: Connection[Stub] | None = None

    def acquire(self) -> Connection[Stub]:
        """The current connection, which the caller must release."""
        if not self._current or self._current.loop is not asyncio.get_running_loop():
            self._current = Connection(self._leader or self._addresses[0], self._tls, self._stub)
        self._current.users += 1
        return self._current

    async def abandon(self, connection: Connection[Stub] | None, leader: str = "") -> None:
        """Moves later requests to another server. Those that are under way go on."""
        if connection and connection is self._current:
            self._current = None
            self._leader = Address.parse(leader) if leader else None
            self._addresses.sort(key=lambda address: address == connection.address)
            await connection.release()

    async def close(self) -> None:
        await self.abandon(self._current)

    async def request(
        self,
        method: Callable[[Stub], Callable[..., Awaitable[T]]],
        message: Any,
        patience: float | None,
        metadata: Metadata = (),
        repeatable: bool = True,
    ) -> T:
        """Makes a unary request, leaving a server that is unavailable, does not lead, or is slower than `patience`."""
        tries_left = len(self._addresses) + 1
        while True:
            connection = self.acquire()
            try:
                return await method(connection.stub)(message, timeout=patience, metadata=self.metadata + metadata)
            except grpc.aio.AioRpcError as failed:
                error = from_status(failed)
                if error.reason not in ("UNAVAILABLE", "NOT_LEADER"):
                    raise error from None
                await self.abandon(connection, error.leader)
                if not tries_left or not (repeatable or error.never_ran):
                    error.message = f"{connection.address}: {error.message}"
                    raise error from None
                tries_left -= 1
            finally:
                await connection.release()

    async def follow(
        self, method: Callable[[Stub], Callable[..., Any]], message: Any, metadata: Metadata
    ) -> AsyncGenerator[Any, None]:
        """The messages of a server's stream, which is for the reader to close: any other end is an error."""
        connection = self.acquire()
        rpc = method(connection.stub)(message, metadata=self.metadata + metadata)
        try:
            error: errors.MeshError = errors.Unavailable("the stream ended early", "failed", handler="may_have_run")
            try:
                async for response in rpc:
                    yield response
            except grpc.aio.AioRpcError as failed:
                error = from_status(failed)
            if isinstance(error, errors.Unavailable):
                await self.abandon(connection)
            raise error
        finally:
            rpc.cancel()
            await connection.release()
