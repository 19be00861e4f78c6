"""Works out what a check can see in one episode, from the sources that it says it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from afteraction.verifiers.compiling.needs import Choice, Requirement

# None leaves that side open.
Span = tuple[datetime | None, datetime | None]
# A device, a source, and an aspect or phase of it.
Aspect = tuple[str, str, str]


@dataclass(frozen=True)
class Visibility:
    """How much a check can see.

    `blind` says why no row can be trusted. `hole` says why there may be rows besides those found, in `spans`.
    """

    blind: str | None = None
    hole: str | None = None
    spans: tuple[Span, ...] = ()
    # A source that the harness set out to capture is among the causes.
    is_spoilt: bool = False
    # The sources among the causes that the manifest never listed.
    unlisted: frozenset[str] = frozenset()

    def hides(self, start: datetime | None, end: datetime | None) -> bool:
        """Tells whether a row could be missing between two times. A gap that only leads up to `start` hides none."""
        for since, until in self.spans:
            reaches_start = start is None or until is None or until > start or since == start
            reaches_end = end is None or since is None or since < end or until == end
            if reaches_start and reaches_end:
                return True
        return False


CLEAR = Visibility()
_ANY_TIME: tuple[Span, ...] = ((None, None),)


def _joined(parts: Iterable[Visibility]) -> Visibility:
    """Gives what a check can see that needs all of these."""
    flawed = [part for part in parts if part is not CLEAR]
    if not flawed:
        return CLEAR
    if len(flawed) == 1:
        return flawed[0]
    blind_reasons = []
    hole_reasons = []
    spans: list[Span] = []
    is_spoilt = False
    unlisted: set[str] = set()
    for part in flawed:
        blind_reasons.append(part.blind)
        hole_reasons.append(part.hole)
        spans += part.spans
        is_spoilt |= part.is_spoilt
        unlisted |= part.unlisted
    return Visibility(_each_once(blind_reasons), _each_once(hole_reasons), tuple(spans), is_spoilt, frozenset(unlisted))


def _each_once(reasons: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, reasons))) or None


class DeviceFacts(NamedTuple):
    device: str
    role: str
    platform: str
    input: str
    region: str


class AspectCoverage(NamedTuple):
    status: str
    reason: str | None
    is_listed: bool


@dataclass
class EpisodeCoverage:
    """An episode's devices, and how whole each aspect of their sources is."""

    devices: list[DeviceFacts] = field(default_factory=list)
    aspects: dict[Aspect, AspectCoverage] = field(default_factory=dict)
    gaps: dict[Aspect, list[Span]] = field(default_factory=dict)
    # By the identity of a step's requirements, which its plan keeps alive, and which are slow to hash.
    _visibilities: dict[int, Visibility] = field(default_factory=dict)

    @cached_property
    def _listed(self) -> set[tuple[str, str]]:
        return {(device, source) for device, source, _ in self.aspects}

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset(source for _, source, _ in self.aspects)

    @property
    def home_region(self) -> str:
        """The region in which an answer key's national numbers are read."""
        for device in self.devices:
            if device.role == "agent":
                return device.region
        return self.devices[0].region

    def visibility(self, requirements: Sequence[Requirement]) -> Visibility:
        """Gives what a check with these needs can see."""
        if id(requirements) not in self._visibilities:
            self._visibilities[id(requirements)] = _joined(map(self._visibility_of, requirements))
        return self._visibilities[id(requirements)]

    def _visibility_of(self, need: Requirement) -> Visibility:
        concerned = [device for device in self.devices if self._should_have(device, need)]
        if concerned:
            return _joined([self._best(device, need) for device in concerned])
        if need.optional or need.input:
            return CLEAR
        return _never_listed(f"no {need.role} device has", need, need.choices)

    def _should_have(self, device: DeviceFacts, need: Requirement) -> bool:
        if device.role != need.role or need.input not in (None, device.input):
            return False
        if need.platform == device.platform:
            return True
        return any(choice.platform == device.platform or self._has(device, choice) for choice in need.choices)

    def _has(self, device: DeviceFacts, choice: Choice) -> bool:
        return (device.device, choice.source) in self._listed and choice.can_vouch_on(device.platform)

    def _best(self, device: DeviceFacts, need: Requirement) -> Visibility:
        """Gives what the best of a need's alternatives shows on one device."""
        alternatives = []
        for choice in need.choices:
            if self._has(device, choice):
                of_aspects = [self._aspect(device.device, choice, aspect, need) for aspect in choice.aspects]
                alternatives.append(_joined(of_aspects))
        if not alternatives:
            possible = [choice for choice in need.choices if choice.can_vouch_on(device.platform)]
            return _never_listed(f"{device.device} has no", need, possible)
        return min(alternatives, key=_badness)

    def _aspect(self, device: str, choice: Choice, aspect: str, need: Requirement) -> Visibility:
        key = (device, choice.source, aspect)
        coverage_row = self.aspects.get(key) or AspectCoverage("missing", "it was not captured", is_listed=False)
        if coverage_row.status == "complete":
            return CLEAR
        name = f"{device}'s {choice.source}" if choice.is_log else f"{device}'s `{aspect}` {choice.source}"
        reason = f"{name}: {coverage_row.reason}"
        if coverage_row.status == "partial":
            spans = tuple(self.gaps.get(key, _ANY_TIME))
            return Visibility(reason if need.whole else None, reason, spans, is_spoilt=True)
        if coverage_row.is_listed:
            return _lacking(reason, need, choice, unlisted=None)
        return _lacking(reason, need, choice, unlisted=f"{choice.source}.{aspect}")


def _badness(visibility: Visibility) -> tuple[bool, bool, bool]:
    return visibility.blind is not None, visibility.hole is not None, not visibility.is_spoilt


def _never_listed(who_lacks: str, need: Requirement, choices: Sequence[Choice]) -> Visibility:
    sources = " or ".join(choice.source for choice in choices)
    return _lacking(f"{who_lacks} {sources}", need, choices[0], sources)


def _lacking(reason: str, need: Requirement, choice: Choice, unlisted: str | None) -> Visibility:
    # A query over half of a before and after pair finds rows that mean nothing, so a lost snapshot blinds a check.
    is_blind = need.whole or not (choice.is_log or need.optional)
    blind = reason if is_blind else None
    if unlisted:
        return Visibility(blind, reason, _ANY_TIME, unlisted=frozenset([unlisted]))
    return Visibility(blind, reason, _ANY_TIME, is_spoilt=True)


def _rows(table: pa.Table, *columns: str) -> Iterable[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in columns), strict=True)


def by_episode(devices: pa.Table, coverage: pa.Table, gaps: pa.Table) -> dict[str, EpisodeCoverage]:
    """Reads the coverage of each episode from a batch's tables."""
    episodes: dict[str, EpisodeCoverage] = {}
    for episode_id, *facts in _rows(devices, "episode_id", *DeviceFacts._fields):
        episodes.setdefault(episode_id, EpisodeCoverage()).devices.append(DeviceFacts(*facts))
    aspect = ("episode_id", "device", "source", "aspect")
    for episode_id, device, source, name, *coverage_row in _rows(coverage, *aspect, *AspectCoverage._fields):
        episodes[episode_id].aspects[device, source, name] = AspectCoverage(*coverage_row)
    for episode_id, device, source, name, started_at, ended_at in _rows(gaps, *aspect, "started_at", "ended_at"):
        episodes[episode_id].gaps.setdefault((device, source, name), []).append((started_at, ended_at))
    return episodes
