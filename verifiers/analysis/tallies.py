"""Counts a store's current verdicts in DuckDB, so that what Python sums up is small at any size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from afteraction.verifiers.analysis.queries import run_query
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.compiling.compiler import literal
from afteraction.verifiers.loading.rulebook import rulebook, selects
from afteraction.warehouse.results import VERDICT_HISTORY
from afteraction.warehouse.sql.sandbox import quote_text
from afteraction.warehouse.store import Store

_AS_AN_EPISODE = {"outcome": "status", "is_whole": "passed", "least": "score_min", "most": "score_max"}


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Episodes that are alike in all that a report tells apart. For a milestone, its credit is the score."""

    task: str
    agent: str | None
    status: str
    passed: bool = False
    score_min: float | None = 0.0
    score_max: float | None = 0.0
    is_unaudited: bool = False
    withdrawn: bool = False
    labels: Mapping[str, str | None] = field(default_factory=dict)
    milestone: str | None = None
    weight: float | None = None
    rules: str | None = None
    count: int = 1
    erased: bool = False
    earned: float = 0.0

    @property
    def is_judged(self) -> bool:
        return not self.withdrawn and self.status != "invalid"


def rows_of(store: Store, sql: str) -> list[dict[str, Any]]:
    with run_query(store, rulebook(), sql) as (batches, _):
        rows: list[dict[str, Any]] = batches.read_all().to_pylist()
        return rows


def _label(name: str) -> str:
    """SQL for a label as text, as `labels_as_text` gives it."""
    pointer = quote_text("/" + name.replace("~", "~0").replace("/", "~1"))
    return f"if(json_type(labels, {pointer}) = 'VARCHAR', labels ->> {pointer}, (labels -> {pointer})::VARCHAR)"


def current_verdicts(store: Store, select: Selection, *, with_labels: bool = False) -> str:
    """SQL for the chosen episodes' rows of `verdict_history` as they stand, withdrawn ones too."""
    conditions = ["true"]
    verdicts = sum(part.rows for part in store.parts_of(VERDICT_HISTORY.name))
    if verdicts != sum(segment.size for segment in store.state.segments.values()):
        conditions.append("(episode_id, run) IN (SELECT episode_id, max(run) FROM verdict_history GROUP BY ALL)")
    tasks = [row["task"] for row in rows_of(store, "SELECT DISTINCT task FROM episodes")] if select.tasks else []
    chosen_tasks = [task for task in tasks if any(selects(pattern, task) for pattern in select.tasks)]
    for column, is_given, values in (
        ("task", select.tasks, chosen_tasks),
        ("agent", select.agents, select.agents),
        ("episode_id", select.episodes, select.episodes),
    ):
        if is_given:
            conditions.append(f"{column} IN ({', '.join([*map(quote_text, values), 'NULL'])})")
    conditions += [f"{_label(name)} = {quote_text(value)}" for name, value in select.labels.items()]
    for comparison, moment in ((">=", select.since), ("<", select.until)):
        if moment:
            conditions.append(f"started_at {comparison} {literal(moment.isoformat())}::TIMESTAMPTZ")
    needs_episodes = with_labels or select.labels or select.since or select.until
    joined = " JOIN (SELECT episode_id, labels, started_at FROM episodes) USING (episode_id)" if needs_episodes else ""
    return f"(FROM verdict_history{joined} WHERE {' AND '.join(conditions)})"


def label_names(store: Store) -> set[str]:
    return {row["name"] for row in rows_of(store, "SELECT DISTINCT unnest(json_keys(labels)) AS name FROM episodes")}


def tally(store: Store, select: Selection, labels: Sequence[str] = (), *, by_milestone: bool = False) -> list[Tally]:
    source = current_verdicts(store, select, with_labels=bool(labels))
    columns = "status, passed, score_min, score_max, coalesce(earned, 0) AS earned"
    if by_milestone:
        source += ", unnest(verdict -> '$.milestones[*]') WITH ORDINALITY AS items(item, place)"
        credit = "(item ->> 'credit')::DOUBLE"
        columns = (
            f"CASE WHEN status = 'invalid' THEN status WHEN {credit} IS NULL THEN 'inconclusive' ELSE 'scored' END"
            f" AS outcome, coalesce({credit} = 1, false) AS is_whole, coalesce({credit}, 0) AS least,"
            f" coalesce({credit}, 1) AS most, item ->> 'id' AS milestone, (item ->> 'weight')::DOUBLE AS weight, place"
        )
    values = "".join(f", {_label(name)} AS label_{place}" for place, name in enumerate(labels))
    query = (
        f"SELECT task, agent, unaudited_rules > 0 AS is_unaudited, withdrawn, rules, count(*) AS count, {columns}"
        f"{values}, erased_at IS NOT NULL AS erased"
        f" FROM {source} GROUP BY ALL ORDER BY {'task, place' if by_milestone else 'ALL'}"
    )
    found = []
    for row in rows_of(store, query):
        own_labels = {name: row.pop(f"label_{place}") for place, name in enumerate(labels)}
        if by_milestone:
            del row["place"]
            row |= {new: row.pop(old) for old, new in _AS_AN_EPISODE.items()}
        found.append(Tally(labels=own_labels, **row))
    return found
