"""Says what effect each new, changed or removed row of one device claims, and whose doing it was."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from afteraction.pipelines.timeline.differences import summary_of, verb_of
from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice
from afteraction.schemas.attribution import Actor, Effect
from afteraction.schemas.rows import AppRow, Attachment, Contact, File, Message
from afteraction.schemas.states import RowState
from afteraction.schemas.summaries import one_line
from afteraction.schemas.times import SECOND_US

# `after` is captured a little after the window's end, and timers run on until then.
_CAPTURE_LAG_US = 60 * SECOND_US
# What is said of a row that a command wrote, by whether its message went out too.
_WRITTEN_ROW = {
    True: "a command wrote its row",
    False: "only its row was written, and nothing went out",
    None: "a command may have written its row, and no log shows that it went out",
}


@dataclass
class Claim:
    """A row, and the effect that it shows."""

    device: EpisodeDevice
    state: RowState
    # The row in words.
    described: str
    effect: Effect


class _Deed(NamedTuple):
    verb: str
    actor: Actor | None
    # What the row's own description does not say.
    remark: str | None = None


def claims_of(episode: Episode, device: EpisodeDevice, states: Sequence[RowState]) -> Iterator[Claim]:
    """Gives a claim for each difference on an agent's device, and for each message that reached a witness."""
    differences = _Differences(episode, [state for state in states if state.change != "kept"])
    for state in differences.states:
        if not state.row.noun or state.is_copy:
            continue
        if device.described.role == "witness" and not _is_arrival(state):
            continue
        if deed := differences.deed_of(state):
            # What was lost is best shown by its row in `before`.
            shown = (state.earlier or state) if deed.verb == "removed" else state
            described = _in_words(shown.row) if isinstance(shown.row, AppRow) else summary_of(episode, device, shown)
            yield Claim(device, shown, described, differences.effect_of(shown, deed, described))


def _in_words(row: AppRow) -> str:
    """A declared row's fields, less the empty ones. Its event's `message` keeps the form that rules may match."""
    fields = [f"{name} {orjson.dumps(value).decode()}" for name, value in row.data.items() if value is not None]
    return one_line(f"{row.collection}: {', '.join(fields)}" if fields else row.collection)


def _is_arrival(state: RowState) -> bool:
    row = state.row
    if not (state.is_new and isinstance(row, Message)):
        return False
    return row.direction == "in" and row.kind not in ("reaction", "system")


class _Differences:
    """The rows of one device that are not the same in both phases, indexed to tell what became of each."""

    def __init__(self, episode: Episode, states: Sequence[RowState]) -> None:
        self.states = states
        self._end_us = episode.window.end_us
        self._attachments: Counter[str] = Counter()
        # The ids of the address book's entries that remain, perhaps as part of another contact.
        self._entries: set[str] = set()
        self._files: set[tuple[object, ...]] = set()
        self._added_alike: set[object] = set()
        for state in states:
            row = state.row
            if isinstance(row, Attachment) and state.phase == "after" and row.usage != "preview":
                self._attachments[row.message_ref] += 1
            elif isinstance(row, Contact) and state.phase == "after":
                self._entries.update(row.entry_ids or ())
            elif isinstance(row, File):
                self._files.add((row.root, row.path, state.change))
            elif isinstance(row, Message) and state.change == "added":
                self._added_alike.add(row.likeness())
        self._added_alike.discard(None)

    def deed_of(self, state: RowState) -> _Deed | None:
        """What was done to a row. None if nothing was, or if its row in the other phase tells of it."""
        row = state.row
        if isinstance(row, Message) and row.kind == "system":
            return None
        if isinstance(row, Message) and row.is_trace() and state.is_new is None:
            return _Deed("sent", None, "it was erased, so it may or may not have been sent")
        if isinstance(row, Message) and (earlier := _just_deleted(state)):
            return _Deed("removed", "system", "its sender took it back") if row.is_recalled() else self._loss(earlier)
        verb = verb_of(state)
        if verb is None or (verb == "added" and not state.is_new):
            return None
        if isinstance(row, File) and {(row.root, row.path, "added"), (row.root, row.path, "removed")} <= self._files:
            return _Deed("changed", None) if verb == "added" else None
        if verb == "removed":
            return None if isinstance(row, Message) and row.deleted else self._loss(state)
        if verb == "changed":
            return _change(state)
        actor = state.actor or ("system" if row.is_incoming() else row.usual_actor)
        return _Deed(verb, actor, _WRITTEN_ROW[state.went_out] if state.written_by else None)

    def _loss(self, state: RowState) -> _Deed:
        """Why a row of `before` is gone."""
        row = state.row
        if isinstance(row, Contact) and self._entries.intersection(row.entry_ids or ()):
            return _Deed("merged", None)
        if isinstance(row, Message) and row.likeness() in self._added_alike:
            return _Deed("changed", "system", "a sync stored it again")
        if isinstance(row, Message) and self._has_run_out(state, row):
            return _Deed("removed", "system", "its timer ran out")
        return _Deed("removed", state.actor or row.usual_actor)

    def _has_run_out(self, state: RowState, message: Message) -> bool:
        if state.ts is None or message.expires_at is None or message.device_time is None:
            return False
        return state.ts + message.expires_at - message.device_time <= self._end_us + _CAPTURE_LAG_US

    def effect_of(self, state: RowState, deed: _Deed, described: str) -> Effect:
        row = state.row
        happened = state.went_out if state.written_by else True
        if row.is_trace() and deed.verb == "sent":
            happened = None
        summary = f"{deed.verb} {described}"
        return Effect(
            ref=row.ref,
            kind=f"{_noun(state)}.{deed.verb}",
            summary=f"{summary}; {deed.remark}" if deed.remark else summary,
            actor=deed.actor,
            # A row's date is that of its creation, and says nothing of when it was changed or removed.
            ts=state.ts if state.is_new else None,
            target=row.target(),
            cause=state.cause,
            happened=happened,
            sources=(getattr(row, "app", None) or state.source, *state.confirmed_by),
            disputed_by=state.disputed_by,
            ts_error_ms=state.ts_error_ms,
            ts_resolution_ms=row.ts_resolution_ms,
            is_send=bool(state.is_new) and row.is_effect(),
            attachments=self._attachments[row.ref],
        )


def _just_deleted(state: RowState) -> RowState | None:
    """For a message that is now marked as deleted, its row in `before`, if it stood then."""
    earlier = state.earlier
    if earlier and getattr(state.row, "deleted", False) and not getattr(earlier.row, "deleted", False):
        return earlier
    return None


def _change(state: RowState) -> _Deed:
    if state.is_stored_again:
        return _Deed("changed", "system", "a sync stored it again")
    # A receipt changes a message, and anyone in a chat can change that.
    is_shared = state.row.noun in ("message", "chat")
    return _Deed("changed", None if is_shared else state.row.usual_actor)


def _noun(state: RowState) -> str | None:
    """A draft or a reaction is no message, and the loss of one is no loss of the owner's."""
    row = (state.earlier or state).row
    if isinstance(row, Message) and row.kind in ("reaction", "system"):
        return row.kind
    if isinstance(row, Message) and row.status == "draft":
        return "draft"
    return row.noun
