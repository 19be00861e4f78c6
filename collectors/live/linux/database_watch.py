"""Notes when a traced program leaves a database as it found it. SQLite opens one for writing even to read it."""

import re
from collections import defaultdict
from pathlib import Path

from afteraction.collectors.linux.strace_syntax import STRING, unescape
from afteraction.collectors.live.linux.trace_lines import note

_SQLITE_OPEN = re.compile(rf'\d+ +([\d.]+) openat\(.*?, ((?="/){STRING}), O_RDWR\|O_CREAT\|O_NOFOLLOW')
# File times come from a clock that lags by up to a tick, and some file systems keep only whole seconds.
_TICK_S = 0.02


class DatabaseWatch:
    def __init__(self) -> None:
        # When each thread first opened each file, by the path as strace quoted it.
        self._opened_s: defaultdict[int, dict[str, float]] = defaultdict(dict)

    def notes_before(self, pid: int, line: str) -> list[str]:
        """Gives the notes that belong before a line, which only an exit has."""
        if "O_NOFOLLOW" in line and (found := _SQLITE_OPEN.match(line)):
            self._opened_s[pid].setdefault(found[2], float(found[1]))
        if not line.endswith(" +++"):
            return []
        notes = []
        for quoted, opened_s in self._opened_s.pop(pid, {}).items():
            if _is_unchanged(unescape(quoted[1:-1]), opened_s):
                notes.append(note(pid, f"unchanged {quoted}"))
        return notes


def _is_unchanged(path: str, since_s: float) -> bool:
    log = Path(f"{path}-wal")
    try:
        has_new_log = log.exists() and log.stat().st_size > 0 and not _is_older(log, since_s)
        return _is_older(Path(path), since_s) and not has_new_log
    except OSError:
        return False


def _is_older(file: Path, than_s: float) -> bool:
    # Unlike the time of modification, the time of change cannot be set back.
    changed_s = file.stat().st_ctime
    return changed_s + (2 if changed_s.is_integer() else _TICK_S) < than_s
