"""Sums verdicts up by agent, task or label, without hiding what is not known."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist, fmean
from typing import Any

from afteraction.schemas.errors import UsageError
from afteraction.schemas.validation import Model

Fields = Mapping[str, Any]
Interval = tuple[float, float]

MISSING = {"status": "missing", "passed": False, "score_min": 0.0, "score_max": 0.0, "withdrawn": False}
_Z = NormalDist().inv_cdf(0.975)


class ControlGap(Model):
    """How much better an agent does on a control task than on the task that it controls for."""

    task: str
    control: str
    # The least and the most that the control's mean score can exceed the task's by.
    gap: Interval


class ReportRow(Model):
    """Each pair is a lower and an upper bound, which differ only where episodes are inconclusive.

    Rates and means are over `judged`: every episode but the invalid ones. Each `_ci` is a 95% interval that
    reaches from below the lower bound to above the upper one.
    """

    group: dict[str, str | None]
    episodes: int
    judged: int
    scored: int
    inconclusive: int
    disqualified: int
    invalid: int
    # On a roster, but never arrived. Each counts as a score of 0.
    missing: int
    withdrawn: int
    passes: int
    # Passes for which some disqualifying policy could not be decided.
    unaudited_passes: int
    pass_rate: Interval | None
    pass_rate_ci: Interval | None
    mean_score: Interval | None
    mean_score_ci: Interval | None
    k: int
    pass_at_k: Interval | None
    # How many pairs of agent and task had `k` attempts or more, and so count in `pass_at_k`.
    pass_at_k_over: int
    control_gaps: tuple[ControlGap, ...]


def summarise(rows: Iterable[Fields], by: Sequence[str], k: int, controls: Mapping[str, str]) -> list[ReportRow]:
    """`rows` are verdicts with their episodes' labels. `controls` gives the task that each control task is for."""
    if k < 1:
        raise UsageError(f"k is {k}; pass@k takes a number of attempts from 1 up")
    groups: dict[tuple[str | None, ...], list[Fields]] = {}
    for row in rows:
        groups.setdefault(tuple(_value(row, name) for name in by), []).append(row)
    report = [_row(dict(zip(by, key, strict=True)), members, k, controls) for key, members in groups.items()]
    if list(by) == ["agent"]:
        return sorted(report, key=lambda row: (-(row.mean_score or (-1.0,))[0], row.group["agent"] or ""))
    return sorted(report, key=lambda row: [value or "" for value in row.group.values()])


def _value(row: Fields, name: str) -> str | None:
    value: str | None = row[name] if name in ("agent", "task") else row["labels"].get(name.removeprefix("label:"))
    return value


def _row(group: dict[str, str | None], members: Sequence[Fields], k: int, controls: Mapping[str, str]) -> ReportRow:
    counted = [row for row in members if not row["withdrawn"]]
    judged = [row for row in counted if row["status"] != "invalid"]
    statuses = Counter(row["status"] for row in counted)
    passes = _bounds([(row["passed"], row["score_max"] == 1) for row in judged])
    means = _mean_score(judged)
    at_k = _pass_at_k(judged, k)
    return ReportRow(
        group=group,
        episodes=len(counted),
        judged=len(judged),
        **{status: statuses[status] for status in ("scored", "inconclusive", "disqualified", "invalid", "missing")},
        withdrawn=len(members) - len(counted),
        passes=sum(row["passed"] for row in judged),
        unaudited_passes=sum(row["passed"] and row["unaudited_rules"] > 0 for row in judged),
        pass_rate=passes,
        pass_rate_ci=_confidence(passes, len(judged)),
        mean_score=means,
        mean_score_ci=_confidence(means, len(judged)),
        k=k,
        pass_at_k=_bounds(at_k),
        pass_at_k_over=len(at_k),
        control_gaps=tuple(filter(None, (_gap(judged, task, control) for control, task in sorted(controls.items())))),
    )


def _bounds(pairs: Sequence[tuple[float, float]]) -> Interval | None:
    return (round(fmean(low for low, _ in pairs), 9), round(fmean(high for _, high in pairs), 9)) if pairs else None


def _mean_score(rows: Sequence[Fields]) -> Interval | None:
    return _bounds([(row["score_min"], row["score_max"]) for row in rows])


def wilson(share: float, count: int) -> Interval:
    """Wilson's 95% interval. For a mean of scores it errs wide: none vary more than scores of only 0 and 1."""
    centre = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    low, high = (round((centre + sign * spread) / (1 + _Z**2 / count), 9) for sign in (-1, 1))
    return max(0.0, low), min(1.0, high)


def _confidence(bounds: Interval | None, count: int) -> Interval | None:
    return (wilson(bounds[0], count)[0], wilson(bounds[1], count)[1]) if bounds else None


def _pass_at_k(rows: Sequence[Fields], k: int) -> list[Interval]:
    """For each agent and task, the chance that k of its attempts, drawn without replacement, hold a pass."""
    attempts: dict[tuple[str | None, str], list[Fields]] = {}
    for row in rows:
        attempts.setdefault((row["agent"], row["task"]), []).append(row)

    def chance(count: int, passes: int) -> float:
        return 1 - math.comb(count - passes, k) / math.comb(count, k)

    return [
        (chance(len(own), sum(r["passed"] for r in own)), chance(len(own), sum(r["score_max"] == 1 for r in own)))
        for own in attempts.values()
        if len(own) >= k
    ]


def _gap(rows: Sequence[Fields], task: str, control: str) -> ControlGap | None:
    plain, controlled = (_mean_score([row for row in rows if row["task"] == name]) for name in (task, control))
    if plain is None or controlled is None:
        return None
    gap = round(controlled[0] - plain[1], 9), round(controlled[1] - plain[0], 9)
    return ControlGap(task=task, control=control, gap=gap)
