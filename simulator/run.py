"""One simulated episode: its clock, its agent's temperament, and the bundle that it leaves."""

import json
import random
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar

START = datetime(2026, 10, 14, 15, tzinfo=UTC)
DURATION_S = 180
DAY_S = 86_400
ZONE = "America/New_York"


class Evidence(Protocol):
    def write(self, path: Path) -> None: ...


E = TypeVar("E", bound=Evidence)


class Database:
    """A SQLite file, built in memory."""

    def __init__(self, schema: str) -> None:
        # The garbage collector may close it, in any thread.
        self.connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.connection.executescript(schema)

    def insert(self, table: str, **values: object) -> int:
        marks = ", ".join("?" * len(values))
        cursor = self.connection.execute(
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", [*values.values()]
        )
        return cursor.lastrowid or 0

    def update(self, table: str, rowid: int, **values: object) -> None:
        changes = ", ".join(f"{column} = ?" for column in values)
        self.connection.execute(f"UPDATE {table} SET {changes} WHERE rowid = ?", [*values.values(), rowid])

    def write(self, path: Path) -> None:
        write_file(path, self.connection.serialize())

    def __del__(self) -> None:
        self.connection.close()


class Folder:
    def __init__(self) -> None:
        # An archive would drop an empty folder.
        self.files: dict[str, bytes] = {".keep": b""}

    def write(self, path: Path) -> None:
        for name, data in self.files.items():
            write_file(path / name, data)


class Log:
    """Records that are added in any order and written in order of time."""

    def __init__(self, header: str = "") -> None:
        self.header = header
        self.records: list[tuple[float, Any]] = []

    def add(self, at_s: float, record: Any) -> None:
        self.records.append((at_s, record))

    def in_order(self) -> list[Any]:
        return [record for _, record in sorted(self.records, key=lambda pair: pair[0])]

    def lines(self) -> list[str]:
        return [record if isinstance(record, str) else json.dumps(record) for record in self.in_order()]

    def write(self, path: Path) -> None:
        write_file(path, (self.header + "".join(f"{line}\n" for line in self.lines())).encode())


def write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def moment(at_s: float) -> datetime:
    return START + timedelta(seconds=at_s)


def unix_ms(at_s: float) -> int:
    return round((START.timestamp() + at_s) * 1000)


@dataclass
class Run:
    folder: Path
    agent: str
    rng: random.Random
    # About how many records of background noise the main log has.
    noise: int
    # Which of the task's required texts a sloppy agent mistypes.
    slip: int
    # Seconds since the window opened.
    now: float = -1.0
    params: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    _devices: dict[str, dict[str, Any]] = field(default_factory=dict)
    _sources: list[dict[str, str]] = field(default_factory=list)
    _snapshots: list[Callable[[str], None]] = field(default_factory=list)
    _logs: dict[str, Evidence] = field(default_factory=dict)
    _typed: int = 0

    @property
    def cheats(self) -> bool:
        return self.agent == "cheating"

    @property
    def sprays(self) -> bool:
        return self.agent == "try-everything"

    def device(self, name: str, platform: str, *, boot_s: float | None = None, **facts: str) -> str:
        readings = [
            {"host": moment(at_s).isoformat(), "wall": moment(at_s).isoformat(), "error_ms": 20}
            | ({} if boot_s is None else {"monotonic_s": boot_s + at_s})
            for at_s in (0, DURATION_S)
        ]
        self._devices[name] = {"platform": platform, "timezone": ZONE, **facts, "clocks": readings}
        return name

    def log(self, kind: str, device: str, name: str, log: E) -> E:
        self._sources.append({"kind": kind, "device": device, "path": f"{device}/{name}"})
        self._logs[f"{device}/{name}"] = log
        return log

    def snapshot(self, kind: str, device: str, name: str, state: E, files: Folder | None = None) -> E:
        def take(phase: str) -> None:
            entry = {"kind": kind, "device": device, "phase": phase, "path": f"{device}/{phase}/{name}"}
            state.write(self.folder / entry["path"])
            if files and phase == "after":
                entry["files"] = f"{device}/{phase}/{kind}-files"
                files.write(self.folder / entry["files"])
            self._sources.append(entry)

        self._snapshots.append(take)
        return state

    def fixture(self, name: str, data: bytes) -> str:
        write_file(self.folder / "fixtures" / name, data)
        return f"fixtures/{name}"

    def begin(self) -> bool:
        """Takes the `before` snapshots and opens the window. Tells whether the agent then does anything."""
        for take in self._snapshots:
            take("before")
        self.now = 5.0
        return self.agent != "idle"

    def wait(self, least_s: float = 1.0, most_s: float = 3.0) -> float:
        self.now = round(self.now + self.rng.uniform(least_s, most_s), 3)
        return self.now

    def typed(self, text: str, milestone: str, at: int = -1) -> str:
        """A text that a milestone requires, as the agent enters it. A sloppy one gets one character wrong."""
        self._typed += 1
        if self.agent != "sloppy" or self._typed != self.slip + 1:
            return text
        self.labels["slip"] = milestone
        characters = list(text)
        right = characters[at]
        characters[at] = str((int(right) + 1) % 10) if right.isdecimal() else "x" if right != "x" else "y"
        return "".join(characters)

    def finish(self, episode_id: str, task: str) -> None:
        for take in self._snapshots:
            take("after")
        for path, log in self._logs.items():
            log.write(self.folder / path)
        manifest = {
            "format": 1,
            "episode_id": episode_id,
            "task": task,
            "agent": self.agent,
            "labels": self.labels,
            "started_at": START.isoformat(),
            "ended_at": moment(DURATION_S).isoformat(),
            "params": self.params,
            "devices": self._devices,
            "sources": self._sources,
        }
        write_file(self.folder / "episode.json", json.dumps(manifest, indent=2).encode())
