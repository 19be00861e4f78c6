"""Ranks agents, as ranges where the tasks cannot tell them apart."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from afteraction.verifiers.analysis.intervals import is_ahead

Rank = tuple[int, int]


def rank_ranges(means_by_task: Sequence[Mapping[str, float]]) -> list[Rank]:
    """Gives each agent's best and worst rank. They come best first, each with its mean score on each of its tasks.

    One is surely above another only if `compare` would say that it is ahead.
    """
    best = [1] * len(means_by_task)
    worst = [len(means_by_task)] * len(means_by_task)
    for (upper, one), (lower, other) in combinations(enumerate(means_by_task), 2):
        if is_ahead([one[task] - other[task] for task in one.keys() & other.keys()]):
            worst[upper] -= 1
            best[lower] += 1
    return list(zip(best, worst, strict=True))


def rank_text(rank: Rank | None) -> str:
    return "-".join(map(str, dict.fromkeys(rank))) if rank else "-"
