"""A worker in plain Python gRPC, with no SDK and every option at its default."""

import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from skillway.v1 import registry_pb2, registry_pb2_grpc, worker_pb2, worker_pb2_grpc


class Echo(worker_pb2_grpc.WorkerServicer):
    def Execute(self, request, context):
        return worker_pb2.ExecuteResponse(output_json=request.arguments_json)


server = grpc.server(ThreadPoolExecutor())
worker_pb2_grpc.add_WorkerServicer_to_server(Echo(), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()

registry = registry_pb2_grpc.RegistryStub(grpc.insecure_channel(os.environ["SKILLWAY_REGISTRY"]))
worker_id = secrets.token_hex(8)
offer = registry_pb2.SkillOffer(contract_json='{"name": "echo", "side_effects": []}')
lease = registry.Register(
    registry_pb2.RegisterRequest(worker_id=worker_id, address=f"http://127.0.0.1:{port}", skills=[offer])
)
while True:
    time.sleep(lease.heartbeat_interval_ms / 1000)
    registry.Heartbeat(registry_pb2.HeartbeatRequest(worker_id=worker_id))
