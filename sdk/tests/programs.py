"""Each language's test programs, and a way to run them."""

import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKILLWAY = Path(os.environ.get("SKILLWAY_BIN", ROOT / "target/debug/skillway")).resolve()
RUST_EXAMPLES = Path(os.environ.get("RUST_EXAMPLES", ROOT / "target/debug/examples"))
SDKS = ["rust", "python", "typescript", "go"]
LANGUAGES = [*SDKS, "java"]
PATIENCE = 60

_port_holders = []


def program(language, name):
    """The command for `conformance` (a worker), `drive` (a client) or `bench`."""
    return {
        "rust": [RUST_EXAMPLES / name],
        "python": [sys.executable, ROOT / f"sdk/python/tests/programs/{name}.py"],
        "typescript": ["node", ROOT / f"sdk/typescript/build/{name}.js"],
        "go": [ROOT / ".tools/sdk/go" / name],
        "java": ["java", "-XX:TieredStopAtLevel=1", "-jar", ROOT / "examples/java-worker/target/worker.jar"],
    }[language]


def environment(settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SKILLWAY_")}
    return inherited | {"SKILLWAY_MODEL": "none"} | settings


def run(*command, settings=None, check=True, **options):
    done = subprocess.run(
        command, env=environment(settings or {}), capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def eventually(what, probe, pause=0.02, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return found


def free_address():
    """An address that refuses connections until a server is told to listen on it."""
    # While this socket is bound, Linux gives its port to no other test, and lets a server that asks for it listen.
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _port_holders.append(holder)
    return f"127.0.0.1:{holder.getsockname()[1]}"


class Process:
    """A process that is killed at the end of a `with`."""

    def __init__(self, *command, settings=None, **options):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self.popen = subprocess.Popen(command, env=environment(settings or {}), encoding="utf-8", **pipes, **options)
        self._lines = queue.Queue()
        threading.Thread(
            target=lambda: [*map(self._lines.put, self.popen.stdout), self._lines.put("")], daemon=True
        ).start()

    def line(self):
        line = self._lines.get(timeout=PATIENCE)
        assert line, f"{self.popen.args} ended: {self.log()}"
        return line.rstrip("\n")

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(PATIENCE)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(self.popen.args, self.log()[-3000:])
