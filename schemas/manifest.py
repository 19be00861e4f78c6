"""`episode.json`, the manifest of a bundle."""

import json
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import orjson
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, BundleUnfinished
from afteraction.schemas.sources import all_kinds, source_kind
from afteraction.schemas.text import file_text
from afteraction.schemas.times import from_datetime
from afteraction.schemas.validation import ANY_CASE, AwareTime, Model, complaints, suggestion
from afteraction.schemas.values import bundle_path

FORMAT = 1
MANIFEST_NAME = "episode.json"
_CUT_SHORT = "it may be cut short"

Name = Annotated[str, Field(min_length=1, max_length=256)]
BundlePath = Annotated[str, AfterValidator(bundle_path)]
Platform = Literal["android", "macos", "windows", "linux", "browser", "cloud"]
Role = Literal["agent", "witness"]


class _Part(Model):
    """Harnesses may add fields of their own, which are ignored. A near miss of a real field is refused."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _known_spellings(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        fields = {key: value for key, value in data.items() if key in known}
        absent = known.keys() - fields.keys()
        for key in data.keys() - fields.keys():
            if key.lower() in known:
                fields.setdefault(key.lower(), data[key])
            elif close := get_close_matches(key.lower(), absent, n=1, cutoff=0.85):
                raise ValueError(f"{key} is not a known field; did you mean {close[0]}?")
        return {key: value for key, value in fields.items() if value is not None or known[key].is_required()}


class ClockReading(_Part):
    """What the host's and the device's clocks showed at one instant."""

    host: AwareTime
    wall: AwareTime | None = None
    monotonic_s: Annotated[StrictFloat, Field(ge=0, le=1e10)] | None = None
    error_ms: Annotated[StrictFloat, Field(ge=0, le=1e10)] = 0


class Runner(_Part):
    """A server on a Linux device that runs both the agent's commands and the harness's."""

    pid: Annotated[int, Field(gt=0)] = Field(description="It was running when the trace began.")
    harness_periods: tuple[tuple[AwareTime, AwareTime], ...] = Field(
        (), description="The host times between which it worked for the harness. At all others it works for the agent."
    )

    @property
    def periods_us(self) -> tuple[tuple[int, int], ...]:
        return tuple((from_datetime(start), from_datetime(end)) for start, end in self.harness_periods)


class Device(_Part):
    """A phone, computer or cloud tenant that evidence comes from."""

    platform: Annotated[Platform, ANY_CASE]
    role: Annotated[Role, ANY_CASE] = "agent"
    timezone: str | None = Field(None, description="An IANA zone, for times that have none. Default: UTC.")
    region: str = Field("US", description="The ISO 3166 region of national phone numbers.")
    account: str | None = Field(None, description="The device's own number, handle, user id or sign-in name.")
    input: Annotated[Literal["hardware", "adb"], ANY_CASE] = "hardware"
    clocks: tuple[ClockReading, ...] = ()
    home: str | None = Field(None, description="The home folder of the agent's user: what `~` means in a task.")
    runner: Runner | None = None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        return None if name is None else zone_named(name).key

    @field_validator("region")
    @classmethod
    def _known_region(cls, region: str) -> str:
        import phonenumbers

        if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise ValueError(f"{region!r} is not a region; use a two-letter code such as US or GB")
        return region.upper()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")


def zone_named(name: str) -> ZoneInfo:
    """The IANA zone, in any letter case. Raises ValueError."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        if key := _zones_by_lower_name().get(name.lower()):
            return ZoneInfo(key)
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as America/New_York") from None


@cache
def _zones_by_lower_name() -> dict[str, str]:
    return {key.lower(): key for key in available_timezones()}


