"""Fits selection/src/data/weights.json: one set of weights for all sets, sizes of catalogue and numbers of examples."""

import json
import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .data import Condition, Json, read_lines

Floats = NDArray[np.float64]

SIZES = {3: 40, 10: 12, 40: 4}  # skills in a sampled catalogue: how many such catalogues
PENALTY = 1e-4
KEPT = 0.958  # of the right picks, where skills have examples
KEPT_UNDESCRIBED = 0.93  # and where they have none
# Without vectors these add nothing that the other signals lack, and they carry over badly from one set to the next.
UNUSED_BY_KEYWORDS = {"vote", "pairs"}


@dataclass
class Trial:
    source: str
    variant: str
    size: int | None  # None for the whole catalogue
    skills: list[Json]
    cases: list[Json]


@dataclass
class Measured:
    """A trial's evidence: signals is requests x contenders x names."""

    trial: Trial
    names: list[str]
    signals: Floats
    absent: Floats  # minus infinity where a request has fewer contenders
    right: NDArray[np.bool_]
    evidence: list[Json]
    cases: list[Json]


def trials(conditions: list[Condition]) -> Iterator[Trial]:
    chance = random.Random(0)
    for condition in conditions:
        skills, cases = condition.skills(), condition.cases()
        yield Trial(condition.source, condition.variant, None, skills, cases)
        if condition.feedback:
            uneven = [
                skill | {"examples": skill["examples"][: chance.choice([0, 0, 1, 3, 10, 35])]} for skill in skills
            ]
            yield Trial(condition.source, "uneven examples", None, uneven, cases)
            more = read_lines(condition.feedback)
            more = chance.sample(more, min(2500, len(more)))
            yield Trial(condition.source, "feedback as requests", None, read_lines(condition.catalogue), more)
            continue
        asked = {name for case in cases for name in case["expect"]}
        asked_for = [skill for skill in skills if skill["name"] in asked]
        for size in (size for size, count in SIZES.items() if size < len(asked_for) for _ in range(count)):
            sample = chance.sample(asked_for, size)
            names = {skill["name"] for skill in sample}
            shuffled = chance.sample(cases, len(cases))
            served = [case for case in shuffled if names & set(case["expect"])][: 6 * size]
            unserved = [case for case in shuffled if not case["expect"]][: 2 * size]
            elsewhere = [case for case in shuffled if case["expect"] and not names & set(case["expect"])][:size]
            elsewhere = [case | {"expect": [], "elsewhere": True} for case in elsewhere]
            yield Trial(condition.source, condition.variant, size, sample, served + unserved + elsewhere)


def measure(program: Path, all_trials: list[Trial], model: bool) -> list[Measured]:
    lines = (
        json.dumps({"model": model, "skills": trial.skills, "queries": [case["query"] for case in trial.cases]})
        for trial in all_trials
    )
    output = subprocess.run([program], input="\n".join(lines), stdout=subprocess.PIPE, text=True, check=True).stdout
    measured = []
    for trial, line in zip(all_trials, output.splitlines(), strict=True):
        pairs = zip(json.loads(line), trial.cases, strict=True)
        rows = [(row, case) for row, case in pairs if row["by_meaning"] == model and row["contenders"]]
        if len(rows) < len(trial.cases) / 2:
            continue
        names = [name for name in rows[0][0]["contenders"][0]["signals"] if model or name not in UNUSED_BY_KEYWORDS]
        shape = (len(rows), max(len(row["contenders"]) for row, _ in rows))
        signals, absent, right = np.zeros((*shape, len(names))), np.full(shape, -np.inf), np.zeros(shape, bool)
        for i, (row, case) in enumerate(rows):
            for j, contender in enumerate(row["contenders"]):
                signals[i, j] = [contender["signals"][name] for name in names]
                absent[i, j], right[i, j] = 0, contender["name"] in case["expect"]
        measured.append(Measured(trial, names, signals, absent, right, *map(list, zip(*rows, strict=True))))
    return measured


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def fit_choice(groups: list[tuple[Floats, Floats, NDArray[np.bool_], float]]) -> Floats:
    """A conditional logit by Newton's method. A group is signals, absent, right, and its share of the loss."""
    weights = np.zeros(groups[0][0].shape[-1])
    for _ in range(25):
        slope, curve = 2 * PENALTY * weights, 2 * PENALTY * np.eye(len(weights))
        for signals, absent, right, share in groups:
            likely = softmax(signals @ weights + absent)
            centred = (signals - np.einsum("ij,ijk->ik", likely, signals)[:, None]).reshape(-1, len(weights))
            slope -= share / len(signals) * (right / right.sum(1, keepdims=True)).ravel() @ centred
            curve += share / len(signals) * (centred.T * likely.ravel()) @ centred
        weights -= 0.6 * np.linalg.solve(curve, slope)
    return weights


