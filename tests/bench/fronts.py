"""CPU per tool call in the router's fronts, and in FastMCP's proxy in front of the same mesh."""

import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

ROUNDS = 3
CONNECTIONS = 16
ARGUMENTS = {"order": "A1001", "customer": "c-42", "quantity": 3, "gift": False, "note": "n" * 120}
TYPES = {str: "string", int: "integer", bool: "boolean"}
SCHEMA = {
    "type": "object",
    "required": list(ARGUMENTS),
    "properties": {name: {"type": TYPES[type(value)], "examples": [value]} for name, value in ARGUMENTS.items()},
}
# With a client that stays connected. By default the proxy connects anew for each call, at several times the cost.
PROXY = """
import asyncio, sys
from fastmcp import Client
from fastmcp.server import create_proxy
async def main():
    async with Client(sys.argv[1], auth=sys.argv[2]) as client:
        options = {"port": int(sys.argv[3]), "json_response": True, "show_banner": False, "log_level": "error"}
        await create_proxy(client).run_async("http", **options)
asyncio.run(main())
"""
OWN_CORE, OTHER_CORE = sorted(os.sched_getaffinity(0))[:2]


@dataclass
class Front:
    name: str
    process: subprocess.Popen[str]
    url: str
    headers: dict[str, str]
    body: object
    calls: int

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def measure(self, folder: Path) -> float:
        """Microseconds of CPU a call."""
        assert "A1001" in fetch(self.url, self.headers, json.dumps(self.body).encode()), self.name
        (folder / "body").write_text(json.dumps(self.body))
        headers = [f"--header={name}: {value}" for name, value in self.headers.items()]
        load = ["h2load", "--h1", f"-c{CONNECTIONS}", f"-n{self.calls}", f"-d{folder / 'body'}", *headers, self.url]
        before = self.cpu_seconds()
        assert f"{self.calls} 2xx" in subprocess.check_output(load, text=True), self.name
        return (self.cpu_seconds() - before) / self.calls * 1e6


def fetch(url: str, headers: dict[str, str], body: bytes | None = None) -> str:
    return build_opener(ProxyHandler({})).open(Request(url, body, headers)).read().decode()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port: int) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


def main(skillway: str, folder: Path, running: ExitStack) -> None:
    def start(*command: str, core: int = OTHER_CORE) -> subprocess.Popen[str]:
        process = subprocess.Popen(["taskset", "-c", str(core), *command], stdout=subprocess.PIPE, text=True)
        running.enter_context(process)
        running.callback(process.kill)
        return process

    def serve(*arguments: str, core: int = OTHER_CORE) -> tuple[subprocess.Popen[str], dict[str, str]]:
        process = start(skillway, *arguments, "--json", "--listen=127.0.0.1:0", core=core)
        return process, json.loads(process.stdout.readline())

    def token(role: str) -> str:
        create = [skillway, "token", "create", role, f"--role={role}", "--skills=*", credentials]
        return subprocess.check_output(create, text=True, stderr=subprocess.DEVNULL).strip()

    os.sched_setaffinity(0, {OTHER_CORE})
    credentials, port = f"--credentials={folder}/credentials.toml", free_port()
    tokens = {role: token(role) for role in ("router", "worker", "caller", "operator")}
    etcd, peers = f"http://127.0.0.1:{port}", f"--listen-peer-urls=http://127.0.0.1:{free_port()}"
    quiet = ["--logger=zap", "--log-level=fatal", f"--data-dir={folder}/etcd"]
    start("etcd", *quiet, peers, f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}")
    wait_for(port)
    registry = "--registry=" + serve("registry", f"--etcd={etcd}", credentials)[1]["grpc"]
    contract = {"name": "echo", "side_effects": [], "input_schema": SCHEMA, "output_schema": SCHEMA}
    (folder / "echo.jsonl").write_text(json.dumps(contract | {"rate_limit": {"rate": "1000000/s"}}))
    serve("worker", str(folder / "echo.jsonl"), registry, f"--token={tokens['worker']}")
    router, urls = serve("router", registry, credentials, f"--token={tokens['router']}", "--model=none", core=OWN_CORE)
    idle_kb = int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{router.pid}/status").read_text())[0])
    mcp, port = f"{urls['http']}/mcp", free_port()
    proxy = start(sys.executable, "-c", PROXY, mcp, tokens["caller"], str(port), core=OWN_CORE)
    wait_for(port)

    plain = {"authorization": f"Bearer {tokens['caller']}", "content-type": "application/json"}
    accepting = plain | {"accept": "application/json, text/event-stream"}
    modern = accepting | {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "echo"}
    earlier = accepting | {"mcp-protocol-version": "2025-11-25", "mcp-session-id": "plain-bench"}
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}

    def call(**more: object) -> object:
        params = {"name": "echo", "arguments": ARGUMENTS, **more}
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    fronts = [
        Front("HTTP", router, f"{urls['http']}/v1/skills/echo/call", plain, ARGUMENTS, 20_000),
        Front("MCP 2026-07-28", router, mcp, modern, call(_meta=meta), 20_000),
        Front("MCP 2025-11-25", router, mcp, earlier, call(), 20_000),
        Front("FastMCP's proxy, 2026-07-28", proxy, f"http://127.0.0.1:{port}/mcp", modern, call(_meta=meta), 320),
    ]
    rounds = [[front.measure(folder) for front in fronts] for _ in range(ROUNDS)]
    operator = {"authorization": f"Bearer {tokens['operator']}"}
    assert not json.loads(fetch(f"{urls['http']}/v1/admin/runs?failures_only=true", operator))["runs"]
    medians = [statistics.median(samples) for samples in zip(*rounds, strict=True)]
    print("| front | CPU µs/call | share of FastMCP's |\n|---|---|---|")
    for front, cpu in zip(fronts, medians, strict=True):
        print(f"| {front.name} | {cpu:,.1f} | 1/{medians[-1] / cpu:.0f} |")
    print(f"\nThe idle router took {idle_kb / 1000:.0f} MB.")


with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
    main(sys.argv[1], Path(temporary), stack)