class SourceEntry(_Part):
    """One log or snapshot in the bundle."""

    kind: Annotated[str, ANY_CASE]
    device: Name
    path: BundlePath
    name: str | None = Field(None, description="Which of the task's declared sources this is, if it has several.")
    phase: Annotated[Literal["before", "after"], ANY_CASE] = "after"
    files: BundlePath | None = Field(None, description="A folder with the files that the source names.")
    note: str | None = Field(None, description="What went wrong in capturing it. It is listed among the problems.")
    covers: tuple[AwareTime, AwareTime] | None = Field(None, description="The host times between which a log ran.")
    opening_marker: str | None = Field(None, description="The token of logcat's marker. No line before it counts.")
    recorded_bytes: int | None = Field(None, description="A log's size when it was recorded. A smaller one was cut.")

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if source_kind(kind) is None:
            raise ValueError(f"{kind!r} is not a kind of source; {suggestion(kind, all_kinds())}")
        return kind

    @model_validator(mode="after")
    def _covers_runs_forward(self) -> Self:
        if self.covers and self.covers[1] < self.covers[0]:
            raise ValueError("covers ends before it starts; write it as [from, to]")
        return self


class HarnessCommand(_Part):
    """A command that the harness itself ran during the window."""

    device: Name
    at: AwareTime
    command: Annotated[str, Field(pattern=r"\S")]


class Manifest(_Part):
    """The manifest of an episode bundle."""

    format: Literal[1]
    episode_id: Name
    task: Name = Field(description="A task's full id, or its unique tail.")
    agent: str | None = None
    labels: dict[str, str | bool | int | float | None] = {}
    started_at: AwareTime
    ended_at: AwareTime
    params: dict[str, Any] = Field({}, description="This episode's answer key, as the task declares it.")
    devices: Annotated[dict[Name, Device], Field(min_length=1)]
    sources: tuple[SourceEntry, ...]
    harness: tuple[HarnessCommand, ...] = ()

    @field_validator("format", mode="before")
    @classmethod
    def _known_format(cls, number: Any) -> Any:
        if type(number) is not int:
            raise ValueError(f"{number!r} is not a format; write the number {FORMAT}")
        if number != FORMAT:
            raise ValueError(f"this is a bundle of format {number}, and only {FORMAT} is known; upgrade afteraction")
        return number

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.ended_at < self.started_at:
            raise ValueError("ended_at is before started_at; check that they are not swapped, and their offsets")
        named = {f"sources[{index}]": source.device for index, source in enumerate(self.sources)}
        named |= {f"harness[{index}]": command.device for index, command in enumerate(self.harness)}
        for where, device in named.items():
            if device not in self.devices:
                raise ValueError(f"{where} names the undeclared device {device!r}; {suggestion(device, self.devices)}")
        return self


def parse_manifest(data: bytes) -> Manifest:
    """Raises BundleRejected with everything that is wrong with it."""
    try:
        return Manifest.model_validate(parse_json(file_text(data)))
    except ValidationError as error:
        found = complaints(error)
        # Another format may differ in any field, so its other faults mean nothing.
        shown = [message for location, message in found if location == ("format",)] or [text for _, text in found]
        raise BundleRejected(f"{MANIFEST_NAME}: {'; '.join(shown[:10])}") from None
    except ValueError as error:
        refusal = BundleUnfinished if str(error).endswith(_CUT_SHORT) else BundleRejected
        raise refusal(f"{MANIFEST_NAME}: {error}") from None


def _likely_cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if not error.doc.strip():
        return f"it is empty, so {_CUT_SHORT}"
    if rest.startswith("```"):
        return "remove the Markdown fence around it"
    if rest.startswith(("//", "/*", "#")):
        return "remove the comment, since JSON has none"
    if (before.endswith(",") and rest.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "remove the comma after the last item"
    return _CUT_SHORT


def parse_json(text: str) -> Any:
    """A JSON document in which every key is unique and nesting is bounded. Raises ValueError."""
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        too_deep = _depth(document) > limits.NESTING.value
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at line {error.lineno} ({error.msg}); {_likely_cause(error)}") from None
    except RecursionError:
        too_deep = True
    if too_deep:
        raise ValueError(limits.NESTING.exceeded("the document"))
    try:
        orjson.dumps(document)
    except orjson.JSONEncodeError as error:
        raise ValueError(f"it holds a value that cannot be stored ({error}); write it as plain text") from None
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is given twice; keep one")
        fields[key] = value
    return fields


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
