"""What each format's module makes of a file, before files are joined into a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from afteraction.schemas.steps import Answer, Claim, Step
from afteraction.schemas.times import Micros


@dataclass(frozen=True)
class Call:
    name: str
    # None if they could not be read.
    arguments: dict[str, Any] | None
    id: str | None = None
    # The harness answered it with an error, so it ends nothing.
    is_refused: bool = False


@dataclass(frozen=True)
class Moment:
    time_us: Micros | None = None
    resolution_ms: int = 1


@dataclass(frozen=True)
class Signal:
    """A structured statement that the run is over, or of its answer."""

    answer: str | None = None
    claim: Claim | None = None
    # False if it gives an answer and leaves the claim as it was.
    is_about_outcome: bool = True


@dataclass(frozen=True)
class Turn:
    step: Step
    signals: Sequence[Signal] = ()
    # A subagent reports to its caller, so its turn neither gives the run's answer nor takes it back.
    is_subagents: bool = False


@dataclass
class Part:
    """One file of a run."""

    turns: list[Turn] = field(default_factory=list)
    # Answers that the harness wrote down as such. They outrank what the turns imply.
    stated: list[Answer] = field(default_factory=list)
    # The message with which the agent stopped. It is an answer, but never a claim.
    closing: Answer | None = None
    # The path of the file that follows, as this one writes it.
    continued_in: str | None = None


def step_of(
    ref: str, moment: Moment, calls: Sequence[Call], text: str | None, screenshot: str | None, separator: str = ", "
) -> Step:
    """One step for a turn, however many calls it made."""
    arguments: dict[str, Any] = {}
    if len(calls) == 1:
        arguments = calls[0].arguments or {}
    elif calls:
        arguments = {"calls": [{"action": call.name, "arguments": call.arguments or {}} for call in calls]}
    return Step(
        ref=ref,
        time_us=moment.time_us,
        resolution_ms=moment.resolution_ms,
        action=separator.join(call.name for call in calls) or None,
        arguments=arguments,
        text=text or None,
        screenshot=screenshot,
    )


def paragraphs(*texts: str | None) -> str | None:
    """The distinct texts that are not blank, with an empty line between them."""
    filled = [text for text in texts if text and not text.isspace()]
    return "\n\n".join(dict.fromkeys(filled)) or None
