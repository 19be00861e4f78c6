"""Joins a phone's two message stores, its radio buffer and adbd's commands, so that each SMS counts once."""

import re
from collections.abc import Sequence

from afteraction.collectors.android.sms_copies import Stored, mark_copies
from afteraction.collectors.places import is_pushed
from afteraction.schemas.attribution import Effect
from afteraction.schemas.commands import Command
from afteraction.schemas.rows import Chat, Message
from afteraction.schemas.states import DeviceEvidence, LoggedCommand, LoggedEvent, RowState
from afteraction.schemas.times import SECOND_US

_SHELLS = ("com.android.shell", "shell", "root")
_SHELL_CREATORS = (None, "", *_SHELLS)
# How long after a command the row that it caused may be dated.
_CAUSE_US = 5 * SECOND_US
# Past this many, sends are only counted, and not paired with rows by their times.
_MOST_PAIRED = 500
_SETS_WHAT_COUNTS = re.compile(
    r"(?i)(?:\bset\s|,|--bind\s)\s*\W?(?:date|type|msg_box|body|address|thread_id)\W?\s*[=:]"
)
_INSTALLS = re.compile(r"(?:pm|cmd package) install")
_STORES_A_MESSAGE = re.compile(r"(?is)content insert|service call isms|sqlite3.*insert")
# How long before and after the time of a harness's entry the row that it stored may be dated.
_HARNESS_SPAN_US = (-2 * SECOND_US, 3 * SECOND_US)


def reconcile(evidence: DeviceEvidence) -> None:
    messages = [(state, state.row) for state in evidence.rows if isinstance(state.row, Message)]
    provider = [(state, message) for state, message in messages if state.source == "mmssms"]
    mark_copies([(state, message) for state, message in messages if state.source == "bugle"], provider)
    attempts = [pair for pair in provider if _went_to_the_modem(*pair)]
    unsure = _mark_written_rows([pair for pair in attempts if pair[0].is_new], evidence.commands)
    sends = _radio_sends(evidence)
    unstored = _without_rows(sends, [pair for pair in attempts if not pair[0].written_by])
    push = _push(evidence, sends)
    for state, message in attempts:
        is_sent_sms = state.is_new and message.service == "sms" and message.status == "sent"
        is_sure = state.written_by not in unsure
        if push and is_sent_sms and not (state.written_by and is_sure):
            state.written_by = state.cause = push.ref
            is_sure = True
        if state.written_by:
            _check_written_row(evidence, state, unstored, is_sure=is_sure)
            unstored = _without_rows(unstored, [(state, message)])
        else:
            state.cause = _sending_command(evidence, state.ts)
    _name_actors(evidence, provider)
    _add_unstored_sends(evidence, unstored)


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
    return _replaces_the_store(command) or bool(command.unseen and command.program == "sqlite3")


def _replaces_the_store(command: Command) -> bool:
    """A backup of the same name, in a folder that adb can write to, is not the store."""
    copied_to = command.args[-1:] if command.program in ("cp", "mv", "dd", "tee") else ()
    # A record does not say which way a redirection goes, but a command that reads a pipe reads no file.
    filled = command.redirects if command.is_piped else ()
    targets = [word.removeprefix("of=") for word in (*copied_to, *filled)]
    return any("mmssms.db" in target and not is_pushed(target, None) for target in targets)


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
    for event in (event for event in evidence.events if event.kind == "sms.send"):
        is_forged = any(0 <= event.ts - time_us <= SECOND_US for time_us in printed_at)
        if first_file_at.setdefault(event.ts, event.file) == event.file and not is_forged:
            found.append(event)
    return found


def _is_refused(send: LoggedEvent) -> bool:
    return bool(send.attrs.get("failed"))


def _without_rows(sends: Sequence[LoggedEvent], rows: Sequence[Stored]) -> list[LoggedEvent]:
    """The sends that are left when each row has taken the nearest in time. Only a failed row takes a refused one."""
    if len(sends) > _MOST_PAIRED:
        return list(sends[len(rows) :])
    left = list(sends)
    for state, message in sorted(rows, key=lambda pair: (pair[1].service != "sms", pair[1].status != "sent")):
        fitting = [send for send in left if message.status != "sent" or not _is_refused(send)]
        if fitting:
            left.remove(min(fitting, key=lambda send: abs(send.ts - (state.ts or 0))))
            state.confirmed_by += ("logcat",)
    return left


def _push(evidence: DeviceEvidence, sends: Sequence[LoggedEvent]) -> LoggedCommand | None:
    """The agent's last push of a file, if nothing shows that an SMS went out. It may be a store or a program."""
    if any(not _is_refused(send) for send in sends):
        return None
    commands = [*evidence.remote_commands, *evidence.commands]
    if not sends and any(logged.command.sms_action == "send" for logged in commands):
        return None
    for logged in reversed(commands):
        if _is_push(logged.command) and not logged.is_excused:
            return logged
    return None


