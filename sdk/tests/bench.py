"""Times each SDK through the mesh, beside a plain unary gRPC client and server in the same language.

Figures are medians of rounds that alternate between the two; the plain pair's are in brackets.
"""

import argparse
import time
from contextlib import suppress
from statistics import median

from bench_rig import SHAPES, SIZES, Rig, accepts, cpu_seconds, order, peak_megabytes
from programs import SDKS, eventually
from skillway import Client, errors

IN_FLIGHT = {"200 B": 64, "20 KiB": 16, "2 MiB": 2}


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def medians(measure, *sides):
    """For each side, the median of each figure that `measure` gives."""
    rounds = [[measure(*side) for side in sides] for _ in range(options.rounds)]
    return [list(map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)]


def beside(ours, plain, digits=0):
    return [f"{own:,.{digits}f} ({floor:,.{digits}f})" for own, floor in zip(ours, plain, strict=True)]


def warm(rig):
    pairs = rig.pairs()
    for client, _ in pairs:
        order(client, "echo", [rig.file("records", "200 B")] * 64, 1)
    return pairs


def calls(rig):
    """language | calls/s of `add`, 64 in flight | ratio"""
    rig.servers()
    ours, plain = medians(lambda role: [float(rig.start(role, 64, 2).line())], ["client"], ["plain-client"])
    row(rig.language, *beside(ours, plain), f"{ours[0] / plain[0]:.2f}")


def payloads(rig):
    """language | payload | calls/s | client's CPU µs a call | worker's | JSON parse and print µs"""

    def measure(op, files, *processes):
        before, started = list(map(cpu_seconds, processes)), time.monotonic()
        count = sum(map(len, order(processes[0], op, files, options.seconds)))
        spent = [(cpu_seconds(each) - earlier) * 1e6 / count for each, earlier in zip(processes, before, strict=True)]
        return [count / (time.monotonic() - started), *spent]

    pairs = warm(rig)
    for size in options.sizes:
        for shape in ["records"] if size == "200 B" else options.shapes:
            files = [rig.file(shape, size)] * IN_FLIGHT[size]
            sides = [("echo", files, *pair) for pair in pairs]
            for side in sides:
                measure(*side)
            json_alone = measure("json", files[:1], pairs[1][0])[1]
            row(rig.language, f"{size} {shape}", *beside(*medians(measure, *sides)), f"{json_alone:,.0f}")


def stalls(rig):
    """language | beside back-to-back calls of 2 MiB | a small call's p50 ms | p99 | the large call's p50"""

    def measure(client, files):
        small, large = map(sorted, order(client, "echo", files, 2 * options.seconds))
        return [median(small) / 1000, small[len(small) * 99 // 100] / 1000, median(large) / 1000]

    pairs = warm(rig)
    for shape in ("string", "records"):
        files = [rig.file("records", "200 B"), rig.file(shape, "2 MiB")]
        row(rig.language, shape, *beside(*medians(measure, *[(client, files) for client, _ in pairs]), digits=1))


def skills(rig):
    """language | skills | ms until the last is served | worker's CPU ms | its peak MB | ms to list them"""
    for count in (10, 1000, 20_000):
        with Rig(rig.language, options.tls) as fresh, fresh.caller() as caller:
            started, worker = time.monotonic(), fresh.start("many-skills", count)
            until_served(caller, f"add_{count - 1}")
            figures = [(time.monotonic() - started) * 1000, cpu_seconds(worker) * 1000, peak_megabytes(worker)]
            (times,) = order(fresh.start("client"), "list", [fresh.file("records", "200 B")], 2 * options.seconds)
            row(rig.language, *(f"{figure:,.0f}" for figure in (count, *figures)), f"{median(times) / 1000:.1f}")


def start(rig):
    """language | ms from a worker's start to its first call served (to listening) | from a client's to its answer"""
    file = rig.file("records", "200 B")

    def measure(server_role, client_role, serves):
        started, server = time.monotonic(), rig.start(server_role, 0, 0)
        serves()
        serving, client = time.monotonic(), rig.start(client_role)
        order(client, "echo", [file])
        answered = time.monotonic()
        client.kill()
        server.stop()
        return [(serving - started) * 1000, (answered - serving) * 1000]

    with rig.caller() as caller:
        ours = "worker", "client", lambda: until_served(caller, "add")
        plain = "plain-server", "plain-client", lambda: eventually("it listens", lambda: accepts(rig.direct), 0.005)
        row(rig.language, *beside(*medians(measure, ours, plain)))


def until_served(caller: Client, skill):
    def served():
        with suppress(errors.UnknownSkill, errors.NoWorker):
            return caller.call(skill, {"a": 1, "b": 2}) == 3

    eventually(f"{skill} is served", served, 0.005, patience=100)


TABLES = {table.__name__: table for table in (calls, payloads, stalls, skills, start)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
parser.add_argument("--languages", nargs="+", choices=SDKS, default=SDKS, help="Rust is only in `calls`, without TLS")
parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
parser.add_argument("--tls", action="store_true", help="mutual TLS on every hop, and tokens in the mesh")
parser.add_argument("--seconds", type=float, default=0.25, help="the length of a round of `payloads`")
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
for table in map(TABLES.get, options.tables):
    print(f"\n| {table.__doc__} |\n|{'---|' * len(table.__doc__.split('|'))}")
    for language in options.languages:
        if language != "rust" or (table is calls and not options.tls):
            with Rig(language, options.tls) as rig:
                table(rig)
