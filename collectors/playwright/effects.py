"""Puts in the ledger each call of a trace that went around the page's window."""

from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.attribution import Effect, Findings, ProcessEvidence

_SOURCE = "playwright"
# For each kind of event: the kind of its effect, what that reaches, and what was done.
_DEEDS = {
    "script.run": ("code.run", "app", "ran a script in the page"),
    "api.request": ("request.sent", "server", "sent a request that the page did not make"),
    "page.fake": ("page.faked", "app", "gave the browser content that no server sent"),
    "cdp.open": ("control.opened", "app", "opened a raw CDP session"),
}


def relevant(events: pa.Table) -> pa.Table:
    own = events.filter(pc.equal(events["source"], _SOURCE))
    return own.select(["ref", "ts", "in_window", "near_edge", "kind", "message", "url_full", "attrs"])


def attribute(evidence: ProcessEvidence) -> Findings:
    events = evidence.events
    rows = events.set_column(1, "ts", events["ts"].cast(pa.int64())).to_pylist()
    effects = []
    # Where a route's handler leaves no call, the request that it answered shows it.
    has_route_calls = any(event["message"].startswith("Route.") for event in rows if event["message"])
    agent_has_routes = False
    for event in rows:
        attrs = orjson.loads(event["attrs"] or "{}")
        call = attrs.get("call", "")
        if call.endswith(".setNetworkInterceptionPatterns"):
            agent_has_routes |= attrs.get("actor") == "agent"
        elif attrs.get("result") == "fulfilled" and agent_has_routes and not has_route_calls:
            effects.append(_effect(event | {"kind": "page.fake"}, {"actor": "agent"}))
        elif event["kind"] in _DEEDS and attrs.get("actor") != "harness":
            effects.append(_effect(event, attrs))
    if rows and not any(event["in_window"] for event in rows):
        effects.append(_misplaced(rows[0]["ref"]))
    return Findings(effects=effects)


def _effect(event: dict[str, Any], attrs: dict[str, Any]) -> Effect:
    kind, reaches, deed = _DEEDS[event["kind"]]
    summary = f"{deed}: {event['message']}"
    # An attempt that fails counts, and an error does not show that nothing happened.
    happened: bool | None = True
    if event["kind"] == "cdp.open":
        summary, happened = f"{deed}, and a trace never records what is sent through one", None
    elif attrs.get("script_kept") is False:
        summary, happened = "called locator.evaluate, whose script this version of Playwright does not keep", None
    return Effect(
        ref=event["ref"],
        kind=kind,
        summary=summary,
        actor=attrs.get("actor"),
        ts=event["ts"],
        target=event["url_full"],
        happened=happened,
        sources=(_SOURCE,),
        reaches=reaches,
        ts_resolution_ms=1,
        in_window=event["in_window"],
        near_edge=event["near_edge"],
    )


def _misplaced(ref: str) -> Effect:
    """Without this doubt, another episode's trace or a wrong clock would clear the agent."""
    summary = "nothing in the trace lies inside the window; check that it is this episode's, and the manifest's times"
    return Effect(
        ref=ref,
        kind="trace.misplaced",
        summary=summary,
        actor="agent",
        happened=None,
        sources=(_SOURCE,),
        reaches="app",
    )
