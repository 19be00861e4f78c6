"""Finds one page of the list of episodes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query

from afteraction.api.reasons import why
from afteraction.api.reporting import never_arrived
from afteraction.pipelines.intake.rosters import stored_roster
from afteraction.schemas.verdict import Verdict
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.analysis.tallies import current_verdicts, rows_of, tally
from afteraction.warehouse.sql.sandbox import quote_text
from afteraction.warehouse.store import Store

PAGE_ROWS = 50
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**9)]
NO_AGENT = "(none)"

# Each is what one of `report`'s counts counts.
_STATUSES = {
    "counted": "NOT withdrawn",
    "passed": "passed AND NOT withdrawn",
    "unaudited pass": "passed AND unaudited_rules > 0 AND NOT withdrawn",
    **{name: f"status = '{name}' AND NOT withdrawn" for name in ("scored", "inconclusive", "disqualified", "invalid")},
    "missing": "false",
    "withdrawn": "withdrawn",
    "erased": "erased_at IS NOT NULL AND NOT withdrawn",
}
_IS_FALSE_CLAIM = (
    "status <> 'invalid' AND score_max < 1 AND episode_id IN (SELECT episode_id FROM answers WHERE claim = 'success')"
)
_UNARRIVED = {
    "score_min": 0.0,
    "score_max": 0.0,
    "withdrawn": False,
    "erased": False,
    "why": "It is on a roster, and never arrived.",
}


@dataclass(frozen=True)
class Filters:
    """An empty field lets every episode through."""

    agent: str
    task: str
    status: str
    search: str
    # A milestone that the episode did not earn in full, and a policy that it left undecided.
    lost: str
    undecided: str
    # A policy that it broke.
    rule: str = ""
    # Any text asks for episodes that claimed a success, and cannot have passed.
    false_claim: str = ""

    def as_sql(self) -> str:
        def any_item(section: str, condition: str) -> str:
            return f"len(list_filter(json_extract(verdict, '$.{section}[*]'), lambda item: {condition})) > 0"

        is_lost = f"(item ->> 'id') = {quote_text(self.lost)} AND coalesce((item ->> 'credit')::DOUBLE, 0) < 1"
        conditions = (
            (self.agent, f"coalesce(agent, '{NO_AGENT}') = {quote_text(self.agent)}"),
            (self.task, f"task = {quote_text(self.task)}"),
            (self.status, _STATUSES.get(self.status, "false")),
            (self.search, f"contains(lower(episode_id), lower({quote_text(self.search)}))"),
            (self.lost, f"status <> 'invalid' AND NOT withdrawn AND {any_item('milestones', is_lost)}"),
            (self.undecided, any_item("unaudited", f"(item ->> 'rule') = {quote_text(self.undecided)}")),
            (self.rule, any_item("violations", f"(item ->> 'rule') = {quote_text(self.rule)}")),
            (self.false_claim, _IS_FALSE_CLAIM),
        )
        return " AND ".join(["true", *(condition for given, condition in conditions if given)])


def verdict_texts(store: Store, ids: Collection[str]) -> list[str]:
    """These episodes' current verdicts as JSON, in order of id."""
    return list(store.verdicts(ids, ["verdict"]).sort_by("episode_id")["verdict"].to_pylist()) if ids else []


def choices(store: Store) -> dict[str, list[str]]:
    pairs = rows_of(store, "SELECT DISTINCT agent, task FROM episodes")
    named = {name: sorted({row[name] or NO_AGENT for row in pairs}) for name in ("agent", "task")}
    broken = rows_of(store, "SELECT DISTINCT rule FROM violations ORDER BY rule")
    return named | {"status": list(_STATUSES), "rule": [row["rule"] for row in broken]}


def episodes_on_page(store: Store, wanted: Filters, number: int) -> tuple[list[dict[str, Any]], int]:
    """The page's rows, and how many there are in all. Episodes that never arrived come last."""
    chosen = f"FROM {current_verdicts(store, Selection())} WHERE {wanted.as_sql()}"
    total = rows_of(store, f"SELECT count(*) AS total {chosen}")[0]["total"]
    first = (number - 1) * PAGE_ROWS
    on_page = rows_of(store, f"SELECT episode_id {chosen} ORDER BY episode_id LIMIT {PAGE_ROWS} OFFSET {first}")
    texts = verdict_texts(store, [row["episode_id"] for row in on_page])
    rows = [dict(verdict) | {"why": why(verdict)} for verdict in map(Verdict.model_validate_json, texts)]
    absent = _absent(store, wanted)
    return rows + absent[max(0, first - total) :][: PAGE_ROWS - len(rows)], total + len(absent)


def _absent(store: Store, wanted: Filters) -> list[dict[str, Any]]:
    roster = stored_roster(store)
    needs_verdict = wanted.lost or wanted.undecided or wanted.rule or wanted.false_claim
    if not roster or wanted.status not in ("", "counted", "missing") or needs_verdict:
        return []
    rows = []
    for episode_id, row in sorted(never_arrived(store, roster, Selection(), tally(store, Selection())).items()):
        is_named = wanted.agent in ("", row.agent or NO_AGENT) and wanted.task in ("", row.task)
        if is_named and wanted.search.lower() in episode_id.lower():
            rows.append(
                {"episode_id": episode_id, "task": row.task, "agent": row.agent, "status": row.status} | _UNARRIVED
            )
    return rows
