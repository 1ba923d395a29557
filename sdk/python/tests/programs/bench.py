"""One role in the benchmark that sdk/tests/bench.py describes."""

import asyncio
import json
import sys
import time

import grpc

from skillway import AsyncClient, Worker
from skillway.v1 import worker_pb2, worker_pb2_grpc

role, address, in_flight, seconds = sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4])


async def add(a: int, b: int) -> int:
    return a + b


class Plain(worker_pb2_grpc.WorkerServicer):
    async def Execute(self, request, context):
        return worker_pb2.ExecuteResponse(output_json=json.dumps(await add(**json.loads(request.arguments_json))))


async def serve_plain():
    server = grpc.aio.server()
    worker_pb2_grpc.add_WorkerServicer_to_server(Plain(), server)
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


async def load():
    client, stub = AsyncClient(address), worker_pb2_grpc.WorkerStub(grpc.aio.insecure_channel(address))

    async def plain(skill, arguments):
        request = worker_pb2.ExecuteRequest(skill=skill, arguments_json=json.dumps(arguments))
        return json.loads((await stub.Execute(request)).output_json)

    async def lane(until):
        calls = 0
        while time.monotonic() < until:
            assert await call("add", {"a": calls, "b": 1}) == calls + 1
            calls += 1
        return calls

    call = client.call if role == "client" else plain
    for length in (1, seconds):
        started = time.monotonic()
        calls = sum(await asyncio.gather(*(lane(started + length) for _ in range(in_flight))))
    print(calls / (time.monotonic() - started))


if role == "worker":
    worker = Worker()
    worker.skill(add, side_effects=[])
    worker.run()
else:
    asyncio.run(serve_plain() if role == "plain-server" else load())
