"""What a trajectory's reader gives: the agent's own account of its turns, and of how it ended."""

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
