"""Runs a language's `bench` program, and makes its payloads. Needs Linux, for other processes' CPU clocks.

The program takes ROLE ADDRESS NUMBER [SECONDS]. `worker` and `plain-server` serve `add` and `echo`; `many-skills`
serves NUMBER skills. `client` and `plain-client`, given SECONDS, keep NUMBER calls of `add` in flight, and print their
calls a second. Without it they take orders, a line of JSON each, {"op", "files", "seconds"}: one lane for each file
repeats the op (`echo`, `json` for only parsing and printing, or `list`) at least once, and the answer has each lane's
times in microseconds. Rust's program has no orders, `echo` or `many-skills`.
"""

import ctypes
import itertools
import json
import random
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from meshes import Dev, Secured
from programs import Process, eventually, free_address, program
from skillway import Client, Tls

WORDS = ["the", "parcel", "left", "our", '"north"', "depot", "at", "noon\n"]
FOREIGN_WORDS = ["Grüße", "посылка", "包裹已经发出", "شحنة", "😀", "order"]
# Each shape fills one field of the payload with such items.
SHAPES = {
    "string": ("text", lambda draw: draw.choice(WORDS)),
    "non-ASCII": ("text", lambda draw: draw.choice(FOREIGN_WORDS)),
    "records": ("records", lambda draw: {"id": draw.randrange(10**6), "name": draw.choice(WORDS), "tags": ["new"]}),
    "floats": ("floats", lambda draw: draw.random()),
    "64-bit ids": ("ids", lambda draw: draw.getrandbits(draw.choice([32, 63]))),
}
SIZES = {"200 B": 200, "20 KiB": 20 << 10, "2 MiB": 2 << 20}


def payload(shape, size):
    """About `size` bytes of JSON."""
    field, item = SHAPES[shape]
    items = map(item, itertools.repeat(random.Random(1)))

    def written(count):
        taken = list(itertools.islice(items, count))
        whole = {"text": "", "records": [], "floats": [], "ids": []}
        whole[field] = " ".join(taken) if field == "text" else taken
        return json.dumps(whole, ensure_ascii=False, separators=(",", ":")).encode()

    return written((size - len(written(0))) * 1000 // len(written(1000)))


def cpu_seconds(process):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(process.popen.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def peak_megabytes(process):
    return int(Path(f"/proc/{process.popen.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def accepts(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def order(client, op, files, seconds=0):
    print(json.dumps({"op": op, "files": files, "seconds": seconds}), file=client.popen.stdin, flush=True)
    return json.loads(client.line())


class Rig(ExitStack):
    """A mesh for one language's programs. With `tls`, it is etcd, a registry and a router, with tokens."""

    def __init__(self, language, tls=False):
        super().__init__()
        self.language = language
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.mesh = self.enter_context((Secured if tls else Dev)(self.folder))
        self.direct = free_address()

    def file(self, shape, size):
        path = self.folder / f"{shape} {size}.json"
        path.write_bytes(payload(shape, SIZES[size]))
        return str(path)

    def start(self, role, *numbers):
        address = self.direct if role.startswith("plain") else self.mesh.router.url
        settings = self.mesh.agent if role.endswith("client") else self.mesh.worker
        if role == "plain-server" and isinstance(self.mesh, Secured):
            # A worker's certificate names no host, which a plain client would refuse.
            pems = {"SKILLWAY_TLS_CERT": "server.pem", "SKILLWAY_TLS_KEY": "server.key"}
            settings = settings | {name: str(self.mesh.folder / file) for name, file in pems.items()}
        command = [*program(self.language, "bench"), role, address, *map(str, numbers or [0])]
        return self.enter_context(Process(*command, settings=settings))

    def caller(self):
        agent = self.mesh.agent
        tls = Tls(*(agent.get(f"SKILLWAY_TLS_{name}") for name in ("CA", "CERT", "KEY")))
        return Client(self.mesh.router.url, token=agent.get("SKILLWAY_TOKEN"), tls=tls)

    def servers(self):
        """The SDK's worker and the plain server, when both serve."""
        both = self.start("worker", 0, 0), self.start("plain-server", 0, 0)
        self.mesh.wait_for("add")
        eventually("the plain server listens", lambda: accepts(self.direct))
        return both

    def pairs(self):
        """The SDK's client and worker, then the plain client and server."""
        return list(zip((self.start("client"), self.start("plain-client")), self.servers(), strict=True))
