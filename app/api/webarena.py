"""Turns the results folder of WebArena's runner into bundles."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PureWindowsPath

import pyarrow.compute as pc

from afteraction.attach.bundle import ExternalBundle, folder_name
from afteraction.collectors import playwright
from afteraction.collectors.source import Notes, Source
from afteraction.schemas.errors import Unreadable, UsageError
from afteraction.schemas.text import file_text
from afteraction.schemas.times import to_datetime

_LOG_LINE = re.compile(
    r"(?:(?P<time>[0-9-]{10} [0-9:]{8})\S* - \w+ - )?"
    r"\[(?P<tag>Config file|Result|Unhandled Error|OpenAI Error)\]:? (?:\((?P<result>PASS|FAIL)\) )?(?P<rest>.*)"
)
_MARGIN = timedelta(seconds=1)
_LONGEST_ERROR = 200


@dataclass(frozen=True)
class WebArenaEpisode:
    task_id: str
    bundle: Path
    # None if no log gives it.
    score: float | None
    # Why it has no score or no trace, if it lacks one.
    problem: str | None


@dataclass
class _Logged:
    """What the logs say of one task."""

    score: float | None = None
    error: str | None = None
    at: datetime | None = None


def import_webarena(
    results: str | os.PathLike[str],
    out: str | os.PathLike[str] = "bundles",
    *,
    agent: str | None = None,
    logs: Sequence[str | os.PathLike[str]] = (),
) -> list[WebArenaEpisode]:
    """Writes a bundle in `out` for each task that the runner began. One that crashed has no score and no trace.

    `logs` are the runner's logs, oldest first, if they are no longer where `log_files.txt` says.
    """
    folder = Path(results).resolve()
    if not (folder / "traces").is_dir() and not (folder / "log_files.txt").is_file():
        raise UsageError(f"{results} has neither traces/ nor log_files.txt; give the runner's --result_dir")
    found_logs = [Path(log) for log in logs] or _listed_logs(folder)
    errors = [path for path in [folder / "error.txt"] if path.is_file()]
    logged = _read_logs([*errors, *found_logs])
    # An archiver's sidecars start with a dot.
    traces = {path.stem: path for path in folder.glob("traces/[!.]*.zip")}
    if not logged and not traces:
        raise UsageError(f"{results} holds no trace, and its logs name no task; check that the runner ran")
    run = _Run(folder, Path(out), agent or _model(folder) or folder.name)
    task_ids = sorted(logged.keys() | traces.keys(), key=lambda task_id: (len(task_id), task_id))
    return [run.write(task_id, logged.get(task_id, _Logged()), traces.get(task_id)) for task_id in task_ids]


@dataclass(frozen=True)
class _Run:
    folder: Path
    out: Path
    agent: str

    def write(self, task_id: str, logged: _Logged, trace: Path | None) -> WebArenaEpisode:
        problem = _problem(logged, trace)
        window = _window(trace) if trace else None
        if window is None:
            moment = logged.at or datetime.fromtimestamp((trace or self.folder).stat().st_mtime, UTC)
            window = moment, moment + _MARGIN
            problem = problem or "its trace cannot be read"
        # The same results give the same bundle, and another run of the task gives another.
        episode_id = f"{self.agent}-webarena.{task_id}-{window[0]:%Y%m%dT%H%M%S}"
        source = {"kind": "playwright", "device": "browser", "path": "trace.zip", "note": problem}
        bundle = ExternalBundle(
            folder=self.out / folder_name(episode_id),
            task=f"webarena.{task_id}",
            episode_id=episode_id,
            agent=self.agent,
            labels={"run": self.folder.name},
            devices={"browser": {"platform": "browser"}},
            sources=[source],
        )
        bundle.folder.mkdir(parents=True, exist_ok=True)
        if trace:
            shutil.copyfile(trace, bundle.folder / "trace.zip")
        return WebArenaEpisode(task_id, bundle.write(*window, logged.score), logged.score, problem)


def _problem(logged: _Logged, trace: Path | None) -> str | None:
    if logged.score is not None:
        return None if trace else "it was graded, but its trace was not saved"
    if trace:
        return "no log gives its score; name the runner's log with --log"
    return f"it crashed ({logged.error})" if logged.error else "it was begun, and never finished"


def _listed_logs(folder: Path) -> list[Path]:
    """Each is named relative to where the runner was started, which is usually above the results."""
    listing = folder / "log_files.txt"
    names = file_text(listing.read_bytes()).splitlines() if listing.is_file() else []
    found = []
    for name in filter(None, map(str.strip, names)):
        places = [base / name for base in (folder, *folder.parents, Path.cwd())]
        places.append(folder / PureWindowsPath(name).name)
        found += [place for place in places if place.is_file()][:1]
    return found


def _read_logs(paths: Iterable[Path]) -> dict[str, _Logged]:
    """A task's last result stands, since only a graded run replaces its trace."""
    tasks: dict[str, _Logged] = {}
    for path in paths:
        current = _Logged()
        for line in file_text(path.read_bytes()).splitlines():
            said = _LOG_LINE.fullmatch(line.strip())
            if said is None:
                continue
            if said["tag"].endswith("Error"):
                current.error = said["rest"].removesuffix("]")[:_LONGEST_ERROR]
                continue
            # A task that logs in has its config file copied to a temporary folder, under the same name.
            current = tasks.setdefault(PureWindowsPath(said["rest"]).stem, _Logged())
            if said["result"]:
                current.score = float(said["result"] == "PASS")
            with suppress(ValueError):
                current.at = datetime.fromisoformat(said["time"] or "").astimezone(UTC)
    return tasks


def _model(folder: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(file_text((folder / "config.json").read_bytes()))["model"])
    return None


def _window(trace: Path) -> tuple[datetime, datetime] | None:
    """From a trace's first record to its last. None if it has none that can be read."""
    times_us: list[int] = []
    with suppress(Unreadable, OverflowError):
        for batch in playwright.read(Source(path=trace, name=trace.name), Notes()):
            times_us += pc.drop_null(batch["device_time"]).cast("int64").to_pylist()
        if times_us:
            return to_datetime(min(times_us)) - _MARGIN, to_datetime(max(times_us)) + _MARGIN
    return None
