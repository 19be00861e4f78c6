"""Gathers what the pages show of the agent's steps."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow.compute as pc

from afteraction.api.stores import episode_sql
from afteraction.collectors.trajectories.screenshots import image_suffix
from afteraction.schemas.verdict import Verdict
from afteraction.warehouse.sql.sandbox import quote_text
from afteraction.warehouse.store import Store

_EVENTS_IN_A_STEP = 40
_IS_ROUTINE = "kind IN ('file.open', 'process.fork', 'process.exit')"
_MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}


class Frame(NamedTuple):
    step: int
    action: str | None
    screenshot: str | None
    ts: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True)
class Strip:
    steps: list[Frame]
    # `fault` for the steps of violations, and `cited` for those by which a milestone was earned.
    marks: dict[int, str]

    @property
    def first_shown(self) -> int:
        return min((step for step, mark in self.marks.items() if mark == "fault"), default=1)


@dataclass(frozen=True)
class Detail:
    """One step's row, and the OS events during it."""

    row: dict[str, Any]
    events: list[dict[str, Any]] = field(default_factory=list)


class Image(NamedTuple):
    data: bytes
    media_type: str


def strip_of(store: Store, verdict: Verdict) -> Strip:
    rows = store.read("steps", [verdict.episode_id], ["episode_id", *Frame._fields]).sort_by("step")
    frames = list(map(Frame, *(rows[name].to_pylist() for name in Frame._fields)))
    marks = {item.step: "cited" for item in verdict.milestones if item.step}
    return Strip(frames, marks | {item.step: "fault" for item in verdict.violations if item.step})


def details(store: Store, episode_id: str, step: int | None) -> list[Detail]:
    """One step, or all for None. Where a step has too many events, plain file opens and forks give way."""
    rows = store.read("steps", [episode_id]).sort_by("step")
    if step is not None:
        rows = rows.filter(pc.equal(rows["step"], min(max(step, 0), rows.num_rows + 1)))
    found = {row["step"]: Detail(row) for row in rows.to_pylist()}
    query = f"""
        SELECT step, kind, message, ref, count(*) OVER (PARTITION BY step) AS total FROM known_events
        WHERE episode_id = {quote_text(episode_id)} AND step BETWEEN {min(found, default=0)} AND {max(found, default=0)}
        QUALIFY row_number() OVER (
          PARTITION BY step ORDER BY {_IS_ROUTINE}, ts, ref) <= {_EVENTS_IN_A_STEP}
        ORDER BY step, {_IS_ROUTINE}, ts, length(ref), ref"""
    is_timed = any(detail.row["ended_at"] for detail in found.values())
    for event in episode_sql(query, episode_id, store.location).to_pylist() if is_timed else ():
        found[event["step"]].events.append(event)
    return list(found.values())


def image(store: Store, sha256: str) -> Image | None:
    """A stored file, if its own bytes say that it is a raster image. No other type could be shown safely."""
    data = store.vault.read(sha256)
    suffix = image_suffix(data)
    return Image(data, _MEDIA_TYPES[suffix]) if suffix else None
