"""Reads the agent's own account of an episode, and ties each event to the step during which it happened."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from afteraction.collectors.source import Notes
from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.steps import Answer, Step, StepSpans
from afteraction.schemas.times import TOLERANCE_US, Micros


def read_steps(episode: Episode) -> StepSpans:
    """Adds the rows of `steps` and `answers`, and gives the time that each step took up."""
    listings = [listing for listing in episode.listings if listing.kind.is_account]
    if not listings:
        return _steps_from_logs(episode)
    notes = Notes()
    records: list[Step | Answer] = []
    try:
        records += episode.account(listings, notes)
    except Unreadable as error:
        notes.problem(listings[0].entry.path, str(error))
    damage = next((f"{problem.ref}: {problem.reason}" for problem in notes.problems if problem.lost), None)
    steps = [record for record in records if isinstance(record, Step)]
    # A lost line may have been a step, or a later answer.
    ends: list[int | None] = [None] * len(steps) if damage else _ends_of(episode, steps)
    _record(episode, listings[0], steps, ends)
    for answer in (record for record in records if isinstance(record, Answer)):
        said = {} if damage else {"answer": answer.answer, "claim": answer.claim, "step": len(steps) or None}
        episode.add("answers", listings[0].device, listings[0].name, ref=answer.ref, **said)
    episode.keep_notes(listings[0], notes)
    status = "complete" if not damage else "partial" if records else "missing"
    for listing in {listing.device.name: listing for listing in listings}.values():
        episode.vouch(listing, "after", status, damage)
    return _spans(steps, ends)


def _steps_from_logs(episode: Episode) -> StepSpans:
    """The steps that logs of the agent's calls show. Their faults are noted when they are read as logs."""
    listings = [
        listing for listing in episode.listings if listing.kind.has_steps and listing.device.described.role == "agent"
    ]
    if not listings:
        return StepSpans(())
    notes = Notes()
    steps = []
    for listing in listings:
        with suppress(Unreadable):
            for step in episode.logged_steps(listing, notes):
                host_us = None if step.time_us is None else Micros(listing.wall.host_us(step.time_us))
                steps.append(replace(step, time_us=host_us))
    steps.sort(key=lambda step: step.time_us or 0)
    ends: list[int | None] = [None] * len(steps) if notes.gaps else _ends_of(episode, steps)
    _record(episode, listings[0], steps, ends)
    episode.extracted |= notes.extracted
    return _spans(steps, ends)


def _spans(steps: list[Step], ends: list[int | None]) -> StepSpans:
    return StepSpans((number, step.time_us, end) for number, (step, end) in enumerate(zip(steps, ends, strict=True), 1))


def _ends_of(episode: Episode, steps: list[Step]) -> list[int | None]:
    """Each step lasts until the next. Times that run backwards, or lie outside the window, place nothing."""
    times = [step.time_us for step in steps if step.time_us is not None]
    is_ordered = all(earlier <= later for earlier, later in pairwise(times))
    if not (is_ordered and any(episode.window.holds(time_us, TOLERANCE_US) for time_us in times)):
        return [None] * len(steps)
    return [*(step.time_us for step in steps[1:]), max(episode.window.end_us + TOLERANCE_US, times[-1])]


def _record(episode: Episode, listing: Listing, steps: list[Step], ends: list[int | None]) -> None:
    for number, (step, end_us) in enumerate(zip(steps, ends, strict=True), 1):
        episode.add(
            "steps",
            listing.device,
            listing.name,
            step=number,
            ref=step.ref,
            ts=step.time_us,
            ended_at=end_us,
            action=step.action,
            arguments=step.arguments,
            text=step.text,
            screenshot=step.screenshot,
        )


def with_steps(rows: pa.Table, spans: StepSpans) -> pa.Table:
    """Fills in the column `step` of events or sends, as `StepSpans.step_at` would for each."""
    if not spans.numbers:
        return rows
    times = rows["ts"].cast(pa.int64()).fill_null(0).to_numpy()
    latest = times + (rows["ts_resolution_ms"].fill_null(1).to_numpy() - 1) * 1000
    places = np.searchsorted(spans.starts_us, times, side="right") - 1
    is_known = rows["ts"].is_valid().to_numpy() & (places >= 0) & (latest < np.array(spans.ends_us)[places])
    numbers = pa.array(np.array(spans.numbers)[places], mask=~is_known)
    return rows.set_column(rows.schema.get_field_index("step"), "step", numbers)
