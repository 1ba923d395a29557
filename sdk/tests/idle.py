"""Leaves each language's worker and client idle, then checks that the worker is still connected. Needs Linux."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from driver import Driver
from meshes import Dev
from programs import LANGUAGES, ROOT, SDKS, Process, program

LISTENING, ESTABLISHED = "0A", "01"


def accepted_connections(process):
    """The remote ends of the connections to a port that the process listens on."""
    descriptors = set()
    for descriptor in Path(f"/proc/{process.popen.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            descriptors.add(os.readlink(descriptor))
    tables = (Path("/proc/net") / name for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:]]
    own = [(row[1], row[2], row[3]) for row in rows if f"socket:[{row[9]}]" in descriptors]
    ports = {local for local, _, state in own if state == LISTENING}
    return {remote for local, remote, state in own if state == ESTABLISHED and local in ports}


def main(seconds):
    workers = {language: program(language, "conformance") for language in LANGUAGES}
    workers["plain python"] = [sys.executable, ROOT / "sdk/tests/plain_worker.py"]
    with ExitStack() as running:
        watched = []
        for name, command in workers.items():
            mesh = running.enter_context(Dev(running.enter_context(tempfile.TemporaryDirectory())))
            worker = running.enter_context(Process(*command, settings=mesh.worker))
            client = running.enter_context(Driver(name if name in SDKS else "python", mesh.agent))
            mesh.wait_for("echo")
            assert client.output("echo", {"before": 1}) == {"before": 1}
            watched.append((name, mesh, worker, client, accepted_connections(worker)))
        time.sleep(seconds)
        for name, mesh, worker, client, before in watched:
            assert before and before <= accepted_connections(worker), f"{name} lost a connection\n{worker.log()}"
            assert client.output("echo", {"after": 1}) == {"after": 1}
            assert mesh.call("echo")["attempts"] == 1
            print(f"{name}: on the same connection after {seconds} s, and serving")


main(int(sys.argv[1]) if sys.argv[1:] else 600)
