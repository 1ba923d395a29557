"""Times each SDK through the mesh beside plain unary gRPC in the same language.

Both add two numbers that travel as JSON. A language's `bench` program takes ROLE ADDRESS IN_FLIGHT SECONDS. As `worker`
or `plain-server` it serves; as `client` or `plain-client` it warms up for a second, then prints its calls a second.
"""

import argparse
import socket
import statistics
import tempfile

from meshes import Dev
from programs import SDKS, Process, eventually, free_address, program, run


def accepts(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def compare(language, options):
    def role(name, address):
        return [*program(language, "bench"), name, address, str(options.in_flight), str(options.seconds)]

    direct = free_address()
    with tempfile.TemporaryDirectory() as folder, Dev(folder) as mesh:
        mesh.enter_context(Process(*role("worker", "-"), settings=mesh.worker))
        mesh.enter_context(Process(*role("plain-server", direct)))
        mesh.wait_for("add")
        eventually("the plain server listens", lambda: accepts(direct))
        clients = role("plain-client", direct), role("client", mesh.router.url)
        rounds = [[float(run(*client).stdout) for client in clients] for _ in range(options.rounds)]
    plain, meshed = map(statistics.median, zip(*rounds, strict=True))
    ratios = sorted(through / beside for beside, through in rounds)
    spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f})"
    print(f"| {language} | {plain:,.0f} | {meshed:,.0f} | {spread} |", flush=True)
    return statistics.median(ratios) > 1


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--languages", nargs="+", choices=SDKS, default=SDKS)
parser.add_argument("--in-flight", type=int, default=64)
parser.add_argument("--seconds", type=float, default=2)
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
print("| language | plain unary, calls/s | through the mesh, calls/s | ratio (range) |\n|---|---|---|---|")
beaten = [compare(language, options) for language in options.languages]
raise SystemExit(not all(beaten))