def fit_order(measured: list[Measured]) -> Floats:
    """Each source counts the same, however many variants and requests it has."""
    whole = [one for one in measured if one.trial.size is None]
    variants = Counter(one.trial.source for one in whole)
    groups = []
    for one in whole:
        found = one.right.any(1)
        share = 1 / len(variants) / variants[one.trial.source]
        groups.append((one.signals[found], one.absent[found], one.right[found], share))
    return fit_choice(groups)


def best_picks(one: Measured, order: Floats) -> Iterator[tuple[str, Json]]:
    """For each request, what kind it is and the signals that say whether its best contender fits."""
    scores = one.signals @ order + one.absent
    for row, case, own, right in zip(one.evidence, one.cases, scores, one.right, strict=True):
        best = row["contenders"][own.argmax()]
        signals = row["fit"] | {"score": own.max(), "lead": softmax(own).max()}
        signals |= {name: best[name] for name in ("undescribed", "name_words")}
        signals |= {name: best["signals"][name] for name in ("centre", "cohesion", "typicality", "pairs")}
        signals["field"] = own[np.isfinite(own)].mean()
        if right[own.argmax()]:
            yield "right", signals
        elif not case["expect"]:
            yield "elsewhere" if case.get("elsewhere") else "unserved", signals


def fit_abstaining(measured: list[Measured], order: Floats) -> Json:
    kinds: dict[tuple[str, str, int | None, str], list[list[float]]] = {}
    names = list(measured[0].evidence[0]["fit"])
    for one in measured:
        for kind, signals in best_picks(one, order) if one.trial.variant != "feedback as requests" else ():
            key = (one.trial.source, one.trial.variant, one.trial.size, kind)
            kinds.setdefault(key, []).append([signals[name] for name in names])
    groups = []
    for (_, _, size, kind), rows in kinds.items():
        # Picking against abstaining, whose signals are all 0.
        signals = np.stack([np.array(rows), np.zeros_like(rows)], 1)
        right = np.tile([kind == "right", kind != "right"], (len(rows), 1))
        share = (3 if size is None else 1) * (0.3 if kind == "elsewhere" else 1) / len(kinds)
        groups.append((signals, np.zeros(right.shape), right, share))
    weights = fit_choice(groups)

    def shortfall(described: bool, kept: float) -> float:
        """What to add so that the median trial with requests that no skill serves keeps that many right picks."""
        chosen = [
            rows
            for (source, variant, size, kind), rows in kinds.items()
            if kind == "right"
            and (variant != "descriptions") == described
            and (source, variant, size, "unserved") in kinds
        ]
        return -float(np.median([np.quantile(np.array(rows) @ weights, 1 - kept) for rows in chosen]))

    with_examples, without = shortfall(True, KEPT), shortfall(False, KEPT_UNDESCRIBED)
    # `undescribed` is 1 without examples, and 1/6 with five.
    extra = (without - with_examples) * 6 / 5
    weights[names.index("undescribed")] += extra
    weights[names.index("base")] += without - extra
    for source, variant, size, _ in (key for key in kinds if key[3] == "right"):
        rows = [kinds.get((source, variant, size, kind)) for kind in ("right", "unserved", "elsewhere")]
        picked = [f"{100 * np.mean(np.array(some) @ weights > 0):.1f}" if some else "" for some in rows]
        print(f"| {source}, {variant} | {size or 'all'} | {' | '.join(picked)} |")
    return rounded(names, weights)


def rounded(names: list[str], weights: Floats) -> Json:
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True) if abs(weight) > 0.005}


def top_one(one: Measured, order: Floats) -> float:
    best = (one.signals @ order + one.absent).argmax(1)
    return 100 * one.right[np.arange(len(best)), best].sum() / sum(bool(case["expect"]) for case in one.trial.cases)


def fit(conditions: list[Condition], program: Path, destination: Path) -> None:
    all_trials = list(trials(conditions))
    weights = {}
    for kind, model in (("meaning", True), ("keywords", False)):
        measured = measure(program, all_trials, model)
        order = fit_order(measured)
        print(f"\n| by {kind} | skills | right picks kept | picks for no skill | picks for an absent skill |")
        print("|---" * 5 + "|")
        weights[kind] = {"skill": rounded(measured[0].names, order), "fit": fit_abstaining(measured, order)}
        print(f"\n| by {kind} | top-1 | top-1, fitted without this set |\n|---|---|---|")
        for source in sorted({one.trial.source for one in measured}):
            blind = fit_order([one for one in measured if one.trial.source != source])
            for one in (one for one in measured if one.trial.source == source and one.trial.size is None):
                print(f"| {source}, {one.trial.variant} | {top_one(one, order):.1f} | {top_one(one, blind):.1f} |")
    destination.write_text(json.dumps(weights, indent=2) + "\n")
