"""Dates an X server's times, which are milliseconds from an arbitrary start and wrap at 32 bits."""

import time

# The server rounds its time down, and may read a coarse clock.
_ROUNDING_S = 0.003
_ATTEMPTS = 5
_SAME_INSTANT_S = 0.0002


def now_us() -> int:
    return time.time_ns() // 1000


class ServerClock:
    def __init__(self) -> None:
        # One instant, on the server's clock and on this machine's monotonic clock.
        self._server_ms = 0
        self._monotonic_s: float | None = None

    def learn(self, server_ms: int, asked_s: float) -> None:
        """Takes a time that the server read between `asked_s` and now."""
        now_s = time.monotonic()
        now_ms = int(now_s * 1000)
        if_same_clock_s = (now_ms + _difference_ms(server_ms, now_ms)) / 1000
        if asked_s - _ROUNDING_S <= if_same_clock_s <= now_s:
            # A server on this machine uses the monotonic clock itself.
            best_s = if_same_clock_s
        elif self._monotonic_s is None:
            best_s = asked_s
        else:
            best_s = min(max(asked_s, self._monotonic_of(server_ms)), now_s)
        self._server_ms, self._monotonic_s = server_ms, best_s

    def wall_us(self, server_ms: int) -> int:
        # Another thread may run between the readings of the two clocks.
        for _ in range(_ATTEMPTS):
            monotonic_s, wall_us = time.monotonic(), now_us()
            if time.monotonic() - monotonic_s < _SAME_INSTANT_S:
                break
        return wall_us - round((monotonic_s - self._monotonic_of(server_ms)) * 1e6)

    def _monotonic_of(self, server_ms: int) -> float:
        if self._monotonic_s is None:
            return time.monotonic()
        return self._monotonic_s + _difference_ms(server_ms, self._server_ms) / 1000


def _difference_ms(later_ms: int, earlier_ms: int) -> int:
    return (later_ms - earlier_ms + (1 << 31)) % (1 << 32) - (1 << 31)
