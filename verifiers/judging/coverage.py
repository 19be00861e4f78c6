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
        """Whether a row could be missing between two times. A gap that only leads up to `start` is not."""
        return any(
            (start is None or until is None or until > start or since == start)
            and (end is None or since is None or since < end or until == end)
            for since, until in self.spans
        )


CLEAR = Visibility()
_ANY_TIME: tuple[Span, ...] = ((None, None),)


def _joined(parts: Sequence[Visibility]) -> Visibility:
    flawed = [part for part in parts if part is not CLEAR]
    if len(flawed) < 2:
        return flawed[0] if flawed else CLEAR
    return Visibility(
        blind=_each_once(part.blind for part in flawed),
        hole=_each_once(part.hole for part in flawed),
        spans=tuple(span for part in flawed for span in part.spans),
        is_spoilt=any(part.is_spoilt for part in flawed),
        unlisted=frozenset().union(*(part.unlisted for part in flawed)),
    )


def _each_once(reasons: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(reason for reason in reasons if reason)) or None


class DeviceFacts(NamedTuple):
    device: str
    role: str
    platform: str
    input: str
    region: str


class Vouched(NamedTuple):
    status: str
    reason: str | None
    is_listed: bool


@dataclass
class EpisodeCoverage:
    devices: list[DeviceFacts] = field(default_factory=list)
    vouched: dict[Aspect, Vouched] = field(default_factory=dict)
    gaps: dict[Aspect, list[Span]] = field(default_factory=dict)
    # By the identity of a step's requirements, which its plan keeps alive, and which are slow to hash.
    _seen: dict[int, Visibility] = field(default_factory=dict)

    @cached_property
    def _listed(self) -> set[tuple[str, str]]:
        return {(device, source) for device, source, _ in self.vouched}

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset(source for _, source, _ in self.vouched)

    @property
    def home_region(self) -> str:
        """The region in which an answer key's national numbers are read."""
        return next((device for device in self.devices if device.role == "agent"), self.devices[0]).region

    def visibility(self, requirements: Sequence[Requirement]) -> Visibility:
        if id(requirements) not in self._seen:
            self._seen[id(requirements)] = _joined([self._visibility_of(need) for need in requirements])
        return self._seen[id(requirements)]

    def _visibility_of(self, need: Requirement) -> Visibility:
        concerned = [device.device for device in self.devices if self._should_have(device, need)]
        if concerned:
            return _joined([self._best(device, need) for device in concerned])
        if need.optional or need.input:
            return CLEAR
        return _never_listed(f"no {need.role} device has", need)

    def _should_have(self, device: DeviceFacts, need: Requirement) -> bool:
        if device.role != need.role or need.input not in (None, device.input):
            return False
        return any(c.platform == device.platform or (device.device, c.source) in self._listed for c in need.choices)

    def _best(self, device: str, need: Requirement) -> Visibility:
        """What the best of the alternatives shows on one device."""
        listed = [choice for choice in need.choices if (device, choice.source) in self._listed]
        if not listed:
            return _never_listed(f"{device} has no", need)
        each = [_joined([self._aspect(device, c, aspect, need) for aspect in c.aspects]) for c in listed]
        return min(each, key=lambda seen: (seen.blind is not None, seen.hole is not None, not seen.is_spoilt))

    def _aspect(self, device: str, choice: Choice, aspect: str, need: Requirement) -> Visibility:
        key = (device, choice.source, aspect)
        vouched = self.vouched.get(key) or Vouched("missing", "it was not captured", is_listed=False)
        if vouched.status == "complete":
            return CLEAR
        name = f"{device}'s {choice.source}" if choice.is_log else f"{device}'s `{aspect}` {choice.source}"
        reason = f"{name}: {vouched.reason}"
        if vouched.status == "partial":
            spans = tuple(self.gaps.get(key, _ANY_TIME))
            return Visibility(reason if need.whole else None, reason, spans, is_spoilt=True)
        return _lacking(reason, need, choice, None if vouched.is_listed else f"{choice.source}.{aspect}")


def _never_listed(who_lacks: str, need: Requirement) -> Visibility:
    sources = " or ".join(choice.source for choice in need.choices)
    return _lacking(f"{who_lacks} {sources}", need, need.choices[0], sources)


def _lacking(reason: str, need: Requirement, choice: Choice, unlisted: str | None) -> Visibility:
    # A query over half of a before and after pair finds rows that mean nothing, so a lost snapshot blinds a check.
    is_blind = need.whole or not (choice.is_log or need.optional)
    never_listed = frozenset([unlisted] if unlisted else [])
    return Visibility(reason if is_blind else None, reason, _ANY_TIME, is_spoilt=not unlisted, unlisted=never_listed)


def _rows(table: pa.Table, *columns: str) -> Iterable[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in columns), strict=True)


def by_episode(devices: pa.Table, coverage: pa.Table, gaps: pa.Table) -> dict[str, EpisodeCoverage]:
    episodes: dict[str, EpisodeCoverage] = {}
    for episode_id, *facts in _rows(devices, "episode_id", *DeviceFacts._fields):
        episodes.setdefault(episode_id, EpisodeCoverage()).devices.append(DeviceFacts(*facts))
    aspect = ("episode_id", "device", "source", "aspect")
    for episode_id, device, source, name, *vouched in _rows(coverage, *aspect, *Vouched._fields):
        episodes[episode_id].vouched[device, source, name] = Vouched(*vouched)
    for episode_id, device, source, name, started_at, ended_at in _rows(gaps, *aspect, "started_at", "ended_at"):
        episodes[episode_id].gaps.setdefault((device, source, name), []).append((started_at, ended_at))
    return episodes
