"""Gives a trace's calls and requests as events, and the agent's calls as steps."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import replace

import orjson
import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.playwright.archive import Json, TraceArchive, json_object, open_trace
from afteraction.collectors.playwright.callers import callers
from afteraction.collectors.playwright.meanings import call_record
from afteraction.collectors.playwright.trace import Call, Trace, read_trace
from afteraction.collectors.proxy.requests import Request, amount, mapping, text
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.trajectories.screenshots import image_suffix
from afteraction.schemas import limits
from afteraction.schemas.steps import Step


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    return batches(_records(source, notes), notes)


def read_steps(source: Source, notes: Notes) -> Iterator[Step]:
    """Each call with which the agent did something, with the last picture of the page before it."""
    with open_trace(source) as archive:
        pictures = _Pictures(archive, notes)
        for stem in archive.stems:
            trace = read_trace(archive, stem, notes)
            for call, record in zip(trace.calls, _call_records(trace), strict=True):
                attrs = record.attrs or {}
                if record.kind != "log" and attrs["actor"] == "agent":
                    step = Step(ref=call.ref, time_us=trace.time_us(call.monotonic_ms), action=call.method)
                    yield replace(step, arguments=attrs["arguments"], screenshot=pictures.before(trace, call))


def shown_records(source: Source, refs: Collection[str]) -> dict[str, str]:
    """What may be shown of the lines that the refs name."""
    shown = {}
    for record in _records(source, Notes()):
        if record.ref in refs:
            address = {"url": record.url_full} if record.kind == "http.request" else {}
            shown[record.ref] = orjson.dumps(address | (record.attrs or {})).decode()
    return shown


def _records(source: Source, notes: Notes) -> Iterator[Record]:
    notes.aspects["calls"] = None
    with open_trace(source) as archive:
        for stem in archive.stems:
            trace = read_trace(archive, stem, notes)
            records = [*_call_records(trace), *_request_records(archive, trace, notes)]
            yield from sorted(records, key=lambda record: record.device_time or 0)


def _call_records(trace: Trace) -> Iterator[Record]:
    for call, actor in zip(trace.calls, callers(trace.calls), strict=True):
        is_in_doubt = trace.has_lost_stacks and actor == "agent"
        yield call_record(call, None if is_in_doubt else actor, trace.time_us(call.monotonic_ms))


def _request_records(archive: TraceArchive, trace: Trace, notes: Notes) -> Iterator[Record]:
    member = f"{trace.stem}.network"
    if member not in archive:
        return
    if trace.has_page_copies:
        notes.aspects["requests"] = None
    for ref, line in archive.lines(member):
        try:
            yield _request_record(ref, mapping(json_object(line).get("snapshot")), trace)
        except ValueError as error:
            notes.problem(ref, str(error))
            notes.gaps.append(Gap(None, None, f"{ref}: {error}", aspect="requests"))


def _request_record(ref: str, entry: Json, trace: Trace) -> Record:
    """Raises ValueError."""
    request, response = mapping(entry.get("request")), mapping(entry.get("response"))
    # In 1.32, `startedDateTime` is an empty object.
    started_us = trace.time_us(amount(entry.get("_monotonicTime")))
    url = text(request.get("url"))
    if started_us is None or url is None:
        raise ValueError("the request lacks its time or its address")
    return Request(
        started_us=started_us,
        method=text(request.get("method")),
        target=url,
        status=amount(response.get("status")),
        error=text(response.get("_failureText")),
        duration_ms=amount(entry.get("time")),
        result="fulfilled" if entry.get("_wasFulfilled") else None,
    ).record(ref)


class _Pictures:
    """Keeps the screenshots that steps show, up to a document's size in all."""

    def __init__(self, archive: TraceArchive, notes: Notes) -> None:
        self._archive = archive
        self._notes = notes
        self._digests: dict[str, str | None] = {}
        self._room_bytes = limits.DOCUMENT_BYTES.value

    def before(self, trace: Trace, call: Call) -> str | None:
        taken = bisect_right(trace.screenshots, call.monotonic_ms, key=lambda screenshot: screenshot.monotonic_ms)
        if not taken:
            return None
        member = trace.screenshots[taken - 1].member
        if member not in self._digests:
            self._digests[member] = self._kept(member)
        return self._digests[member]

    def _kept(self, member: str) -> str | None:
        data = self._archive.content(member, self._room_bytes) or b""
        self._room_bytes -= len(data)
        return self._notes.extract(data) if image_suffix(data) else None
