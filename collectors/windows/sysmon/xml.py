"""Finds Windows events in XML: https://learn.microsoft.com/windows/win32/wes/eventschema-schema.

No XML parser is used. Exports often have no root, and a watched process can put control characters in its own
command line, which would make a parser refuse the event. It also means that declared entities are never expanded.
"""

import codecs
import re
from collections.abc import Iterator

from afteraction.collectors.batches import Loss
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import byte_chunks, narrow_chunks
from afteraction.collectors.windows.sysmon.events import Event, integer, payload_of
from afteraction.schemas import limits
from afteraction.schemas.text import to_text

_END = "</Event>"
_START = re.compile(r"<Event[\s>]")
_BOUNDARY = re.compile(r"<(?:Event[\s>]|/Event>)")
_ATTRIBUTE = r"""\s*=\s*(?:'([^'<]*)'|"([^"<]*)")"""
_PROVIDER = re.compile(rf"<Provider\s(?:[^<>]*?\s)??Name{_ATTRIBUTE}")
_SYSTEM_TIME = re.compile(rf"<TimeCreated\s+SystemTime{_ATTRIBUTE}")
_LEAF = re.compile(r"<(\w++)[^<>]*+>([^<]*+)</\1>")
_SYSTEM_LEAF = re.compile(r"<(EventID|EventRecordID|Channel|Computer)\b[^<>]*+>([^<]*+)</")
# Text copied from Event Viewer's details pane is not escaped, so a value may hold `<`.
_DATA = re.compile(r"""<Data\s+Name\s*=\s*['"]([^'"<]*)['"]\s*(?:/>|>((?>[^<]++|<(?!/?Data[\s>]))*+)</Data>)""")
# Log Analytics wraps the element in one of its own.
_USER_DATA = re.compile(r"(?:<DataItem\b[^<>]*+>\s*+)?<UserData")
_NAMED_DATA = re.compile(r"<Data\s+Name")
_REFERENCE = re.compile(r"&(?:(lt|gt|amp|quot|apos)|#([0-9]{1,7})|#x([0-9a-fA-F]{1,6}));")
_PREDEFINED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}
_PART_OF_EVENT = re.compile(r"</(?:Event|EventData|Data|System)>|<(?:System>|Data\s)")
_WRAPPING = re.compile(r"<\?xml[^<>]*>|<!--[^<>]*-->|<(/?)([\w:.-]++)(?:\s[^<>]*?)?(/?)>")
_PROMPT = re.compile(r"(?:PS )?[A-Za-z]:\\[^<>\n]*>.*")
_FILLER = " \t\r\n-+\ufeff\x1a"


def events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    """The events of an XML export, with or without a root element."""
    seen_event = seen_root = False
    open_roots = 0
    for ref, piece in _pieces(source, notes):
        if piece is None:
            yield Loss(ref, limits.LINE_BYTES.exceeded("the event"))
        elif _START.match(piece):
            seen_event = True
            yield parse_event(ref, piece)
        elif _PART_OF_EVENT.search(piece):
            yield Loss(ref, "the start of this event is missing or damaged")
        elif piece.strip(_FILLER):
            for closes, name, is_empty in _WRAPPING.findall(piece):
                seen_root = seen_root or name == "Events"
                if name and not is_empty and (closes or _is_root(name, piece)):
                    open_roots = max(0, open_roots + (-1 if closes else 1))
            text = _WRAPPING.sub("", piece).strip(_FILLER)
            if text and seen_event and not _PROMPT.fullmatch(text):
                yield Loss(ref, "text that is not an event stands among the events")
            elif text:
                notes.remark(ref, "text outside the events was passed over")
    if not seen_event and not seen_root:
        yield Loss(source.name, "it is not an .evtx file, and has no event as XML or JSON")
    elif open_roots and not notes.cut:
        notes.cut_short(source.name, "the XML ends before its root element does; export it again")


def _is_root(name: str, piece: str) -> bool:
    # `wevtutil /e:NAME` takes any name, so a root is known by standing right before an event.
    return name == "Events" or piece.rstrip(_FILLER).endswith(f"<{name}>")


