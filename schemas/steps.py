"""What a trajectory's reader gives: the agent's own account of its turns, and of how it ended."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from afteraction.schemas.times import Micros

Claim = Literal["success", "failure"]


@dataclass(frozen=True, kw_only=True)
class Step:
    """One turn of the agent's. Steps are numbered later, in the order in which they are given."""

    ref: str
    # When its action began, in host time. None if the format does not say.
    time_us: Micros | None = None
    # The step in which the format counts time.
    resolution_ms: int = 1
    action: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    # What the agent said or thought.
    text: str | None = None
    # The SHA-256 of a captured or extracted image.
    screenshot: str | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    ref: str
    answer: str | None = None
    # Only from a structured signal, never from prose.
    claim: Claim | None = None


class StepSpans:
    """Tells during which step a moment lies. Each span is a step's number, its start, and its end if that is known."""

    def __init__(self, spans: Iterable[tuple[int, int | None, int | None]]) -> None:
        known = [(start, end, step) for step, start, end in spans if start is not None and end is not None]
        self.starts_us = [start for start, _, _ in known]
        self.ends_us = [end for _, end, _ in known]
        self.numbers = [step for _, _, step in known]

    def step_at(self, time_us: int | None, resolution_ms: int | None = 1) -> int | None:
        """None if no step is known to cover it, or its time is so coarse that it could lie in either of two."""
        place = -1 if time_us is None else bisect_right(self.starts_us, time_us) - 1
        if time_us is None or place < 0 or time_us + ((resolution_ms or 1) - 1) * 1000 >= self.ends_us[place]:
            return None
        return self.numbers[place]
