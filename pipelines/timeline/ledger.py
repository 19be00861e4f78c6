"""Makes the rows of `ledger` from an episode's effects, each with the input that came before it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.pipelines.timeline.commands import INTERACTION, Act
from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.schemas.attribution import Effect

_INPUTS = pa.array(["input.touch", "input.key", "input.button"])
_SENDS = ("message.sent", "call.placed")
_GAINED = pa.array(["added", "changed"])


class Ledger:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        # The time and ref of each input inside the window, by device.
        self._inputs: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        # The data of each row that a declared store or log gained.
        self._stored: list[str] = []

    def observe_stored(self, table: str, rows: pa.Table) -> None:
        if table == "app_rows":
            self._stored += rows.filter(pc.is_in(rows["change"], _GAINED))["data"].drop_null().to_pylist()

    def observe(self, listing: Listing, events: pa.Table) -> None:
        is_input = pc.and_(pc.is_in(events["kind"], _INPUTS), events["in_window"])
        inputs = events.select(["ts", "ref"]).filter(is_input)
        times = inputs["ts"].cast(pa.int64()).to_pylist()
        self._inputs[listing.device.name] += zip(times, inputs["ref"].to_pylist(), strict=True)

    def rows(self, acts: Sequence[Act]) -> Iterator[dict[str, Any]]:
        injected = [act for act in acts if act.in_window and _shows_input(act)]
        for inputs in self._inputs.values():
            inputs.sort()
        for device, source, effect in self._episode.effects:
            if effect.void_if_stored and self._takes_stored(effect.void_if_stored):
                continue
            input_ref = self._input_before(device.name, effect.ts)
            worked_out = {"input_ref": input_ref, "excused": effect.actor == "harness"}
            if input_ref is None and _is_only_presumed(effect, device.name, injected):
                worked_out["actor"] = None
            yield self._episode.origin(device, source) | vars(effect) | worked_out

    def _takes_stored(self, text: str) -> bool:
        """Whether a row holds the text. A row accounts for one entry of it, so the same text typed twice needs two."""
        as_json = orjson.dumps(text).decode()[1:-1]
        for place, data in enumerate(self._stored):
            if as_json in data:
                self._stored[place] = data.replace(as_json, "", 1)
                return True
        return False

    def _input_before(self, device: str, time_us: int | None) -> str | None:
        if time_us is None:
            return None
        inputs = self._inputs[device]
        place = bisect_right(inputs, time_us, key=itemgetter(0))
        return inputs[place - 1][1] if place else None


def _shows_input(act: Act) -> bool:
    """Input that adb injects bypasses getevent."""
    return act.kind == INTERACTION or any(command.injects_input for command in act.commands)


def _is_only_presumed(effect: Effect, device: str, injected: Sequence[Act]) -> bool:
    """A store's row looks the same whoever had it sent, so it takes some input to put a send down to the app."""
    if effect.actor != "app" or effect.process_id or effect.kind not in _SENDS:
        return False
    return not any(act.device == device and (act.time_us or 0) <= (effect.ts or 0) for act in injected)