def parse_event(ref: str, text: str) -> Event | Loss:
    """The event in `text`, which runs from `<Event` to `</Event>`."""
    if not text.endswith(_END):
        return Loss(ref, "the event is cut short")
    system, _, rest = text.replace("\r\n", "\n").partition("</System>")
    leaves = dict(_SYSTEM_LEAF.findall(system))
    provider = _attribute(_PROVIDER, system)
    event_id = integer(leaves.get("EventID", "").strip())
    if not provider or event_id is None or not rest:
        return Loss(ref, "the event names no provider or no EventID")
    fields = parse_payload(rest)
    if fields is None:
        return Loss(ref, "the event's data is damaged")
    return Event(
        ref=ref,
        provider=provider,
        event_id=event_id,
        record_id=integer(leaves.get("EventRecordID", "").strip()),
        channel=_unescaped(leaves.get("Channel", "")).strip() or None,
        computer=_unescaped(leaves.get("Computer", "")).strip() or None,
        system_time=_attribute(_SYSTEM_TIME, system),
        payload=payload_of(provider, event_id, fields),
    )


def _attribute(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.search(text)
    return _unescaped(found[1] or found[2] or "") if found else None


def parse_payload(text: str) -> dict[str, str] | None:
    """The fields of an EventData or UserData element, or None if it is damaged."""
    if _USER_DATA.match(text.lstrip(_FILLER)):
        fields = _LEAF.findall(text.partition("</UserData>")[0])
    else:
        fields = _DATA.findall(text)
        if len(fields) != len(_NAMED_DATA.findall(text)):
            return None
    # Where a name recurs the first counts, because it precedes whatever the process wrote itself.
    return {name: _unescaped(value) if "&" in value or "<" in value else value for name, value in reversed(fields)}


def _unescaped(text: str) -> str:
    if text.startswith("<![CDATA[") and text.endswith("]]>"):
        return text.removeprefix("<![CDATA[").removesuffix("]]>")
    return _REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    if reference[1]:
        return _PREDEFINED[reference[1]]
    code = int(reference[2]) if reference[2] else int(reference[3], 16)
    return "\ufffd" if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


def _pieces(source: Source, notes: Notes) -> Iterator[tuple[str, str | None]]:
    """Each event, and each stretch between two, with its ref. One that is past the limit comes as None."""
    longest = limits.LINE_BYTES.value
    line = 1
    column = 0
    length = 0
    ref = f"{source.name}:1"
    parts: list[str] = []
    for text, ends_piece in _fragments(_decoded(source, notes)):
        length += len(text)
        if length <= longest:
            parts.append(text)
        newlines = text.count("\n")
        line += newlines
        if newlines:
            column = len(text) - text.rfind("\n") - 1
        else:
            column += len(text)
        if ends_piece and length:
            yield ref, _as_text("".join(parts)) if length <= longest else None
            ref = f"{source.name}:{line}:{column + 1}" if column else f"{source.name}:{line}"
            parts, length = [], 0


def _fragments(texts: Iterator[str]) -> Iterator[tuple[str, bool]]:
    """The text cut before each `<Event` and after each `</Event>`, with whether a piece ends there."""
    held = ""
    for text in texts:
        text, start, scanned = held + text, 0, 0
        for boundary in _BOUNDARY.finditer(text):
            end = boundary.end() if boundary[0] == _END else boundary.start()
            yield text[start:end], True
            start, scanned = end, boundary.end()
        # A tag may straddle two blocks.
        end = max(scanned, len(text) - len(_END))
        yield text[start:end], False
        held = text[end:]
    yield held, True


def _decoded(source: Source, notes: Notes) -> Iterator[str]:
    # Event Viewer writes a whole log on one line, so it cannot be read in blocks of lines.
    return codecs.iterdecode(narrow_chunks(byte_chunks(source, notes)), "utf-8", "surrogateescape")


def _as_text(piece: str) -> str:
    """Decodes a piece that holds bytes which are not UTF-8."""
    return piece if piece.isascii() else to_text(piece.encode("utf-8", "surrogateescape"))
