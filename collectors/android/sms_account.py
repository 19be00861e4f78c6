"""Joins a phone's two message stores, its radio buffer and adbd's commands, so that each SMS counts once."""

import re
from collections import Counter
from collections.abc import Sequence

from afteraction.schemas.commands import Command
from afteraction.schemas.rows import Chat, Message
from afteraction.schemas.states import DeviceEvidence, LoggedCommand, LoggedEvent, RowState
from afteraction.schemas.times import SECOND_US

_SHELL_CREATORS = (None, "", "com.android.shell", "shell", "root")
# How far apart two stores may date one message. mmssms dates an MMS by when it was sent, to the second.
_SAME_MESSAGE_US = 60 * SECOND_US
# How long after a command the row that it caused may be dated.
_CAUSE_US = 5 * SECOND_US
# Past this many, sends are only counted, and not paired with rows by their times.
_MOST_PAIRED = 500
_SETS_WHAT_COUNTS = re.compile(
    r"(?i)(?:\bset\s|,|--bind\s)\s*\W?(?:date|type|msg_box|body|address|thread_id)\W?\s*[=:]"
)

Stored = tuple[RowState, Message]


def reconcile(evidence: DeviceEvidence) -> None:
    messages = [(state, state.row) for state in evidence.rows if isinstance(state.row, Message)]
    provider = [(state, message) for state, message in messages if state.source == "mmssms"]
    _mark_copies([(state, message) for state, message in messages if state.source == "bugle"], provider)
    attempts = [pair for pair in provider if _went_to_the_modem(*pair)]
    unsure = _mark_written_rows([pair for pair in attempts if pair[0].is_new], evidence.commands)
    unstored = _without_rows(_radio_sends(evidence), [state for state, _ in attempts if not state.written_by])
    for state, _ in attempts:
        if state.written_by:
            state.went_out = _went_out(evidence, unstored)
            if state.written_by in unsure and not state.went_out:
                state.went_out = None
            unstored = _without_rows(unstored, [state])
        else:
            state.cause = _sending_command(evidence.commands, state.ts)
    _add_deleted_sends(evidence, unstored)


def _mark_copies(own_store: Sequence[Stored], provider: Sequence[Stored]) -> None:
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
            _take_service(twin[1], message)
            same_text = by_text[state.phase, twin[1].direction, twin[1].body]
            same_text[:] = [other for other in same_text if other[0] is not twin[0]]
        else:
            unlinked.append((state, message))
    for state, message in unlinked:
        same_text = by_text.get((state.phase, message.direction, message.body), [])
        for place, (other_state, other) in enumerate(same_text):
            if _are_close(state, other_state) and _have_same_party(message, other):
                state.is_copy = True
                _take_service(other, message)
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


def _take_service(stored: Message, copy: Message) -> None:
    """The provider files RCS among its MMS, and only the app's own store says which it was."""
    if copy.service == "rcs":
        stored.service = "rcs"


def _are_close(one: RowState, other: RowState) -> bool:
    return one.ts is not None and other.ts is not None and abs(one.ts - other.ts) <= _SAME_MESSAGE_US


def _have_same_party(one: Message, other: Message) -> bool:
    if one.direction == "in":
        return one.sender == other.sender
    return one.recipients is None or other.recipients is None or set(one.recipients) == set(other.recipients)


def _went_to_the_modem(state: RowState, message: Message) -> bool:
    """Whether a row may account for one send in the radio buffer. An old queued message that goes out does too."""
    if state.phase != "after" or message.direction == "in" or message.status == "draft":
        return False
    return state.is_new is not False or state.change in ("changed", "added")


def _mark_written_rows(new: Sequence[Stored], commands: Sequence[LoggedCommand]) -> set[str]:
    """Marks the rows that commands wrote. Gives the refs of those commands that only may have."""
    unsure = set()
    for logged in (logged for logged in commands if not logged.is_excused):
        free = [(state, message) for state, message in new if not state.written_by]
        if logged.command.sms_action is None and _may_write_unseen(logged.command):
            unsure.add(logged.ref)
        for state, _ in free if logged.ref in unsure else _written_by(logged, free):
            state.written_by = state.cause = logged.ref
    return unsure


