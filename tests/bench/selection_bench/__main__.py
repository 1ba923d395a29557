import argparse
import os
import subprocess
from pathlib import Path

from . import accuracy, fit, speed
from .data import conditions

ROOT = Path(__file__).resolve().parents[3]


def build(*target: str) -> Path:
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked", *target], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"


def main() -> None:
    parser = argparse.ArgumentParser("tests/bench/selection", description="Measures selection on labelled sets.")
    parser.add_argument("data", type=Path, help="a folder with one folder for each set")
    parser.add_argument("--split", default="dev", help="the name of each set's file of requests (default: dev)")
    parser.add_argument("--only", choices=["accuracy", "speed"], help="print one table")
    parser.add_argument("--binary", type=Path, help="the skillway to measure (default: build a release)")
    parser.add_argument("--fit", action="store_true", help="fit selection/src/data/weights.json instead")
    arguments = parser.parse_args()
    found = conditions(arguments.data.resolve(), arguments.split)
    if arguments.fit:
        program = build("-p", "skillway-selection", "--example", "evidence") / "examples/evidence"
        fit.fit(found, program, ROOT / "selection/src/data/weights.json")
        return
    binary = (arguments.binary or build("-p", "skillway") / "skillway").resolve()
    if arguments.only != "speed":
        accuracy.report(binary, found)
    if arguments.only != "accuracy":
        speed.report(binary, found)


main()
