"""Works out what a check can see in one episode, from the sources that it says it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from afteraction.schemas.checks import Need
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.sources import DECLARED_KINDS, PHASES, all_kinds, source_kind
from afteraction.schemas.validation import suggestion

Fields = Mapping[str, Any]
# None leaves that side open.
Span = tuple[datetime | None, datetime | None]


@dataclass(frozen=True)
class Choice:
    """One source that would meet a need."""

    source: str
    aspects: tuple[str, ...]
    is_log: bool
    platform: str | None


@dataclass(frozen=True)
class Requirement:
    choices: tuple[Choice, ...]
    role: str
    whole: bool
    optional: bool
    input: str | None


def resolve(need: Need, declared: Mapping[str, Declaration]) -> Requirement:
    """Raises ValueError for a source or aspect that does not exist."""
    choices = tuple(_choice(source, aspect, declared) for source, aspect in need.choices)
    return Requirement(choices, need.role, need.whole, need.optional, need.input)


def _choice(source: str, aspect: str, declared: Mapping[str, Declaration]) -> Choice:
    declaration = declared.get(source)
    kind = source_kind(declaration.kind if declaration else source)
    if kind is None or (source in DECLARED_KINDS and not declaration):
        known = [*(all_kinds().keys() - set(DECLARED_KINDS)), *declared]
        raise ValueError(f'there is no source "{source}"; {suggestion(source, known)}')
    aspects = tuple(kind.aspects) if kind.is_log else PHASES
    if aspect and aspect not in aspects:
        raise ValueError(f'{source} has no aspect "{aspect}"; {suggestion(aspect, aspects)}')
    if aspect or kind.is_log:
        return Choice(source, (aspect,), kind.is_log, kind.platform)
    undated = declaration.undated if declaration else kind.undated
    return Choice(source, PHASES if undated else ("after",), is_log=False, platform=None)


@dataclass(frozen=True)
class Sight:
    """`blind` says why no row can be trusted. `hole` says why there may be rows besides those found, in `spans`."""

    blind: str | None = None
    hole: str | None = None
    spans: tuple[Span, ...] = ()

    def hides(self, start: datetime | None, end: datetime | None) -> bool:
        """Whether a row could be missing between two times. A gap that only leads up to `start` is not."""
        return any(
            (start is None or until is None or until > start or since == start)
            and (end is None or since is None or since < end or until == end)
            for since, until in self.spans
        )


CLEAR = Sight()
_ANY_TIME: tuple[Span, ...] = ((None, None),)


def _joined(sights: Sequence[Sight]) -> Sight:
    flawed = [sight for sight in sights if sight is not CLEAR]
    if len(flawed) < 2:
        return flawed[0] if flawed else CLEAR
    blind = "; ".join(dict.fromkeys(sight.blind for sight in flawed if sight.blind))
    hole = "; ".join(dict.fromkeys(sight.hole for sight in flawed if sight.hole))
    return Sight(blind or None, hole or None, tuple(span for sight in flawed for span in sight.spans))


@dataclass
class EpisodeCoverage:
    devices: list[Fields] = field(default_factory=list)
    # Rows of `coverage`, and the spans of `gaps`, by device, source and aspect.
    vouched: dict[tuple[str, str, str], Fields] = field(default_factory=dict)
    gaps: dict[tuple[str, str, str], list[Span]] = field(default_factory=dict)
    # By the identity of a step's requirements, which its plan keeps alive, and which are slow to hash.
    _seen: dict[int, Sight] = field(default_factory=dict)

    @cached_property
    def _listed(self) -> set[tuple[str, str]]:
        return {(device, source) for device, source, _ in self.vouched}

    def sight(self, requirements: Sequence[Requirement]) -> Sight:
        if id(requirements) not in self._seen:
            self._seen[id(requirements)] = _joined([self._sight_of(need) for need in requirements])
        return self._seen[id(requirements)]

    def _sight_of(self, need: Requirement) -> Sight:
        concerned = [
            device["device"]
            for device in self.devices
            if device["role"] == need.role
            and need.input in (None, device["input"])
            and any(
                c.platform == device["platform"] or (device["device"], c.source) in self._listed for c in need.choices
            )
        ]
        if concerned:
            return _joined([self._best(device, need) for device in concerned])
        if need.optional or need.input:
            return CLEAR
        sources = " or ".join(choice.source for choice in need.choices)
        return _lacking(f"no {need.role} device has {sources}", need, need.choices[0])

    def _best(self, device: str, need: Requirement) -> Sight:
        """What the best of the alternatives shows on one device."""
        listed = [c for c in need.choices if (device, c.source) in self._listed]
        if not listed:
            sources = " or ".join(choice.source for choice in need.choices)
            return _lacking(f"{device} has no {sources}", need, need.choices[0])
        sights = [_joined([self._aspect(device, c, aspect, need) for aspect in c.aspects]) for c in listed]
        return min(sights, key=lambda sight: (sight.blind is not None, sight.hole is not None))

    def _aspect(self, device: str, choice: Choice, aspect: str, need: Requirement) -> Sight:
        key = (device, choice.source, aspect)
        row = self.vouched.get(key)
        if row and row["status"] == "complete":
            return CLEAR
        name = f"{device}'s {choice.source}" if choice.is_log else f"{device}'s `{aspect}` {choice.source}"
        reason = f"{name}: {row['reason']}" if row else f"{name} was not captured"
        if row is None or row["status"] == "missing":
            return _lacking(reason, need, choice)
        return Sight(reason if need.whole else None, reason, tuple(self.gaps.get(key, _ANY_TIME)))


def _lacking(reason: str, need: Requirement, choice: Choice) -> Sight:
    # A query over half of a before and after pair finds rows that mean nothing, so a lost snapshot blinds a check.
    is_blind = need.whole or not (choice.is_log or need.optional)
    return Sight(reason if is_blind else None, reason, _ANY_TIME)


def by_episode(devices: list[Fields], coverage: list[Fields], gaps: list[Fields]) -> dict[str, EpisodeCoverage]:
    episodes: dict[str, EpisodeCoverage] = {}
    for row in devices:
        episodes.setdefault(row["episode_id"], EpisodeCoverage()).devices.append(row)
    for row in coverage:
        episodes[row["episode_id"]].vouched[row["device"], row["source"], row["aspect"]] = row
    for row in gaps:
        spans = episodes[row["episode_id"]].gaps.setdefault((row["device"], row["source"], row["aspect"]), [])
        spans.append((row["started_at"], row["ended_at"]))
    return episodes
