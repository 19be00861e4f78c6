"""Lays an episode's timeline out. Events are counted into bins, so a million of them draw as fast as a hundred."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from afteraction.api.stores import episode_sql, evidence_of
from afteraction.api.timelines import EventFilter, chosen_events
from afteraction.schemas.errors import UsageError
from afteraction.schemas.sources import DECLARED_KINDS
from afteraction.schemas.verdict import Verdict
from afteraction.warehouse.sql.sandbox import quote_text
from afteraction.warehouse.store import Store
from afteraction.web.steps import Strip

BINS = 200
_NARROWEST_S = 0.01


@dataclass(frozen=True)
class Span:
    """A stretch of the visible range, in bins."""

    x: float
    width: float
    title: str


@dataclass
class Lane:
    # Each bin that has events: its place, its height from 0 to 1, and their number.
    bars: list[tuple[int, float, int]] = field(default_factory=list)
    gaps: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class Scale:
    began: datetime
    start_s: float
    end_s: float

    def place(self, moment: datetime) -> float:
        return round(((moment - self.began).total_seconds() - self.start_s) / (self.end_s - self.start_s) * BINS, 2)

    def spans(self, start: datetime | None, end: datetime | None, title: str) -> list[Span]:
        """The visible part of a stretch, if there is one. None is an open end."""
        left, right = max(0, self.place(start) if start else 0), min(BINS, self.place(end) if end else BINS)
        return [Span(left, max(0.4, right - left), title)] if left <= right else []

    def moved(self, start: float, end: float) -> dict[str, float]:
        """Another range, from shares of this one."""
        width = self.end_s - self.start_s
        return {"start": round(self.start_s + start * width, 3), "end": round(self.start_s + end * width, 3)}


@dataclass(frozen=True)
class Chart:
    scale: Scale
    # By device and source.
    lanes: dict[tuple[str, str], Lane]
    outside: list[Span]
    windows: list[Span]
    # Each cited record in range: its place, its ref, its summary, and whether a violation cites it.
    marks: list[tuple[float, str, str, bool]]
    # The visible steps, each with its number. Of several in one bin, only the first and the marked ones are drawn.
    steps: list[tuple[int, Span]]
    # Each timing window in words.
    window_notes: list[str]
    bins: int = BINS


def stretch_in_words(began: datetime, start: datetime | None, end: datetime | None) -> str:
    def seconds(moment: datetime) -> str:
        return f"{round((moment - began).total_seconds(), 1):g} s"

    return f"from {seconds(start) if start else 'the start'} to {seconds(end) if end else 'the end'}"


def chart(
    store: Store, episode: dict[str, Any], verdict: Verdict, strip: Strip, start_s: float | None, end_s: float | None
) -> Chart:
    began, ended = episode["started_at"], episode["ended_at"]
    length_s = max(1.0, (ended - began).total_seconds())
    start_s = -0.05 * length_s if start_s is None else start_s
    end_s = 1.05 * length_s if end_s is None else end_s
    if not (abs(start_s) < 1e10 and abs(end_s) < 1e10):
        raise UsageError("that is no range of time; give seconds from the start of the episode")
    scale = Scale(began, start_s, max(end_s, start_s + _NARROWEST_S))
    cited = {item.ref: item for item in evidence_of(verdict)}
    at_fault = {item.ref for violation in verdict.violations for item in violation.evidence}
    windows = {
        item.window: f"Timing window {stretch_in_words(began, *item.window)}, for {item.summary}"
        for item in evidence_of(verdict)
        if item.window
    }
    placed = [(scale.place(item.ts), ref, item.summary, ref in at_fault) for ref, item in cited.items() if item.ts]
    return Chart(
        scale,
        _lanes(store, verdict.episode_id, scale) | _unlisted_lanes(verdict, scale),
        outside=scale.spans(None, began, "Before the episode") + scale.spans(ended, None, "After the episode"),
        windows=[span for window, what in windows.items() for span in scale.spans(*window, what)],
        marks=sorted((mark for mark in placed if 0 <= mark[0] <= BINS), key=lambda mark: mark[3]),
        steps=_step_spans(strip, scale),
        window_notes=list(windows.values()),
    )


def _step_spans(strip: Strip, scale: Scale) -> list[tuple[int, Span]]:
    drawn: list[tuple[int, Span]] = []
    for frame in (frame for frame in strip.steps if frame.ts and frame.ended_at):
        if drawn and frame.ts and scale.place(frame.ts) < drawn[-1][1].x + 1 and frame.step not in strip.marks:
            continue
        title = f"Step {frame.step}: {frame.action or 'no action'}"
        drawn += [(frame.step, span) for span in scale.spans(frame.ts, frame.ended_at, title)]
    return drawn


def _unlisted_lanes(verdict: Verdict, scale: Scale) -> dict[tuple[str, str], Lane]:
    """An empty lane for each source whose absence leaves the score open."""
    sources = {source for milestone in verdict.milestones for source in milestone.unlisted}
    sources |= {source for policy in verdict.unaudited if policy.required for source in policy.unlisted}
    return {
        ("not captured", name): Lane(gaps=scale.spans(None, None, "It was not captured")) for name in sorted(sources)
    }


def _lanes(store: Store, episode: str, scale: Scale) -> dict[tuple[str, str], Lane]:
    coverage = [row for row in store.read("coverage", [episode]).to_pylist() if row["source"] != "trajectory"]
    lanes = {(row["device"], row["source"]): Lane() for row in coverage}
    for row in coverage:
        if row["status"] == "missing" and row["aspect"] == "after":
            lanes[row["device"], row["source"]].gaps += scale.spans(None, None, f"Missing: {row['reason']}")
    events = chosen_events(
        episode, EventFilter(start_s=scale.start_s, end_s=scale.end_s, log_lines=True), store.location
    )
    place = f"least({BINS - 1}, floor((at_s - ({scale.start_s})) / {scale.end_s - scale.start_s} * {BINS}))::INTEGER"
    # A declared source's events carry its kind, and its coverage its name. That is their `app`, or a file's `root`.
    roots = f"SELECT DISTINCT device, ref, root FROM files WHERE episode_id = {quote_text(episode)}"
    lane = f"if(source IN ({', '.join(map(quote_text, DECLARED_KINDS))}), coalesce(app, root, source), source)"
    query = f"""
        SELECT device, {lane} AS lane, {place} AS bin, count(*) AS events
        FROM ({events}) LEFT JOIN ({roots}) USING (device, ref) GROUP BY ALL"""
    bins = episode_sql(query, episode, store.location).to_pylist()
    tallest = math.log(1 + max((row["events"] for row in bins), default=1))
    for row in bins:
        height = round(0.3 + 0.6 * math.log(1 + row["events"]) / tallest, 2)
        lanes.setdefault((row["device"], row["lane"]), Lane()).bars.append((row["bin"], height, row["events"]))
    # One gap costs each aspect of its log, and is drawn once.
    gaps = store.read("gaps", [episode]).drop_columns(["aspect"]).to_pylist()
    for gap in {tuple(gap.values()): gap for gap in gaps}.values():
        when = stretch_in_words(scale.began, gap["started_at"], gap["ended_at"])
        spans = scale.spans(gap["started_at"], gap["ended_at"], f"Gap {when}: {gap['reason']}")
        lanes.setdefault((gap["device"], gap["source"]), Lane()).gaps += spans
    return dict(sorted(lanes.items()))
