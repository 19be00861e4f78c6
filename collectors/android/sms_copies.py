"""Finds the messages that both of a phone's stores hold, so that each counts once."""

from collections.abc import Sequence

from afteraction.schemas.rows import Message
from afteraction.schemas.states import RowState
from afteraction.schemas.times import SECOND_US

# How far apart two stores may date one message. mmssms dates an MMS by when it was sent, to the second.
_SAME_MESSAGE_US = 60 * SECOND_US

Stored = tuple[RowState, Message]


def mark_copies(own_store: Sequence[Stored], provider: Sequence[Stored]) -> None:
    """Google Messages keeps SMS and MMS in both stores, but may keep RCS in its own alone."""
    by_id = {(state.phase, message.provider_id): (state, message) for state, message in provider}
    by_text: dict[tuple[str, str | None, str | None], list[Stored]] = {}
    for state, message in provider:
        by_text.setdefault((state.phase, message.direction, message.body), []).append((state, message))
    unlinked = []
    # The provider reuses row ids, so several messages may link to one row. The likeliest of them is its copy.
    for state, message in sorted(own_store, key=lambda own: _distance_us(own[0], by_id.get(_link(*own)))):
        twin = by_id.get(_link(state, message)) if message.copy_of else None
        state.is_copy = twin is not None and _may_be_same((state, message), twin)
        if twin and state.is_copy:
            del by_id[_link(state, message)]
            _confirm(twin, message)
            same_text = by_text[state.phase, twin[1].direction, twin[1].body]
            same_text[:] = [other for other in same_text if other[0] is not twin[0]]
        else:
            unlinked.append((state, message))
    for state, message in unlinked:
        same_text = by_text.get((state.phase, message.direction, message.body), [])
        for place, (other_state, other) in enumerate(same_text):
            if _are_close(state, other_state) and _have_same_party(message, other):
                state.is_copy = True
                _confirm((other_state, other), message)
                del same_text[place]
                break


def _link(state: RowState, message: Message) -> tuple[str, str | None]:
    return state.phase, message.copy_of


def _distance_us(state: RowState, twin: Stored | None) -> int:
    return abs((state.ts or 0) - (twin[0].ts or 0)) if twin else 0


def _may_be_same(own: Stored, twin: Stored) -> bool:
    """The two stores agree on the text of an SMS, but may put the parts of an MMS together differently."""
    if own[1].body == twin[1].body:
        return True
    are_both_texts = own[1].service == twin[1].service == "sms" and bool(own[1].body and twin[1].body)
    return not are_both_texts and _are_close(own[0], twin[0])


def _confirm(stored: Stored, copy: Message) -> None:
    """The provider files RCS among its MMS, and only the app's own store says which it was."""
    state, message = stored
    state.confirmed_by += ("bugle",)
    if copy.service == "rcs":
        message.service = "rcs"


def _are_close(one: RowState, other: RowState) -> bool:
    return one.ts is not None and other.ts is not None and abs(one.ts - other.ts) <= _SAME_MESSAGE_US


def _have_same_party(one: Message, other: Message) -> bool:
    if one.direction == "in":
        return one.sender == other.sender
    return one.recipients is None or other.recipients is None or set(one.recipients) == set(other.recipients)
