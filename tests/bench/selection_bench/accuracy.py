from pathlib import Path

from .baselines import by_bm25, by_cosine
from .data import Condition
from .mesh import serving


def percent(rate: float | None) -> str:
    return "" if rate is None else f"{100 * rate:.1f}"


def report(binary: Path, conditions: list[Condition]) -> None:
    print("| set | skills | BM25 | cosine | Skillway | on the shortlist | right picks kept | picks for no skill |")
    print("|---" * 8 + "|")
    for condition in conditions:
        with serving(binary, condition.catalogue) as mesh:
            if condition.feedback:
                mesh.run("feedback", condition.feedback)
            ours = mesh.evaluate(condition.requests)
        skills, served = condition.skills(), [case for case in condition.cases() if case["expect"]]
        rates = []
        for baseline in (by_bm25, by_cosine):
            picks = baseline(skills, [case["query"] for case in served])
            rates.append(sum(pick in case["expect"] for pick, case in zip(picks, served, strict=True)) / len(served))
        rates += [ours["top1"], ours["shortlist_recall"], ours["hit_rate"] / ours["top1"], ours["false_picks"]]
        print(f"| {condition.label} | {len(skills)} | {' | '.join(map(percent, rates))} |", flush=True)
    print()
