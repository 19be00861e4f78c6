"""Finds the events of Sysmon for Linux among syslog lines: https://github.com/microsoft/SysmonForLinux."""

import re
from collections.abc import Iterator

from afteraction.collectors.batches import Loss
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import numbered_lines
from afteraction.collectors.windows.sysmon.events import Event
from afteraction.collectors.windows.sysmon.xml import parse_event
from afteraction.schemas import limits

_TIME = r"(?:[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\d\d-\d\dT\d\d:\S++)"
# The time, host and program of a line, as RFC 3164 or RFC 5424 has them.
PREFIX = rf"(?:(?:<\d{{1,3}}>)?{_TIME} (?:\S++ )??([^\s:\[]++)(?:\[\d+\])?:|<\d{{1,3}}>1 \S++ \S++ (\S++) \S++ \S++ -)"
_PREFIX = re.compile(PREFIX)


def events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    """The events of a syslog file. The lines of other programs are no events."""
    found = False
    for ref, program, text in _messages(source, notes):
        if program in ("sysmon", None) and text.startswith("<"):
            found = True
            yield parse_event(ref, text)
        elif program in ("sysmon", None) and ("</Data>" in text or "<System>" in text or text.endswith("</Event>")):
            yield Loss(ref, "the start of this event is missing or damaged")
        elif "<Event><System>" in text:
            yield Loss(ref, "an event stands in a line of another program than sysmon")
    if not found:
        yield Loss(source.name, "no line of this syslog is an event of Sysmon's")


def _messages(source: Source, notes: Notes) -> Iterator[tuple[str, str | None, str]]:
    """Each message with its ref and program. An event goes on over further lines if a value holds line ends."""
    longest = limits.LINE_BYTES.value
    ref = ""
    program: str | None = None
    length = 0
    unfinished: list[str] = []
    for number, line in numbered_lines(source, notes):
        prefix = _PREFIX.match(line)
        if unfinished and (prefix or length > longest or line.startswith("<Event>")):
            yield ref, program, "\n".join(unfinished)
            unfinished = []
        if not unfinished:
            ref = f"{source.name}:{number}"
            program = None
            length = 0
            if prefix:
                program = (prefix[1] or prefix[2]).lower()
                line = line[prefix.end() :]
            line = line.lstrip()
        unfinished.append(line)
        length += len(line) + 1
        if not unfinished[0].startswith("<") or line.rstrip().endswith("</Event>"):
            yield ref, program, "\n".join(unfinished).rstrip()
            unfinished = []
    if unfinished:
        yield ref, program, "\n".join(unfinished)