def _may_write_unseen(command: Command) -> bool:
    replaces_the_store = command.program in ("cp", "mv", "dd") and "mmssms.db" in " ".join(command.args[-1:])
    return replaces_the_store or bool(command.unseen and command.program == "sqlite3")


def _written_by(logged: LoggedCommand, free: Sequence[Stored]) -> list[Stored]:
    """An insert's row is known by its text, or else by its creator. An update may have made any row look sent."""
    command = logged.command
    if command.sms_action not in ("insert", "update") or command.sms_box == "inbox":
        return []
    if command.sms_action == "insert" and command.sms_box == "draft":
        # It stays a draft unless an update, or the app, sends it.
        return []
    words = " ".join((*command.args, *command.literals))
    if command.sms_action == "update":
        return list(free) if _SETS_WHAT_COUNTS.search(words) else []
    quoted = [(state, message) for state, message in free if message.body and message.body in words]
    likely = quoted or [(state, message) for state, message in free if message.creator in _SHELL_CREATORS]
    # sqlite3 can copy an old row, creator and all.
    likely = likely or (list(free) if command.program == "sqlite3" else [])
    return [min(likely, key=lambda pair: abs((pair[0].ts or 0) - logged.ts))] if likely else []


def _radio_sends(evidence: DeviceEvidence) -> list[LoggedEvent]:
    """The sends in the radio buffer. Files that overlap hold the same send twice, and a shell can print any line."""
    printed_at = [item.ts for item in evidence.commands if item.command.program == "log"][:_MOST_PAIRED]
    found: list[LoggedEvent] = []
    first_file_at: dict[int, str] = {}
    for event in evidence.events:
        is_forged = any(0 <= event.ts - time_us <= SECOND_US for time_us in printed_at)
        if first_file_at.setdefault(event.ts, event.file) == event.file and not is_forged:
            found.append(event)
    return found


def _without_rows(sends: Sequence[LoggedEvent], states: Sequence[RowState]) -> list[LoggedEvent]:
    """The sends that are left when each row has taken the one nearest to it in time."""
    if len(sends) > _MOST_PAIRED:
        return list(sends[len(states) :])
    left = list(sends)
    for state in states[: len(left)]:
        left.remove(min(left, key=lambda send: abs(send.ts - (state.ts or 0))))
    return left


def _went_out(evidence: DeviceEvidence, unstored: Sequence[LoggedEvent]) -> bool | None:
    if any(not send.attrs.get("failed") for send in unstored):
        return True
    if ("logcat", "radio") in evidence.complete:
        return False
    actions = Counter(logged.command.sms_action for logged in evidence.commands)
    has_unseen = any(logged.command.unseen for logged in evidence.commands)
    return False if ("logcat", "adbd") in evidence.complete and not (actions["send"] or has_unseen) else None


def _sending_command(commands: Sequence[LoggedCommand], time_us: int | None) -> str | None:
    for logged in reversed(commands):
        if logged.command.sms_action == "send" and time_us is not None and 0 <= time_us - logged.ts <= _CAUSE_US:
            return logged.ref
    return None


def _add_deleted_sends(evidence: DeviceEvidence, unstored: Sequence[LoggedEvent]) -> None:
    """Adds a row for each SMS that was sent and then deleted. A send with no row may be only a retry."""
    has_deleted = any(item.command.sms_action == "delete" and not item.is_excused for item in evidence.commands)
    emptied = [
        state.row.members
        for state in evidence.rows
        if isinstance(state.row, Chat) and state.change == "added" and state.row.has_messages is False
    ]
    if not (has_deleted or emptied):
        return
    recipients = emptied[0] if len(emptied) == len(unstored) == 1 else None
    for send in unstored:
        message = Message(
            ref=send.ref,
            key=send.ref,
            id=send.ref,
            direction="out",
            status="sent",
            service="sms",
            body=None,
            recipients=recipients,
            recipient_addresses=recipients,
            deleted=True,
        )
        state = RowState(message, "mmssms", "after", send.ts, send.ts_error_ms, change="added", is_new=True)
        state.cause = _sending_command(evidence.commands, send.ts)
        evidence.rows.append(state)
