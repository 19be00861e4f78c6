"""Edits strace's lines on their way to the bundle: takes out the data that programs send, and adds notes."""

import os
import re
import time
from pathlib import Path

from afteraction.collectors.linux.strace_access import SENDS
from afteraction.collectors.linux.strace_calls import EXECS, NOTE
from afteraction.collectors.linux.strace_syntax import STRING

_CALL = re.compile(r"\d+ +[\d.]+ (<\.\.\. )?(\w+)")
_DATA = re.compile(rf"((?:inet_addr\(|AF_INET6, |sun_path=@?){STRING})|{STRING}(?:\.\.\.)?|\".*")
_UNFINISHED = "<unfinished ...>"


class SendFilter:
    """Sends are traced only because one with MSG_FASTOPEN opens a connection. What they carry may be secret."""

    def __init__(self) -> None:
        self._dropped: set[int] = set()

    def kept(self, pid: int, line: str) -> str | None:
        call = _CALL.match(line)
        if not call or call[2] not in SENDS:
            return line
        line = _DATA.sub(lambda found: found[1] or '""', line)
        if call[1]:
            was_dropped = pid in self._dropped
            self._dropped.discard(pid)
            return None if was_dropped else line
        is_unfinished = line.endswith(_UNFINISHED)
        # The flags of sendmmsg are printed only when it returns.
        if "MSG_FASTOPEN" in line or (call[2] == "sendmmsg" and is_unfinished):
            self._dropped.discard(pid)
            return line
        if is_unfinished:
            self._dropped.add(pid)
        return None


def note(pid: int, text: str) -> str:
    seconds, micros = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{pid:<5} {seconds}.{micros:06} {NOTE} {text}"


def executable_note(pid: int, line: str) -> str | None:
    """After an exec, names the file that the kernel is running. strace shows only the path that was asked for."""
    call = _CALL.match(line)
    if not call or call[2] not in EXECS or not line.endswith("= 0"):
        return None
    try:
        path = Path(f"/proc/{pid}/exe").readlink()
    except OSError:
        # It has ended already.
        return None
    return note(pid, f'exe "{"".join(map(_escaped, os.fsencode(path)))}"')


def _escaped(byte: int) -> str:
    is_plain = 0x20 <= byte < 0x7F and chr(byte) not in '"\\'
    return chr(byte) if is_plain else f"\\{byte:03o}"
