"""The real binary, as a user runs it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .data import Json

ROOT = Path(__file__).resolve().parents[3]
MODEL_DIR = ROOT / ".tools/selection/models"


@dataclass
class Mesh:
    binary: Path
    url: str
    pid: int

    def run(self, *arguments: str | Path) -> Json:
        command = [self.binary, *arguments, "--json", "--router", self.url]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def evaluate(self, cases: Path) -> Json:
        report = self.run("eval", cases)
        if report["notices"]:
            raise SystemExit(f"the mesh was not at its best: {report['notices']}")
        return report

    def pin(self, core: int) -> None:
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {core})


@contextmanager
def server(*command: str | Path) -> Iterator[tuple[Json, int]]:
    with subprocess.Popen([*command, "--json", "--log", "error"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield json.loads(process.stdout.readline()), process.pid
        finally:
            process.kill()


@contextmanager
def serving(binary: Path, first: Path, *more: Path) -> Iterator[Mesh]:
    """`skillway dev` on one catalogue, and a worker for each other one."""
    with ExitStack() as stack:
        data = stack.enter_context(tempfile.TemporaryDirectory())
        settings = ["--listen", "127.0.0.1:0", "--data", data, "--model-dir", str(MODEL_DIR), "--select-threads", "1"]
        ready, pid = stack.enter_context(server(binary, "dev", first, *settings))
        for catalogue in more:
            worker = ["--listen", "127.0.0.1:0", "--registry", ready["registry"]]
            stack.enter_context(server(binary, "worker", catalogue, *worker))
        yield Mesh(binary, ready["grpc"], pid)
