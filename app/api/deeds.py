"""Says in words who did what in an episode, from its `ledger` and `actors`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from afteraction.warehouse.store import Store

Columns = Mapping[str, Any]


@dataclass(frozen=True)
class Deed:
    ref: str
    # Seconds since the episode began; None if the effect has no time.
    at_s: float | None
    # `the app`, `the agent` and so on, or `unknown`.
    who: str
    what: str
    # Why the process is put down to that actor, and what the other sources say.
    grounds: str


def deeds_of(store: Store, episode: str) -> list[Deed]:
    """The effects in order of time. Of those that a log of processes shows, only the agent's and those on the app."""
    started_at = store.read("episodes", [episode])["started_at"][0].as_py()
    reasons = {}
    for actor in store.read("actors", [episode]).to_pylist():
        reasons[actor["device"], actor["process_id"]] = f"{actor['name'] or 'the process'}: {actor['reason']}"
    deeds = []
    for effect in store.read("ledger", [episode]).sort_by("ts").to_pylist():
        if effect["process_id"] and not effect["reaches"] and effect["actor"] != "agent":
            continue
        at_s = (effect["ts"] - started_at).total_seconds() if effect["ts"] else None
        who = f"the {effect['actor']}" if effect["actor"] else "unknown"
        grounds = _grounds(effect, reasons.get((effect["device"], effect["process_id"])))
        deeds.append(Deed(effect["ref"], at_s, who, effect["summary"], grounds))
    return deeds


def _grounds(effect: Columns, process_reason: str | None) -> str:
    grounds = []
    # What the agent does through the app is done by a process of the app's, which is then beside the point.
    if process_reason and not effect["kind"].startswith(("code.", "app.windowless")):
        grounds.append(process_reason)
    if len(effect["sources"] or ()) > 1:
        grounds.append(f"{' and '.join(effect['sources'])} agree")
    if effect["disputed_by"]:
        grounds.append(f"it is missing from {' and '.join(effect['disputed_by'])}")
    return "; ".join(grounds)
