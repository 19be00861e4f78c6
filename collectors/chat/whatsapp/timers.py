"""Works out when each disappearing message is due to go."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter

from afteraction.collectors.chat.whatsapp.chats import Chats
from afteraction.collectors.chat.whatsapp.times import setting_time
from afteraction.collectors.sqlite import Database
from afteraction.schemas.rows import Message
from afteraction.schemas.times import SECOND_US, Micros

# WhatsApp's longest timer is 90 days. A far longer one is no timer.
_LONGEST_S = 366 * 86400


def set_expiries(database: Database, chats: Chats, messages: Mapping[int | None, Message]) -> None:
    """Sets `expires_at`: as the store has it for that message, or else by the timer in force when it was sent."""
    settings = _settings(database, chats, messages)
    for message in messages.values():
        changes = settings.get(message.chat_id)
        if changes and message.device_time is not None:
            place = bisect_right(changes, message.device_time, key=itemgetter(0))
            message.expires_at = _after(message, changes[place - 1][1]) if place else None
    for fields in database.rows("message_ephemeral", ("message_row_id", "duration", "expire_timestamp")):
        if timed := messages.get(fields.integer("message_row_id")):
            timed.expires_at = setting_time(fields, "expire_timestamp") or _after(timed, fields.integer("duration"))


def _settings(
    database: Database, chats: Chats, messages: Mapping[int | None, Message]
) -> dict[str | None, list[tuple[int, int]]]:
    """For each chat, when its timer was set and to how many seconds, in order of time."""
    settings: defaultdict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for fields in database.rows("message_ephemeral_setting", ("message_row_id", "setting_duration")):
        notice = messages.get(fields.integer("message_row_id"))
        if notice and notice.device_time is not None:
            settings[notice.chat_id].append((notice.device_time, fields.integer("setting_duration") or 0))
    for fields in database.rows("chat", ("ephemeral_expiration", "ephemeral_setting_timestamp")):
        jid = chats.jids.get(fields.rowid)
        set_at = setting_time(fields, "ephemeral_setting_timestamp")
        if set_at or jid not in settings:
            settings[jid].append((set_at or 0, fields.integer("ephemeral_expiration") or 0))
    return {jid: sorted(changes) for jid, changes in settings.items() if jid}


def _after(message: Message, timer_s: int | None) -> Micros | None:
    if message.device_time is None or not timer_s or not 0 < timer_s <= _LONGEST_S:
        return None
    return Micros(message.device_time + timer_s * SECOND_US)
