"""Picks the writes, removals and connections out of eslogger's and Sysmon's events."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.attribution import Attribution, Effect

_WRITTEN = "file.written"
_REMOVED = "file.removed"
_CONNECTED = "net.connected"
_VERBS = {_WRITTEN: "wrote", _REMOVED: "removed", _CONNECTED: "connected to"}
_WRITES = ("file.create", "file.write", "file.truncate", "file.close")
_COPIES = ("file.rename", "file.link", "file.clone", "file.copy")
_REMOVALS = ("file.delete", "file.rename")
_KINDS = pa.array([*_WRITES, *_COPIES, *_REMOVALS, "net.connect"])
_PLACING = ("ts_error_ms", "ts_resolution_ms", "near_edge")
_COLUMNS = ("ts", "ref", "kind", "process_id", "process_name", "file_path", "attrs", *_PLACING)


def changes_in(events: pa.Table, source: str) -> pa.Table:
    """The events of one source, inside the window, that change something. A repeat of one is left out."""
    is_change = pc.and_(pc.is_in(events["kind"], _KINDS), pc.equal(events["source"], source))
    changes = events.select(_COLUMNS).filter(pc.and_(is_change, events["in_window"]))
    if not changes.num_rows:
        return changes
    is_modified = pc.match_substring(changes["attrs"], '"modified":true')
    changes = changes.filter(pc.or_(pc.not_equal(changes["kind"], "file.close"), is_modified))
    key_parts = [changes[name].cast(pa.string()) for name in ("kind", "process_id", "file_path", "attrs")]
    keys = pc.binary_join_element_wise(*key_parts, "\n", null_handling="replace").combine_chunks()
    return changes.take(pc.index_in(pc.unique(keys), keys))


def effects_of(changes: pa.Table, source: str, actors: Mapping[str, Attribution]) -> list[Effect]:
    """One effect for each process, kind and target, dated by its first event."""
    effects: dict[tuple[str | None, str, str], Effect] = {}
    for event in changes.set_column(0, "ts", changes["ts"].cast(pa.int64())).to_pylist():
        process_id = event["process_id"]
        for kind, target in _targets(event):
            if not target or (process_id, kind, target) in effects:
                continue
            effects[process_id, kind, target] = Effect(
                ref=event["ref"],
                kind=kind,
                summary=f"{event['process_name'] or 'a process'} {_VERBS[kind]} {target}",
                actor=actors[process_id].actor if process_id in actors else None,
                ts=event["ts"],
                target=target,
                process_id=process_id,
                sources=(source,),
                **{name: event[name] for name in _PLACING},
            )
    return list(effects.values())


def _targets(event: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    kind = event["kind"]
    if kind in _WRITES:
        yield _WRITTEN, event["file_path"]
    if kind in _REMOVALS:
        yield _REMOVED, event["file_path"]
    if kind in _COPIES:
        yield _WRITTEN, orjson.loads(event["attrs"] or "{}").get("destination")
    if kind == "net.connect":
        attrs = orjson.loads(event["attrs"] or "{}")
        address = attrs.get("destination_ip")
        if address and attrs.get("initiated") is not False:
            host = f"[{address}]" if ":" in address else address
            yield _CONNECTED, f"{host}:{attrs.get('port', '?')}"
