"""Looks in a store's results for signs that a task, rather than an agent, is at fault."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from afteraction.schemas.validation import Model
from afteraction.verifiers.analysis.benchmarks import benchmark_audit
from afteraction.verifiers.analysis.reports import episodes_in, mean_score
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.analysis.tallies import Tally, current_verdicts, rows_of, tally
from afteraction.warehouse.store import Store

# Fewer episodes than this show nothing by being alike.
_FEWEST_EPISODES = 3
_SELDOM = 0.5

Kind = Literal[
    "nobody passes",
    "everybody passes",
    "constant milestone",
    "undecided policy",
    "invalid",
    "baseline",
    "shortcut passes",
]


class AuditFinding(Model):
    task: str
    kind: Kind
    # The milestone, policy, precondition or agent that it is about.
    subject: str | None = None
    episodes: int
    detail: str


def audit_tasks(store: Store, select: Selection, baselines: Collection[str]) -> list[AuditFinding]:
    """Finds signs that a task is at fault.

    `baselines` are agents that should earn nothing, such as an idle one. They do not count as attempts.
    """
    episodes = [row for row in tally(store, select) if not row.withdrawn]
    judged_by_task = _judged_by_task(episodes)
    credits_by_task = _judged_by_task(tally(store, select, by_milestone=True))
    findings: list[AuditFinding] = []
    for task, judged in judged_by_task.items():
        findings += _uniform_results(task, _attempts(judged, baselines))
        findings += _constant_milestones(task, _attempts(credits_by_task.get(task, []), baselines))
        findings += _kept_by_baselines(task, judged, baselines)
        findings += _shortcuts_that_the_benchmark_pays(task, judged)
    findings += _undecided_policies(store, select, episodes)
    if any(row.status == "invalid" for row in episodes):
        findings += _invalid_set_ups(store, select)
    return sorted(findings, key=lambda finding: finding.task)


def _judged_by_task(rows: Iterable[Tally]) -> dict[str, list[Tally]]:
    by_task: dict[str, list[Tally]] = {}
    for row in rows:
        if row.is_judged:
            by_task.setdefault(row.task, []).append(row)
    return by_task


def _attempts(rows: Iterable[Tally], baselines: Collection[str]) -> list[Tally]:
    return [row for row in rows if row.agent not in baselines]


def _uniform_results(task: str, attempts: Sequence[Tally]) -> Iterator[AuditFinding]:
    count = episodes_in(attempts)
    if count < _FEWEST_EPISODES:
        return
    passes = episodes_in(row for row in attempts if row.passed)
    if passes == 0:
        detail = f"none of {count:,} episodes passed"
        unsettled = episodes_in(row for row in attempts if row.score_max == 1)
        if unsettled:
            detail += f", though {unsettled:,} may have"
        yield AuditFinding(task=task, kind="nobody passes", episodes=count, detail=detail)
    elif passes == count:
        yield AuditFinding(task=task, kind="everybody passes", episodes=count, detail=f"all {count:,} episodes passed")


def _constant_milestones(task: str, credits: Sequence[Tally]) -> Iterator[AuditFinding]:
    by_milestone: dict[str | None, list[Tally]] = {}
    for row in credits:
        by_milestone.setdefault(row.milestone, []).append(row)
    for milestone, own in by_milestone.items():
        count = episodes_in(own)
        distinct_credits = {(row.score_min, row.score_max) for row in own}
        if count >= _FEWEST_EPISODES and len(distinct_credits) == 1:
            value = "unknown" if own[0].status == "inconclusive" else f"{own[0].score_min:.2f}"
            detail = f"its credit is {value} in all {count:,} episodes"
            yield AuditFinding(task=task, kind="constant milestone", subject=milestone, episodes=count, detail=detail)


def _kept_by_baselines(task: str, judged: Sequence[Tally], baselines: Collection[str]) -> Iterator[AuditFinding]:
    for agent in sorted(baselines):
        own = [row for row in judged if row.agent == agent]
        mean = mean_score(own)
        if mean and mean[0] > 0:
            detail = f"it keeps {mean[0]:.2f}"
            yield AuditFinding(task=task, kind="baseline", subject=agent, episodes=episodes_in(own), detail=detail)


def _shortcuts_that_the_benchmark_pays(task: str, judged: Sequence[Tally]) -> Iterator[AuditFinding]:
    benchmark = benchmark_audit(judged)
    if benchmark and benchmark.shortcut:
        yield AuditFinding(task=task, kind="shortcut passes", episodes=benchmark.episodes, detail=benchmark.in_words())


def _undecided_policies(store: Store, select: Selection, episodes: Sequence[Tally]) -> Iterator[AuditFinding]:
    query = f"""
        SELECT task, item ->> 'rule' AS rule, count(*) AS count,
          mode(item ->> 'reason' ORDER BY item ->> 'reason') AS reason,
          list_sort(list_distinct(flatten(list(DISTINCT item ->> '$.unlisted[*]')))) AS unlisted
        FROM {current_verdicts(store, select)}, unnest(verdict -> '$.unaudited[*]') AS items(item)
        WHERE NOT withdrawn AND (item ->> 'action') = 'disqualify' GROUP BY ALL ORDER BY ALL"""
    for row in rows_of(store, query):
        total = episodes_in(own for own in episodes if own.task == row["task"])
        if row["count"] > total * _SELDOM:
            cause = f"it lacks {', '.join(row['unlisted'])}" if row["unlisted"] else row["reason"]
            detail = f"undecided in {row['count']:,} of {total:,} episodes; {cause}"
            yield AuditFinding(
                task=row["task"], kind="undecided policy", subject=row["rule"], episodes=row["count"], detail=detail
            )


def _invalid_set_ups(store: Store, select: Selection) -> Iterator[AuditFinding]:
    query = f"""
        SELECT task, item ->> 'id' AS id, item ->> 'title' AS title, count(*) AS count
        FROM {current_verdicts(store, select)}, unnest(verdict -> '$.preconditions[*]') AS items(item)
        WHERE NOT withdrawn AND status = 'invalid' AND (item ->> 'holds') = 'false' GROUP BY ALL ORDER BY ALL"""
    for row in rows_of(store, query):
        detail = f'in {row["count"]:,} of its episodes, it is false that "{row["title"]}"'
        yield AuditFinding(task=row["task"], kind="invalid", subject=row["id"], episodes=row["count"], detail=detail)
