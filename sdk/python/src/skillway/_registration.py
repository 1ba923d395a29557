"""Telling a registry about the worker's skills, and keeping its lease."""

import asyncio
import itertools
import logging
import random
import secrets
from collections.abc import Iterable, Iterator

import pydantic_core

from skillway import errors
from skillway._json import as_field
from skillway._peers import Peers
from skillway._skill import Skill
from skillway.v1 import registry_pb2 as wire
from skillway.v1.registry_pb2_grpc import RegistryStub

# A batch of contracts stays well under the 4 MiB that a request holds.
_BATCH_BYTES = 1 << 20
_BATCH_SKILLS = 1000
_REGISTER_PATIENCE = 15
_HEARTBEAT_PATIENCE = 1.5

log = logging.getLogger("skillway")


class Registration:
    def __init__(
        self, registries: Peers[RegistryStub], skills: Iterable[Skill], build_id: str, address: str, call_token: str
    ) -> None:
        self._registries = registries
        self._contracts = [pydantic_core.to_json(skill.contract) for skill in skills]
        self._build_id, self._address, self._call_token = build_id, address, call_token
        self._worker_id = secrets.token_hex(8)
        self._interval = 1.0

    async def join(self) -> None:
        """Registers, waiting for a registry if none is up."""
        for failures in itertools.count():
            try:
                return await self._register()
            except (errors.Unavailable, errors.NotLeader, errors.UnknownForm) as error:
                if failures % 10 == 0:
                    log.warning("waiting for a registry: %s", error.message)
            await asyncio.sleep(_backoff(0.05, 1, failures))

    async def keep_alive(self) -> None:
        failures = 0
        while True:
            await asyncio.sleep(_backoff(self._interval / 8, self._interval, failures) if failures else self._interval)
            try:
                await self._renew()
                failures = 0
            except (errors.MeshError, ValueError) as error:
                if failures % 30 == 0:
                    log.warning("cannot renew the lease; calls are still served: %s", error)
                failures += 1

    async def leave(self) -> None:
        request = wire.DeregisterRequest(worker_id=self._worker_id)
        try:
            await self._registries.request(lambda registry: registry.Deregister, request, _HEARTBEAT_PATIENCE)
        except errors.MeshError as error:
            log.warning("cannot deregister, so the lease is left to lapse: %s", error)

    async def _renew(self) -> None:
        request = wire.HeartbeatRequest(worker_id=self._worker_id)
        try:
            await self._registries.request(lambda registry: registry.Heartbeat, request, _HEARTBEAT_PATIENCE)
        except errors.NotRegistered:
            await self._register()

    async def _register(self) -> None:
        offers = []
        for batch in self._batches():
            stored = await self._send(batch, contracts_only=True)
            offers += [wire.SkillOffer(form_id=each.form_id, build_id=self._build_id) for each in stored.results]
        response = await self._send(offers, contracts_only=False)
        self._interval = max(response.heartbeat_interval_ms, 100) / 1000

    def _batches(self) -> Iterator[list[wire.SkillOffer]]:
        batch: list[wire.SkillOffer] = []
        size = 0
        for contract in self._contracts:
            batch.append(wire.SkillOffer(contract_json=as_field(contract)))
            size += len(contract)
            if size >= _BATCH_BYTES or len(batch) == _BATCH_SKILLS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    async def _send(self, offers: list[wire.SkillOffer], contracts_only: bool) -> wire.RegisterResponse:
        request = wire.RegisterRequest(
            worker_id=self._worker_id,
            address=self._address,
            call_token=self._call_token,
            serves_stream=True,
            skills=offers,
            contracts_only=contracts_only,
        )
        response: wire.RegisterResponse = await self._registries.request(
            lambda registry: registry.Register, request, _REGISTER_PATIENCE
        )
        return response


def _backoff(base: float, most: float, failures: int) -> float:
    return min(base * (1 << min(failures, 20)), most) * random.uniform(0.5, 1)
