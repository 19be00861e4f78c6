"""One episode's events, in order of time."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import pyarrow as pa

from afteraction.api.arguments import StrPath, store_location
from afteraction.api.stores import episode_sql
from afteraction.schemas.errors import UsageError
from afteraction.schemas.sources import all_kinds
from afteraction.schemas.validation import suggestion
from afteraction.verifiers.compiling.compiler import KNOWN_EVENTS
from afteraction.warehouse.sql.sandbox import quote_text
from afteraction.warehouse.store import Store


@dataclass(frozen=True)
class EventFilter:
    sources: Sequence[str] = ()
    # Each may hold `*`.
    kinds: Sequence[str] = ()
    search: str = ""
    # Seconds from the start of the episode.
    start_s: float | None = None
    end_s: float | None = None
    # Plain log lines are left out, unless this is set, they are named in `kinds`, or there is a `search`.
    log_lines: bool = False
    # Only those during this step of the agent's.
    step: int | None = None


def timeline(episode: str, *, store: StrPath | None = None, only: EventFilter | None = None) -> pa.Table:
    """An episode's events, with `at_s` counted from its start. Those whose time cannot be told come last."""
    return episode_sql(timeline_query(episode, only or EventFilter(), store), episode, store)


def timeline_query(episode: str, only: EventFilter, store: StrPath | None) -> str:
    events = chosen_events(episode, only, store)
    return f"SELECT at_s, device, source, kind, message, ref, step FROM ({events}) ORDER BY at_s, length(ref), ref"


def chosen_events(episode: str, only: EventFilter, store: StrPath | None) -> str:
    """SQL for the events that pass a filter, in no order."""
    with Store(store_location(store)) as opened:
        opened.require_evidence(episode)
        began = opened.read("episodes", [episode])["started_at"][0].value
        known = {*all_kinds(), *opened.read("coverage", [episode])["source"].to_pylist()}
    for source in _listed(only.sources):
        if source not in known:
            raise UsageError(f"there is no source {source}; {suggestion(source, known)}")
    if only.kinds:
        _warn_of_absent_kinds(_listed(only.kinds), episode, store)
    conditions = [f"episode_id = {quote_text(episode)}"]
    for test, values in (("source =", only.sources), ("kind GLOB", only.kinds)):
        if listed := _listed(values):
            conditions.append("(" + " OR ".join(f"{test} {quote_text(value)}" for value in listed) + ")")
    if only.step is not None:
        conditions.append(f"step = {int(only.step)}")
    if only.search:
        conditions.append(f"contains(lower(message), lower({quote_text(only.search)}))")
    for comparison, bound in ((">=", only.start_s), ("<=", only.end_s)):
        if bound is not None:
            if not math.isfinite(bound):
                raise UsageError(f"{bound} is no time; give seconds from the start of the episode")
            conditions.append(f"at_s {comparison} {float(bound)}")
    names_log_lines = any(fnmatchcase("log", kind) for kind in _listed(only.kinds))
    table = "events" if only.log_lines or only.search or names_log_lines else KNOWN_EVENTS
    return f"SELECT *, round((epoch_us(ts) - {began}) / 1e6, 3) AS at_s FROM {table} WHERE {' AND '.join(conditions)}"


def _warn_of_absent_kinds(patterns: Sequence[str], episode: str, store: StrPath | None) -> None:
    """It may be a typo, but is no error: a loop may ask every episode for a kind that only some have."""
    query = f"SELECT DISTINCT kind FROM events WHERE episode_id = {quote_text(episode)} ORDER BY kind"
    kinds = episode_sql(query, episode, store)["kind"].drop_null().to_pylist()
    for pattern in patterns:
        if not any(fnmatchcase(kind, pattern) for kind in kinds):
            message = "%s has no event of the kind %r; its kinds are: %s"
            logging.getLogger("afteraction").warning(message, episode, pattern, ", ".join(kinds) or "none")


def _listed(values: Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values