def _is_push(command: Command) -> bool:
    """Whether it puts a file on the phone, or runs one that was put there. adbd logs a push and a pull alike."""
    if _replaces_the_store(command) or is_pushed(command.script_path or "", None):
        return True
    if _INSTALLS.match(" ".join((command.program or "", *command.args))):
        return True
    # As in `adb exec-in "cat > FILE"`.
    if command.program in ("cat", "base64") and command.redirects and not command.is_piped:
        return set(command.args) <= {"-", "-d"}
    return command.program == "sync:" or (command.program == "adb" and "push" in command.args)


def _check_written_row(
    evidence: DeviceEvidence, state: RowState, unstored: Sequence[LoggedEvent], *, is_sure: bool
) -> None:
    """Sets whether the SMS of a row that a command wrote, or may have written, went out too."""
    if any(not _is_refused(send) for send in unstored):
        state.went_out = True
    elif is_sure and _shows_every_send(evidence):
        state.went_out = False
        state.disputed_by = ("logcat",)


def _shows_every_send(evidence: DeviceEvidence) -> bool:
    """Without the radio buffer, adbd's log will do, if it shows all that ran and none of that sends."""
    if ("logcat", "radio") in evidence.complete:
        return True
    commands = [logged.command for logged in evidence.commands if not logged.is_excused]
    may_send = any(command.sms_action == "send" or command.unseen or _is_push(command) for command in commands)
    return ("logcat", "adbd") in evidence.complete and not may_send


def _name_actors(evidence: DeviceEvidence, provider: Sequence[Stored]) -> None:
    """Marks the rows that were stored or deleted past the app."""
    deletion = _deleting_command(evidence)
    for state, message in provider:
        if state.change == "removed" and deletion:
            state.actor, state.cause = "agent", deletion.ref
        elif state.is_new and _is_from_the_harness(evidence, state, message):
            state.actor = "harness"
        elif state.is_new and (state.cause or message.creator in _SHELLS):
            state.actor = "agent"


def _is_from_the_harness(evidence: DeviceEvidence, state: RowState, message: Message) -> bool:
    if state.ts is None or state.written_by or message.creator not in _SHELL_CREATORS:
        return False
    for time_us, command in evidence.harness:
        is_near = _HARNESS_SPAN_US[0] <= state.ts - time_us <= _HARNESS_SPAN_US[1]
        if is_near and _STORES_A_MESSAGE.search(command) and (message.is_incoming() or "/inbox" not in command):
            return True
    return False


def _deleting_command(evidence: DeviceEvidence) -> LoggedCommand | None:
    own = (logged for logged in evidence.commands if not logged.is_excused)
    return next((logged for logged in own if logged.command.sms_action == "delete"), None)


def _sending_command(evidence: DeviceEvidence, time_us: int | None) -> str | None:
    """The command that sent an SMS at that time, as adbd logged it, or else as a desktop started adb."""
    remote = [logged for logged in evidence.remote_commands if logged.command.on_phone and not logged.is_excused]
    for logged in reversed([*remote, *evidence.commands]):
        if logged.command.sms_action == "send" and time_us is not None and 0 <= time_us - logged.ts <= _CAUSE_US:
            return logged.ref
    return None


def _add_unstored_sends(evidence: DeviceEvidence, unstored: Sequence[LoggedEvent]) -> None:
    """Adds a row for each SMS that was sent and then deleted. With no sign of that, a send may be only a retry."""
    accepted = [send for send in unstored if not _is_refused(send)]
    emptied = [
        state.row.members
        for state in evidence.rows
        if isinstance(state.row, Chat) and state.change == "added" and state.row.has_messages is False
    ]
    if not (_deleting_command(evidence) or emptied):
        evidence.effects.extend(_unstored_send(evidence, send) for send in accepted)
        return
    recipients = emptied[0] if len(emptied) == len(accepted) == 1 else None
    for send in accepted:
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
        state.cause = _sending_command(evidence, send.ts)
        state.actor = "agent" if state.cause else None
        state.confirmed_by = ("logcat",)
        evidence.rows.append(state)


def _unstored_send(evidence: DeviceEvidence, send: LoggedEvent) -> Effect:
    cause = _sending_command(evidence, send.ts)
    return Effect(
        ref=send.ref,
        kind="message.sent",
        summary="sent an SMS that the store has no row of; it may be a second try of one that it has",
        actor="agent" if cause else None,
        ts=send.ts,
        cause=cause,
        happened=None,
        sources=("logcat",),
        disputed_by=("mmssms",),
        ts_error_ms=send.ts_error_ms,
        ts_resolution_ms=1,
    )
