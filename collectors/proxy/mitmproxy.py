"""Reads the flow files of `mitmdump -w`. Fields are taken by name, so the format's version does not matter.

https://github.com/mitmproxy/mitmproxy/tree/main/mitmproxy/io
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from afteraction.collectors.batches import Record
from afteraction.collectors.proxy import tnetstring
from afteraction.collectors.proxy.requests import Request, amount, header_values, is_address, mapping, text
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import byte_chunks
from afteraction.schemas import times, values

_OPENING = re.compile(rb"[0-9]{1,12}:[0-9]{1,2}:[a-z_]+[;,]")
# All that is decoded, at any depth. WebSocket frames, certificates, `metadata` and `backup` are passed over.
_KEYS = frozenset(
    [
        *("type", "request", "response", "error", "msg", "client_conn", "server_conn"),
        *("method", "scheme", "host", "port", "authority", "path", "headers", "status_code", "code", "content"),
        *("address", "peername", "ip_address", "sni", "questions", "name"),
        *("timestamp", "timestamp_created", "timestamp_start", "timestamp_end"),
    ]
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_CONNECTION_TYPES = ("tcp", "udp", "websocket")


def recognises(head: bytes) -> bool:
    """Whether a file begins as a flow does."""
    return bool(_OPENING.match(head))


def records(source: Source, notes: Notes) -> Iterator[Record]:
    """Gives one record for each flow."""
    number = 0
    try:
        for number, data in enumerate(tnetstring.split(byte_chunks(source, notes)), 1):
            if record := _record(f"{source.name}#{number}", data, notes):
                yield record
    except ValueError as error:
        notes.cut_short(f"{source.name}#{number + 1}", f"neither this flow nor any later one can be read: {error}")


def raw_record(source: Source, number: int) -> str | None:
    """The flow's allowed fields as JSON. The flow itself holds cookies, passwords and bodies."""
    if number < 1:
        return None
    try:
        data = next(islice(tnetstring.split(byte_chunks(source, Notes())), number - 1, None), None)
    except ValueError:
        return None
    record = _record("", data, Notes()) if data else None
    if not record or record.device_time is None:
        return None
    started = times.rfc3339(times.to_datetime(record.device_time))
    return orjson.dumps(
        {"kind": record.kind, "started": started, "url": record.url_full, **(record.attrs or {})}
    ).decode()


def _record(ref: str, data: bytes, notes: Notes) -> Record | None:
    try:
        record = _request(tnetstring.decode(data, _KEYS)).record(ref)
    except ValueError as error:
        notes.lost(ref, f"the flow cannot be read: {error}")
        return None
    if record.kind == "log":
        notes.remark(ref, "the flow's type is not known, so only its time and hosts are read")
    return record


def _request(flow: dict[str, Any]) -> Request:
    request = mapping(flow.get("request"))
    client = mapping(flow.get("client_conn"))
    server = mapping(flow.get("server_conn"))
    flow_type = text(flow.get("type")) or "http"
    started_s = _first_time(
        request.get("timestamp_start"),
        request.get("timestamp"),
        flow.get("timestamp_created"),
        None if flow_type == "http" else client.get("timestamp_start"),
    )
    if started_s is None:
        raise ValueError("it has no start time")
    connection_names = [text(client.get("sni")), text(server.get("sni")), _host(server.get("address"))]
    found = Request(
        started_us=_micros(started_s),
        error=text(mapping(flow.get("error")).get("msg")),
        client=_host(client.get("peername") or client.get("address")),
        server=_host(server.get("peername") or server.get("ip_address")),
    )
    if flow_type == "http":
        _add_http(found, request, connection_names)
        _add_response(found, mapping(flow.get("response")), started_s)
    elif flow_type == "dns":
        # The connection's names are the resolver's.
        found.kind = "dns.query"
        found.other_names = _questions(request)
    else:
        found.kind = "net.connect" if flow_type in _CONNECTION_TYPES else "log"
        found.other_names = connection_names
    return found


def _add_http(found: Request, request: dict[str, Any], connection_names: list[str | None]) -> None:
    headers = request.get("headers")
    pairs = (pair for pair in (headers if isinstance(headers, list) else ()) if isinstance(pair, list))
    header_names, found.user_agent = header_values((pair[0], pair[1]) for pair in pairs if len(pair) == 2)
    given = [text(request.get("host")), text(request.get("authority")), *header_names, *connection_names]
    hosts = [values.domain(name.rpartition("@")[2]) for name in given if name]
    if not request or not hosts:
        raise ValueError("it has no request, or one that names no host")
    found.method, found.other_names = text(request.get("method")), hosts
    found.target = _target(request, next((host for host in hosts if not is_address(host)), hosts[0]), found.method)


def _target(request: dict[str, Any], host: str, method: str | None) -> str:
    scheme = text(request.get("scheme"))
    port = amount(request.get("port"))
    path = text(request.get("path")) or ""
    authority = f"[{host}]" if ":" in host else host
    if port and (method == "CONNECT" or port != _DEFAULT_PORTS.get(scheme or "")):
        authority += f":{port}"
    if method == "CONNECT" or not scheme:
        return authority
    return f"{scheme}://{authority}{path if path.startswith('/') else ''}"


def _add_response(found: Request, response: dict[str, Any], started_s: float) -> None:
    ended_s, content = amount(response.get("timestamp_end")), response.get("content")
    found.status = amount(response.get("status_code", response.get("code")))
    found.duration_ms = None if ended_s is None else amount((ended_s - started_s) * 1000)
    found.reply_bytes = len(content) if isinstance(content, bytes) else None


def _questions(request: dict[str, Any]) -> list[str | None]:
    questions = request.get("questions")
    return [text(mapping(question).get("name")) for question in questions] if isinstance(questions, list) else []


def _first_time(*candidates: object) -> float | None:
    return next((seconds for seconds in map(amount, candidates) if seconds), None)


def _micros(seconds: float) -> int:
    # Scaling the whole float would round twice, and differ by a microsecond from mitmproxy's own HAR export.
    whole, fraction = divmod(seconds, 1)
    return times.from_unix(int(whole), times.SECOND_US) + round(fraction * times.SECOND_US)


def _host(address: object) -> str | None:
    """The host of `[host, port]`, which the oldest versions wrap in a dictionary."""
    pair = address.get("address") if isinstance(address, dict) else address
    return text(pair[0]) if isinstance(pair, list) and pair else None
