"""One role in the benchmark that sdk/tests/bench_rig.py describes. Each imports only what it uses."""

import asyncio
import json
import os
import sys
import time
from functools import partial
from pathlib import Path

role, address, number, *seconds = sys.argv[1:]


async def add(a: int, b: int) -> int:
    return a + b


def serve_skills():
    from pydantic import BaseModel

    from skillway import Worker

    class Record(BaseModel):
        id: int
        name: str
        tags: list[str]

    class Payload(BaseModel):
        text: str
        records: list[Record]
        floats: list[float]
        ids: list[int]

    async def echo(text: str, records: list[Record], floats: list[float], ids: list[int]) -> Payload:
        return Payload(text=text, records=records, floats=floats, ids=ids)

    worker = Worker()
    for function in (add, echo) if role == "worker" else ():
        worker.skill(function, side_effects=[])
    for index in range(int(number)):
        worker.skill(add, name=f"add_{index}", description=f"Adds two numbers for team {index}.", side_effects=[])
    worker.run()


def plain_grpc():
    """gRPC, the generated code without the SDK around it, and the TLS files if there are any."""
    import types

    import grpc

    sys.modules["skillway"] = types.ModuleType("skillway")
    sys.modules["skillway"].__path__ = [str(Path(__file__).parents[2] / "src/skillway")]
    from skillway.v1 import worker_pb2, worker_pb2_grpc

    files = filter(None, (os.environ.get(f"SKILLWAY_TLS_{name}") for name in ("CA", "KEY", "CERT")))
    return grpc, worker_pb2, worker_pb2_grpc, [Path(file).read_bytes() for file in files]


def printed(value):
    return json.dumps(value, ensure_ascii=False)


async def serve_plain():
    grpc, messages, stubs, pems = plain_grpc()

    class Plain(stubs.WorkerServicer):
        async def Execute(self, request, context):
            arguments = json.loads(request.arguments_json)
            result = await add(**arguments) if request.skill == "add" else arguments
            return messages.ExecuteResponse(output_json=printed(result))

    server = grpc.aio.server()
    stubs.add_WorkerServicer_to_server(Plain(), server)
    if pems:
        server.add_secure_port(address, grpc.ssl_server_credentials([pems[1:]], pems[0], True))
    else:
        server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


class PlainClient:
    def __init__(self):
        grpc, self.messages, stubs, pems = plain_grpc()
        secure = partial(grpc.aio.secure_channel, credentials=grpc.ssl_channel_credentials(*pems)) if pems else None
        self.stub = stubs.WorkerStub((secure or grpc.aio.insecure_channel)(address))

    async def call(self, skill, arguments, timeout=None):
        request = self.messages.ExecuteRequest(skill=skill, arguments_json=printed(arguments))
        return json.loads((await self.stub.Execute(request, timeout=timeout)).output_json)


async def load(lanes, length):
    async def repeat(step):
        times = []
        while not times or time.monotonic() < until:
            started = time.monotonic()
            await step()
            times.append(round(1e6 * (time.monotonic() - started)))
        return times

    until = time.monotonic() + length
    return await asyncio.gather(*map(repeat, lanes))


async def make_calls():
    if role == "client":
        from skillway import AsyncClient
    client = AsyncClient(address) if role == "client" else PlainClient()

    async def sum_up():
        assert await client.call("add", {"a": 41, "b": 1}) == 42

    async def step(op, value):
        if op == "list":
            assert await client.list_skills()
        else:
            back = json.loads(printed(value)) if op == "json" else await client.call("echo", value, timeout=30)
            assert all(len(back[field]) == len(value[field]) for field in value)

    if seconds:
        await load([sum_up] * int(number), 1)
        return print(sum(map(len, await load([sum_up] * int(number), float(seconds[0])))) / float(seconds[0]))
    values = {}
    for order in map(json.loads, sys.stdin):
        values = {file: values.get(file) or json.loads(Path(file).read_bytes()) for file in set(order["files"])}
        print(await load([partial(step, order["op"], values[file]) for file in order["files"]], order["seconds"]))
        sys.stdout.flush()


if role in ("worker", "many-skills"):
    serve_skills()
else:
    asyncio.run(serve_plain() if role == "plain-server" else make_calls())
