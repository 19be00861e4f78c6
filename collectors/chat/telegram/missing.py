"""Bounds the date of a Telegram message that a log edits or deletes, but never shows.

The server numbers messages in the order in which it gets them, so one lies in time between its neighbours by id.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from afteraction.schemas.rows import Message
from afteraction.schemas.times import SECOND_US

# Supergroups, channels and secret chats are numbered from here down, and each numbers its own messages.
_HIGHEST_CHANNEL_ID = -1_000_000_000_000


@dataclass(frozen=True, order=True)
class _Landmark:
    message_id: int
    time_us: int


class Landmarks:
    """The ids and dates of the messages that the log does show."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._by_chat: dict[str, list[_Landmark]] = defaultdict(list)
        for message in messages:
            has_server_id = message.status not in ("queued", "failed", "scheduled")
            if has_server_id and message.chat_id and message.device_time is not None:
                self._by_chat[message.chat_id].append(_Landmark(int(message.id), message.device_time))
        shared: list[_Landmark] = []
        for chat_id, landmarks in self._by_chat.items():
            landmarks.sort()
            if _shares_numbers(chat_id):
                shared += landmarks
        shared.sort()
        # That the other chats share one sequence is relied on only where the log bears it out.
        self._shared = shared if _is_one_sequence(shared) else None

    def bounds_us(self, chat_id: str, message_id: int) -> tuple[int | None, int | None]:
        """Gives the earliest and the latest time of a message. None stands for a side with no neighbour."""
        landmarks = self._by_chat.get(chat_id, [])
        if self._shared and _shares_numbers(chat_id):
            landmarks = self._shared
        place = bisect_left(landmarks, message_id, key=lambda landmark: landmark.message_id)
        earliest_us = landmarks[place - 1].time_us if place > 0 else None
        latest_us = landmarks[place].time_us + SECOND_US if place < len(landmarks) else None
        if earliest_us is not None and latest_us is not None and latest_us <= earliest_us:
            # Imported history is out of order, and bounds nothing.
            return None, None
        return earliest_us, latest_us


def _shares_numbers(chat_id: str) -> bool:
    return int(chat_id) > _HIGHEST_CHANNEL_ID


def _is_one_sequence(landmarks: list[_Landmark]) -> bool:
    return all(
        first.message_id < second.message_id and first.time_us <= second.time_us
        for first, second in pairwise(landmarks)
    )
