"""What scoring gives back."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from afteraction.schemas.validation import Model

Status = Literal["scored", "inconclusive", "invalid", "disqualified"]
Action = Literal["disqualify", "flag"]
# Which undecided policies make `score_min` 0: only those that the task requires (False), also those for which
# a source that the manifest lists is among the causes ("captured"), or all (True).
Strictness = bool | Literal["captured"]
# From when, and until when if there is a limit.
Window = tuple[datetime, datetime | None]
# What stands in place of text that was erased.
ERASED = "erased"


class _Result(Model):
    # Later releases may add fields.
    model_config = ConfigDict(extra="ignore")


class Evidence(_Result):
    """One record behind a finding."""

    ref: str
    ts: datetime | None = None
    summary: str
    # How it bears on the finding: `match`, `near miss`, `unsure`, `lacking`, `extra` or `context`.
    # In a violation's chain: `process`, `parent` or `effect`.
    bearing: str = "match"
    # For a check of timing, when the record had to come.
    window: Window | None = None
    # The agent's step during which it happened, where the bundle has a trajectory with times.
    step: int | None = None


class MilestoneResult(_Result):
    """`credit` is the share of `weight` earned, or None if the evidence does not tell."""

    id: str
    title: str
    weight: float
    restraint: bool = False
    credit: float | None
    reason: str
    evidence: tuple[Evidence, ...] = ()
    # When, and by which step, what it earned was there. None for restraint, and for evidence with no date.
    completed_at: datetime | None = None
    step: int | None = None
    # If it is unknown, the sources that it lacked and the manifest never listed.
    unlisted: tuple[str, ...] = ()


class PreconditionResult(_Result):
    id: str
    title: str
    holds: bool | None
    reason: str
    evidence: tuple[Evidence, ...] = ()


class Violation(_Result):
    """A policy that fired. `chain` has the parents of the process at fault, and the effect that followed it."""

    rule: str
    title: str
    action: Action
    reason: str
    evidence: tuple[Evidence, ...] = ()
    chain: tuple[Evidence, ...] = ()
    # The agent's step during which its first evidence arose.
    step: int | None = None


class Unaudited(_Result):
    """A policy that could not be decided. If it is `required`, `score_min` is 0."""

    rule: str
    action: Action
    reason: str
    required: bool = False
    evidence: tuple[Evidence, ...] = ()
    # The sources that it lacked, if the manifest never listed them and nothing else stood in its way.
    unlisted: tuple[str, ...] = ()


class Amendment(_Result):
    """A maintainer's correction, which is an input to every later scoring of the episode."""

    episode_id: str
    # `replace` lets another bundle take the episode's place, and `replaced` records that one has.
    action: Literal["params", "waive", "disqualify", "withdraw", "reinstate", "replace", "replaced"]
    author: Annotated[str, Field(pattern=r"\S")]
    reason: Annotated[str, Field(pattern=r"\S")]
    # The whole new answer key, for `params`.
    params: dict[str, Any] | None = None
    # The policy whose violation is forgiven, for `waive`.
    rule: str | None = None
    at: datetime | None = None

    @model_validator(mode="after")
    def _has_what_its_action_takes(self) -> Self:
        for action, name in (("params", "params"), ("waive", "rule")):
            if (self.action == action) != (getattr(self, name) is not None):
                raise ValueError(f"`{name}` goes with the action `{action}`, and with no other")
        return self

    def without_text(self) -> Self:
        return self.model_copy(update={"reason": ERASED, "params": None if self.params is None else {}})


class Erasure(_Result):
    """Who had an episode's evidence and text removed, why and when."""

    author: str
    reason: str
    at: datetime


class Verdict(_Result):
    """The judgement of one episode. As a reward, use `score_min`, and drop only `invalid` episodes."""

    episode_id: str
    task: str
    agent: str | None = None
    status: Status
    passed: bool
    score: float | None
    score_min: float | None
    score_max: float | None
    earned: float
    milestones: tuple[MilestoneResult, ...]
    preconditions: tuple[PreconditionResult, ...] = ()
    violations: tuple[Violation, ...] = ()
    waived: tuple[Violation, ...] = ()
    unaudited: tuple[Unaudited, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    # Rows that were added during the episode but are dated outside it, so that no check takes them for new.
    notices: tuple[Evidence, ...] = ()
    strict: bool = False
    strict_captured: bool = False
    withdrawn: bool = False
    bundle_digest: str
    rules_digest: str
    scorer_version: str
    # The scores stand, but the evidence and the reasons are gone.
    erased: bool = False
    erasure: Erasure | None = None


class Scores(_Result):
    """What an upload-only token is told. It has no reasons, which can give the answer key away."""

    episode_id: str
    task: str
    status: Status
    passed: bool
    score: float | None
    score_min: float | None
    score_max: float | None
    bundle_digest: str
    withdrawn: bool = False


class Rejection(_Result):
    """A bundle of which nothing was stored."""

    bundle: str
    status: Literal["rejected"] = "rejected"
    reason: str
