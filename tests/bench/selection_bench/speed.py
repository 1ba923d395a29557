"""Times `Select` over gRPC, one request at a time, with the whole mesh on one core. No request is sent twice."""

import itertools
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from .baselines import encoder
from .data import Condition, Json, read_lines
from .mesh import serving

REQUESTS = 400
SKILLS_A_WORKER = 20_000


def write(path: Path, lines: list[Json]) -> Path:
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def copies(skills: list[Json], count: int) -> list[Json]:
    """Names that differ only in punctuation share their vectors: there is as much to scan, but no more to embed."""
    suffixes = ("".join(marks) for length in itertools.count() for marks in itertools.product("_-", repeat=length))
    renamed = (skill | {"name": skill["name"] + suffix} for suffix in suffixes for skill in skills)
    return list(itertools.islice(renamed, count))


def encoding_ms(queries: list[str]) -> float:
    def once(query: str) -> float:
        started = time.perf_counter()
        encoder().embed(query)
        return 1e3 * (time.perf_counter() - started)

    return statistics.median(map(once, queries))


def report(binary: Path, conditions: list[Condition]) -> None:
    largest = max((read_lines(condition.catalogue) for condition in conditions), key=len)
    english = sorted({case["query"] for one in conditions for case in one.cases() if case["query"].isascii()})
    random.Random(0).shuffle(english)
    groups: list[list[str]] = []
    print("| milliseconds | up to 32 tokens, median | p95 | 25 to 32 tokens, median | p95 |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (3, len(largest), 100_000):
            skills = copies(largest, count)
            starts = range(0, count, SKILLS_A_WORKER)
            parts = [write(folder / f"{start}.jsonl", skills[start : start + SKILLS_A_WORKER]) for start in starts]
            with serving(binary, *parts) as mesh:
                while mesh.run("select", "is every skill embedded?")["notice"]:
                    time.sleep(0.2)
                if not groups:
                    sized = [(query, len(encoder().tokenizer.encode(query).ids)) for query in english]
                    short = [query for query, tokens in sized if tokens <= 32][:REQUESTS]
                    groups = [short, [query for query, tokens in sized if 25 <= tokens <= 32 and query not in short]]
                mesh.pin(max(os.sched_getaffinity(0)))
                cells = []
                for queries in groups:
                    cases = write(folder / "cases.jsonl", [{"query": query, "expect": []} for query in queries])
                    cells += [f"{value:.2f}" for value in mesh.evaluate(cases)["latency_ms"].values()]
                print(f"| `Select`, {count:,} skills | {' | '.join(cells)} |", flush=True)
    print(f"| ONNX Runtime, the encoder alone | {' | | '.join(f'{encoding_ms(one):.2f}' for one in groups)} | |")
