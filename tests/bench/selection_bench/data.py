"""The labelled sets: a folder for each, with skills.jsonl, dev.jsonl and perhaps examples and feedback."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Condition:
    """One catalogue and the requests that are put to it."""

    source: str
    variant: str
    catalogue: Path
    requests: Path
    feedback: Path | None = None

    @property
    def label(self) -> str:
        return f"{self.source}, {self.variant}"

    def skills(self) -> list[Json]:
        """The contracts, with any feedback among their examples."""
        skills = {skill["name"]: skill for skill in read_lines(self.catalogue)}
        for case in read_lines(self.feedback) if self.feedback else []:
            skills[case["expect"][0]].setdefault("examples", []).append(case["query"])
        return list(skills.values())

    def cases(self) -> list[Json]:
        return read_lines(self.requests)


def read_lines(path: Path) -> list[Json]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def conditions(folder: Path, split: str) -> list[Condition]:
    found = []
    for requests in sorted(folder.glob(f"*/{split}.jsonl")):
        source = requests.parent
        examples, feedback = source / "skills-examples.jsonl", source / "feedback.jsonl"
        found.append(Condition(source.name, "descriptions", source / "skills.jsonl", requests))
        if examples.exists():
            found.append(Condition(source.name, "examples", examples, requests))
            if feedback.exists():
                found.append(Condition(source.name, "with feedback", examples, requests, feedback))
    if not found:
        raise SystemExit(f"{folder} holds no */{split}.jsonl")
    return found
