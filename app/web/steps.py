"""Gathers what the pages show of the agent's steps."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow.compute as pc

from afteraction.api.stores import episode_sql, evidence_of
from afteraction.collectors.trajectories.screenshots import image_suffix
from afteraction.schemas.sources import all_kinds
from afteraction.schemas.verdict import Evidence, MilestoneResult, Verdict, Violation
from afteraction.warehouse.sql.sandbox import quote_text
from afteraction.warehouse.store import Store

_EVENTS_IN_A_STEP = 40
_IS_ROUTINE = "kind IN ('file.open', 'process.fork', 'process.exit', 'process.signal')"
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
    first_shown: int = 1


@dataclass(frozen=True)
class Detail:
    """One step's row, and what the devices show of it."""

    row: dict[str, Any]
    # The records of this step that the verdict cites, by ref. They are left out of `events`.
    cited: dict[str, Evidence]
    # Each log that is missing for all or part of the step, and why.
    blind_spots: list[str]
    events: list[dict[str, Any]] = field(default_factory=list)


class BlindSpot(NamedTuple):
    """A stretch that a log does not cover. None is an open end."""

    start: datetime | None
    end: datetime | None
    what: str

    def overlaps(self, start: datetime | None, end: datetime | None) -> bool:
        is_earlier = self.end and start and self.end <= start
        is_later = self.start and end and self.start >= end
        return not (is_earlier or is_later)


class Image(NamedTuple):
    data: bytes
    media_type: str


def strip_of(store: Store, verdict: Verdict) -> Strip:
    rows = store.read("steps", [verdict.episode_id], ["episode_id", *Frame._fields]).sort_by("step")
    frames = list(map(Frame, *(rows[name].to_pylist() for name in Frame._fields)))
    marks = {item.step: "cited" for item in verdict.milestones if item.step}
    faults = {item.step: "fault" for item in verdict.violations if item.step}
    # The page opens where the score was lost, and not at an earlier flag, which cost nothing.
    disqualifying = [item.step for item in verdict.violations if item.step and item.action == "disqualify"]
    return Strip(frames, marks | faults, min(disqualifying or faults, default=1))


def details(store: Store, verdict: Verdict, step: int | None) -> list[Detail]:
    """One step, or all for None. Where a step has too many events, plain file opens and forks give way."""
    episode_id = verdict.episode_id
    rows = store.read("steps", [episode_id]).sort_by("step")
    if step is not None:
        rows = rows.filter(pc.equal(rows["step"], min(max(step, 0), rows.num_rows + 1)))
    cited = {item.ref: item for item in evidence_of(verdict)}
    cited_by_step = _cited_by_step(verdict)
    spots = _blind_spots(store, episode_id)
    found = {}
    for row in rows.to_pylist():
        unseen = [spot.what for spot in spots if spot.overlaps(row["ts"], row["ended_at"])]
        found[row["step"]] = Detail(row, cited_by_step.get(row["step"], {}), list(dict.fromkeys(unseen)))
    query = f"""
        SELECT step, kind, message, ref, ref IN ({", ".join(map(quote_text, ["", *cited]))}) AS is_cited,
          count(*) OVER (PARTITION BY step, is_cited) AS total
        FROM known_events
        WHERE episode_id = {quote_text(episode_id)} AND step BETWEEN {min(found, default=0)} AND {max(found, default=0)}
        QUALIFY is_cited OR row_number() OVER (
          PARTITION BY step, is_cited ORDER BY {_IS_ROUTINE}, ts, ref) <= {_EVENTS_IN_A_STEP}
        ORDER BY step, {_IS_ROUTINE}, ts, length(ref), ref"""
    is_timed = any(detail.row["ended_at"] for detail in found.values())
    for event in episode_sql(query, episode_id, store.location).to_pylist() if is_timed else ():
        detail = found[event["step"]]
        if event["is_cited"]:
            detail.cited.setdefault(event["ref"], cited[event["ref"]])
        else:
            detail.events.append(event)
    return list(found.values())


def _cited_by_step(verdict: Verdict) -> dict[int, dict[str, Evidence]]:
    """A match whose own time names no step is shown with the step of its finding."""
    placed: list[tuple[int | None, Evidence]] = [(item.step, item) for item in evidence_of(verdict)]
    findings: list[Violation | MilestoneResult] = [*verdict.violations, *verdict.milestones]
    for finding in findings:
        placed += [(finding.step, item) for item in finding.evidence if item.bearing == "match" and not item.step]
    by_step: dict[int, dict[str, Evidence]] = {}
    for step, item in placed:
        if step:
            by_step.setdefault(step, {}).setdefault(item.ref, item)
    return by_step


def _blind_spots(store: Store, episode_id: str) -> list[BlindSpot]:
    """The gaps in the logs, the sources that cannot be read, and the logs that a device should have and lacks."""
    spots = []
    coverage = store.read("coverage", [episode_id]).to_pylist()
    # A gap in a whole log is also one in each of its parts, and is named once.
    gaps = store.read("gaps", [episode_id]).sort_by("aspect").to_pylist()
    seen = set()
    for gap in gaps:
        stretch = (gap["device"], gap["source"], gap["started_at"], gap["ended_at"])
        if stretch not in seen:
            seen.add(stretch)
            what = f"{gap['device']} · {gap['source']}: {gap['reason']}"
            spots.append(BlindSpot(gap["started_at"], gap["ended_at"], what))
    for row in coverage:
        if (row["status"], row["aspect"]) == ("missing", "after"):
            spots.append(BlindSpot(None, None, f"{row['device']} · {row['source']}: {row['reason']}"))
    listed = {(row["device"], row["source"]) for row in coverage}
    for device in store.read("devices", [episode_id]).to_pylist():
        expected = [kind.name for kind in all_kinds().values() if kind.platform == device["platform"]]
        absent = [name for name in expected if (device["device"], name) not in listed]
        if absent and device["role"] == "agent":
            spots.append(BlindSpot(None, None, f"{device['device']} · {', '.join(absent)}: not captured"))
    return spots


def image(store: Store, sha256: str) -> Image | None:
    """A stored file, if its own bytes say that it is a raster image. No other type could be shown safely."""
    data = store.vault.read(sha256)
    suffix = image_suffix(data)
    return Image(data, _MEDIA_TYPES[suffix]) if suffix else None
