"""Real meshes for the tests."""

import json
import tomllib
from contextlib import ExitStack

from programs import ROOT, SKILLWAY, Process, eventually, free_address, run


class Mesh(ExitStack):
    """`worker` and `agent` are the SKILLWAY_* variables of those roles."""

    worker: dict
    agent: dict

    def start(self, *arguments):
        server = self.enter_context(Process(SKILLWAY, "--json", *arguments))
        server.url = json.loads(server.line())["grpc"]
        return server

    def command(self, *arguments, settings=None):
        return json.loads(run(SKILLWAY, "--json", *arguments, settings=settings or self.agent, check=False).stdout)

    def call(self, skill, *flags, **arguments):
        return self.command("call", skill, json.dumps(arguments), *flags)

    def skills(self):
        return [skill["name"] for skill in self.command("list")]

    def wait_for(self, skill):
        eventually(f"{skill} is listed", lambda: skill in self.skills())

    def wait_for_run(self, tag):
        """Waits until the skill `hold` has counted this tag."""
        eventually(f"{tag} has run", lambda: self.call("count", tag=tag).get("output"))


class Dev(Mesh):
    def __init__(self, folder):
        super().__init__()
        registry = free_address()
        self.router = self.start("dev", "--listen=127.0.0.1:0", f"--registry-listen={registry}", f"--data={folder}")
        self.worker, self.agent = {"SKILLWAY_REGISTRY": registry}, {"SKILLWAY_ROUTER": self.router.url}


class Secured(Mesh):
    """etcd, a registry and a router, with tokens and mutual TLS on every hop."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder / "mesh"
        run(SKILLWAY, "token", "init", self.folder, "--mutual")
        credentials = f"--credentials={self.folder}/credentials.toml"
        created = run(SKILLWAY, "token", "create", "teacher", "--scope=feedback", "--skills=*", credentials)
        self.etcd, peer = f"http://{free_address()}", f"http://{free_address()}"
        flags = [
            f"--listen-client-urls={self.etcd}",
            f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peer}",
        ]
        self.enter_context(Process(ROOT / ".tools/programs/bin/etcd", f"--data-dir={folder / 'etcd'}", *flags))
        flags = [f"--config={self.folder}/registry.toml", "--listen=127.0.0.1:0", "--lease-ttl=3s"]
        self.registry = self.start("registry", f"--etcd={self.etcd}", *flags)
        self.router = self.add_router()
        # A dead address beside the live one, so that failover is always in play.
        self.worker = self._settings("worker", registry=f"https://{free_address()},{self.registry.url}")
        self.agent = self._settings("agent", router=self.router.url)
        self.teacher = self.agent | {"SKILLWAY_TOKEN": created.stdout.strip()}
        self.operator = self._settings("operator", router=self.router.url)

    def add_router(self, listen="127.0.0.1:0"):
        flags = [f"--listen={listen}", "--http=127.0.0.1:0", f"--registry={self.registry.url}", "--max-payload=16MiB"]
        return self.start("router", f"--config={self.folder}/router.toml", *flags)

    def _settings(self, role, **changes):
        values = tomllib.loads((self.folder / f"{role}.toml").read_text()) | changes
        files = {name: str(self.folder / values[name]) for name in ("tls_ca", "tls_cert", "tls_key")}
        return {
            f"SKILLWAY_{name.upper()}": "true" if value is True else value for name, value in (values | files).items()
        }
