"""Turns a results folder of OSWorld's runner into bundles. They hold steps and scores, and no trace of the guest."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from afteraction.attach.bundle import ExternalBundle, checked_score, folder_name
from afteraction.attach.osworld_tasks import TaskSettings, task_name
from afteraction.schemas.errors import UsageError
from afteraction.schemas.manifest import zone_named
from afteraction.schemas.text import file_text

_STEPS, _RESULT, _CRASH = "traj.jsonl", "result.txt", "err_reason.txt"
_SIGNS_OF_AN_EPISODE = (_STEPS, _RESULT, "runtime.log")
_STAMP = re.compile(r'"action_timestamp"\s*:\s*"([0-9]{8}@[0-9]{6})')
# A step's time is taken before its action, and cut to the second.
_LAST_STEP = timedelta(seconds=10)


@dataclass(frozen=True)
class OSWorldEpisode:
    task_id: str
    bundle: Path
    # None if the runner left none.
    score: float | None
    # Why it has no score or no steps, if it lacks either.
    problem: str | None


def import_osworld(
    results: str | os.PathLike[str],
    out: str | os.PathLike[str] = "bundles",
    *,
    agent: str | None = None,
    timezone: str = "UTC",
    settings: TaskSettings | None = None,
) -> list[OSWorldEpisode]:
    """Writes a bundle in `out` for each folder `MODEL/DOMAIN/ID` under `results`. One that crashed has no score.

    `timezone` is that of the machine that ran the runner, whose times have none.
    """
    root, target = Path(results).resolve(), Path(out).resolve()
    try:
        zone = zone_named(timezone)
    except ValueError as error:
        raise UsageError(str(error)) from None
    folders = set()
    for name in _SIGNS_OF_AN_EPISODE:
        folders |= {path.parent for path in root.rglob(name)}
    # The steps in a bundle from an earlier import are no episode of their own.
    folders = {folder for folder in folders if not (folder.parent / "episode.json").exists()}
    if not folders:
        raise UsageError(f"{results} holds no {_STEPS} and no {_RESULT}; give the runner's --result_dir")
    run = _Run(target, agent, zone, settings or TaskSettings())
    written: dict[Path, int] = {}
    return [run.write(folder, written) for folder in sorted(folders)]


@dataclass(frozen=True)
class _Run:
    out: Path
    agent: str | None
    zone: ZoneInfo
    settings: TaskSettings

    def write(self, folder: Path, written: dict[Path, int]) -> OSWorldEpisode:
        """`written` counts the uses of each bundle's name, since parallel runs may start a task in the same second."""
        domain, agent = folder.parent.name, self.agent or folder.parent.parent.name
        score, problem = _score(folder)
        started_at, ended_at = self._window(folder)
        episode_id = f"{agent}-{task_name(folder.name)}-{started_at:%Y%m%dT%H%M%S}"
        place = self.out / folder_name(episode_id)
        written[place] = written.get(place, 0) + 1
        if written[place] > 1:
            episode_id += f"-{written[place]}"
        bundle = ExternalBundle(
            folder=self.out / folder_name(episode_id),
            task=task_name(folder.name),
            episode_id=episode_id,
            agent=agent,
            labels={"domain": domain},
            params={**self.settings.allowances(folder.name, [domain])},
            devices={"desktop": {"platform": "linux", "timezone": self.zone.key}},
        )
        steps = bundle.folder / "steps"
        steps.mkdir(parents=True, exist_ok=True)
        if (folder / _STEPS).is_file():
            for file in (folder / _STEPS, *folder.glob("[!.]*.png")):
                shutil.copyfile(file, steps / file.name)
        else:
            problem = problem or f"it has no {_STEPS}"
        source = {"kind": "trajectory", "device": "desktop", "path": f"steps/{_STEPS}", "files": "steps"}
        bundle.sources.append(source | {"note": problem})
        return OSWorldEpisode(folder.name, bundle.write(started_at, ended_at, score), score, problem)

    def _window(self, folder: Path) -> tuple[datetime, datetime]:
        steps = folder / _STEPS
        times = []
        for stamp in _STAMP.findall(file_text(steps.read_bytes()) if steps.is_file() else ""):
            with suppress(ValueError):
                times.append(datetime.strptime(stamp, "%Y%m%d@%H%M%S").replace(tzinfo=self.zone))
        times = times or [datetime.fromtimestamp(folder.stat().st_mtime, self.zone)]
        return min(times), max(times) + _LAST_STEP


def _score(folder: Path) -> tuple[float | None, str | None]:
    """The score, and what is wrong with it."""
    if not (folder / _RESULT).is_file():
        return None, f"it has no {_RESULT}: it crashed, or never finished"
    written = file_text((folder / _RESULT).read_bytes()).strip()
    try:
        # Some checkers give a boolean.
        score = checked_score(float({"True": "1", "False": "0"}.get(written, written)))
    except (ValueError, UsageError):
        return None, f"its {_RESULT} holds {written[:40]!r}, which is no score from 0 to 1"
    return score, f"it crashed, as its {_CRASH} says" if (folder / _CRASH).exists() else None
