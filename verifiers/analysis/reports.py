"""Sums verdicts up by agent, task or label, without hiding what is not known."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

from afteraction.schemas.errors import UsageError
from afteraction.schemas.validation import Model
from afteraction.verifiers.analysis.benchmarks import BenchmarkAudit, benchmark_audit
from afteraction.verifiers.analysis.intervals import Cluster, Interval, mean_interval
from afteraction.verifiers.analysis.ranks import Rank, rank_ranges
from afteraction.verifiers.analysis.tallies import Tally

# What an episode counts for, at the least and at the most.
Bounds = tuple[Callable[[Tally], float], Callable[[Tally], float]]

_SCORES: Bounds = (lambda row: row.score_min or 0.0, lambda row: row.score_max or 0.0)
_PASSES: Bounds = (lambda row: row.passed, lambda row: row.score_max == 1)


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
    # Of `episodes`, those whose evidence was erased. Their scores count like any other.
    erased: int = 0
    # Where the group has `external/` tasks.
    benchmark: BenchmarkAudit | None = None
    # In a report by agent: its best and worst rank, which differ where others cannot be told from it.
    rank: Rank | None = None
    # How many tasks the judged episodes are of.
    tasks: int = 0


def summarise(
    rows: Iterable[Tally], by: Sequence[str], k: int, controls: Mapping[str, str], *, by_milestone: bool = False
) -> list[ReportRow]:
    """`controls` gives the task that each control task is for. Milestones stay in the order in which they come."""
    if k < 1:
        raise UsageError(f"k is {k}; pass@k takes a number of attempts from 1 up")
    groups: dict[tuple[str | None, ...], list[Tally]] = {}
    for row in rows:
        groups.setdefault(tuple(_value(row, name) for name in by), []).append(row)
    report = [_row(dict(zip(by, key, strict=True)), members, k, controls) for key, members in groups.items()]
    if list(by) == ["agent"]:
        return _ranked(report, groups)
    sorted_by = [name for name in by if not (by_milestone and name == "milestone")]
    return sorted(report, key=lambda row: [row.group[name] or "" for name in sorted_by])


def _ranked(report: Sequence[ReportRow], groups: Mapping[tuple[str | None, ...], Sequence[Tally]]) -> list[ReportRow]:
    """Puts agents in order of mean score. Those with nothing judged come last, and have no rank."""
    ordered = sorted(report, key=lambda row: (-(row.mean_score or (-1.0,))[0], row.group["agent"] or ""))
    judged = [row for row in ordered if row.judged]
    ranks = rank_ranges([_least_mean_by_task(groups[(row.group["agent"],)]) for row in judged])
    ranked = [row.model_copy(update={"rank": rank}) for row, rank in zip(judged, ranks, strict=True)]
    return ranked + ordered[len(judged) :]


def _least_mean_by_task(rows: Sequence[Tally]) -> dict[str, float]:
    by_task = _totals_by_task([row for row in rows if row.is_judged], _SCORES[0])
    return {task: cluster.total / cluster.size for task, cluster in by_task.items()}


def _value(row: Tally, name: str) -> str | None:
    if name == "milestone" and row.milestone:
        return row.milestone
    return {"agent": row.agent, "task": row.task}.get(name, row.labels.get(name.removeprefix("label:")))


def episodes_in(rows: Iterable[Tally]) -> int:
    return sum(row.count for row in rows)


def _row(group: dict[str, str | None], members: Sequence[Tally], k: int, controls: Mapping[str, str]) -> ReportRow:
    judged = [row for row in members if row.is_judged]
    statuses: Counter[str] = Counter()
    for row in members:
        statuses["withdrawn" if row.withdrawn else row.status] += row.count
    at_k = _pass_at_k(judged, k)
    gaps = (_gap(judged, task, control) for control, task in sorted(controls.items()))
    return ReportRow(
        group=group,
        episodes=statuses.total() - statuses["withdrawn"],
        judged=episodes_in(judged),
        scored=statuses["scored"],
        inconclusive=statuses["inconclusive"],
        disqualified=statuses["disqualified"],
        invalid=statuses["invalid"],
        missing=statuses["missing"],
        withdrawn=statuses["withdrawn"],
        passes=episodes_in(row for row in judged if row.passed),
        unaudited_passes=episodes_in(row for row in judged if row.passed and row.is_unaudited),
        pass_rate=_means(judged, _PASSES),
        pass_rate_ci=_confidence(judged, _PASSES),
        mean_score=mean_score(judged),
        mean_score_ci=_confidence(judged, _SCORES),
        k=k,
        pass_at_k=_mean_bounds(at_k),
        pass_at_k_over=len(at_k),
        control_gaps=tuple(filter(None, gaps)),
        erased=episodes_in(row for row in members if row.erased and not row.withdrawn),
        benchmark=benchmark_audit(row for row in judged if row.milestone is None),
        tasks=len({row.task for row in judged}),
    )


def _means(rows: Sequence[Tally], bounds: Bounds) -> Interval | None:
    if not rows:
        return None
    low, high = (round(sum(value(row) * row.count for row in rows) / episodes_in(rows), 9) for value in bounds)
    return low, high


def mean_score(rows: Sequence[Tally]) -> Interval | None:
    return _means(rows, _SCORES)


def _mean_bounds(pairs: Sequence[Interval]) -> Interval | None:
    return (round(fmean(low for low, _ in pairs), 9), round(fmean(high for _, high in pairs), 9)) if pairs else None


def _confidence(rows: Sequence[Tally], bounds: Bounds) -> Interval | None:
    if not rows:
        return None
    least, most = bounds
    return mean_interval(_clusters(rows, least))[0], mean_interval(_clusters(rows, most))[1]


def _clusters(rows: Sequence[Tally], value: Callable[[Tally], float]) -> list[Cluster]:
    """One for each task. In a group of one task the question is about that task, and each episode is one."""
    totals = _totals_by_task(rows, value)
    return list(totals.values()) if len(totals) > 1 else [Cluster(value(row), 1, row.count) for row in rows]


def _totals_by_task(rows: Sequence[Tally], value: Callable[[Tally], float]) -> dict[str, Cluster]:
    totals: dict[str, Cluster] = {}
    for row in rows:
        earlier = totals.get(row.task, Cluster(0, 0))
        totals[row.task] = Cluster(earlier.total + value(row) * row.count, earlier.size + row.count)
    return totals


def _pass_at_k(rows: Sequence[Tally], k: int) -> list[Interval]:
    """For each agent and task, the chance that k of its attempts, drawn without replacement, hold a pass."""
    attempts: dict[tuple[str | None, str], list[Tally]] = {}
    for row in rows:
        attempts.setdefault((row.agent, row.task), []).append(row)
    chances = []
    for own in attempts.values():
        if (count := episodes_in(own)) >= k:
            failures = (count - episodes_in(filter(passes, own)) for passes in _PASSES)
            low, high = (1 - math.comb(failed, k) / math.comb(count, k) for failed in failures)
            chances.append((low, high))
    return chances


def _gap(rows: Sequence[Tally], task: str, control: str) -> ControlGap | None:
    plain, controlled = (mean_score([row for row in rows if row.task == name]) for name in (task, control))
    if plain is None or controlled is None:
        return None
    gap = round(controlled[0] - plain[1], 9), round(controlled[1] - plain[0], 9)
    return ControlGap(task=task, control=control, gap=gap)
