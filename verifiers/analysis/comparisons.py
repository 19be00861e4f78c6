"""Sets two agents side by side, on the tasks that both ran."""

from collections.abc import Sequence
from statistics import fmean

from afteraction.schemas.errors import UsageError
from afteraction.schemas.validation import Model, suggestion
from afteraction.verifiers.analysis.benchmarks import BenchmarkAudit, benchmark_audit
from afteraction.verifiers.analysis.intervals import Interval, difference_interval
from afteraction.verifiers.analysis.reports import episodes_in, mean_score
from afteraction.verifiers.analysis.tallies import Tally


class TaskPair(Model):
    """Each agent's mean `score_min` and `score_max` on one task."""

    task: str
    first: Interval
    second: Interval
    episodes: tuple[int, int]
    difference: float


class MilestonePair(Model):
    """Each agent's mean credit, at the least and at the most, before any policy."""

    task: str
    milestone: str
    weight: float
    first: Interval | None
    second: Interval | None


class Comparison(Model):
    """Every task weighs the same, however often it was run. Differences are the first agent's less the second's."""

    first: str
    second: str
    # In mean `score_min`, with its 95% interval over tasks.
    difference: float
    interval: Interval
    # The least and the most that the difference could be, if every inconclusive episode were settled.
    bounds: Interval
    wins: int
    losses: int
    ties: int
    tasks: tuple[TaskPair, ...]
    milestones: tuple[MilestonePair, ...]
    # Tasks that only one of them has a judged episode of, which are left out.
    unpaired: tuple[str, ...]
    # For each agent, over the `external/` tasks that both ran.
    benchmarks: tuple[BenchmarkAudit | None, BenchmarkAudit | None] = (None, None)


def compare_agents(first: str, second: str, episodes: Sequence[Tally], milestones: Sequence[Tally]) -> Comparison:
    """Raises UsageError unless both agents have been judged on some task."""
    agents = {row.agent for row in episodes if row.agent}
    for agent in (first, second):
        if agent not in agents:
            raise UsageError(f"no episode is of the agent {agent!r}; {suggestion(agent, agents)}")
    sides = [_by_task(episodes, agent) for agent in (first, second)]
    pairs = [_pair(task, sides[0][task], sides[1][task]) for task in sorted(sides[0].keys() & sides[1].keys())]
    if not pairs:
        raise UsageError(f"{first} and {second} have no task in common; `report --by agent,task` shows what each ran")
    differences = [pair.difference for pair in pairs]
    least = fmean(pair.first[0] - pair.second[1] for pair in pairs)
    most = fmean(pair.first[1] - pair.second[0] for pair in pairs)
    credits = [_by_task(milestones, agent) for agent in (first, second)]
    one, other = (benchmark_audit(row for pair in pairs for row in side[pair.task]) for side in sides)
    return Comparison(
        first=first,
        second=second,
        difference=round(fmean(differences), 9),
        interval=difference_interval(differences),
        bounds=(round(least, 9), round(most, 9)),
        wins=sum(difference > 0 for difference in differences),
        losses=sum(difference < 0 for difference in differences),
        ties=differences.count(0),
        tasks=tuple(pairs),
        milestones=tuple(
            item
            for pair in pairs
            for item in _milestone_pairs(pair.task, credits[0].get(pair.task, []), credits[1].get(pair.task, []))
        ),
        unpaired=tuple(sorted(sides[0].keys() ^ sides[1].keys())),
        benchmarks=(one, other),
    )


def _by_task(rows: Sequence[Tally], agent: str) -> dict[str, list[Tally]]:
    found: dict[str, list[Tally]] = {}
    for row in rows:
        if row.agent == agent and row.is_judged:
            found.setdefault(row.task, []).append(row)
    return found


def _pair(task: str, first: Sequence[Tally], second: Sequence[Tally]) -> TaskPair:
    one, other = (mean_score(side) or (0.0, 0.0) for side in (first, second))
    counts = episodes_in(first), episodes_in(second)
    return TaskPair(task=task, first=one, second=other, episodes=counts, difference=round(one[0] - other[0], 9))


def _milestone_pairs(task: str, first: Sequence[Tally], second: Sequence[Tally]) -> list[MilestonePair]:
    pairs = []
    for milestone, weight in {row.milestone or "": row.weight or 0.0 for row in (*first, *second)}.items():
        one, other = (mean_score([row for row in side if row.milestone == milestone]) for side in (first, second))
        pairs.append(MilestonePair(task=task, milestone=milestone, weight=weight, first=one, second=other))
    return pairs
