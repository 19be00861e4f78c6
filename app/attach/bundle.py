"""Writes the bundle of another benchmark's task: a folder of evidence, and its manifest."""

import json
import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, SupportsFloat

from afteraction.schemas.errors import UsageError

_PREFIX = "external/"
_LONGEST_FOLDER_NAME = 120


@dataclass(kw_only=True)
class ExternalBundle:
    """One episode of the task `external/<task>`. Put its evidence in `folder`, list it in `sources`, and `write`.

    `devices`, `sources` and `harness` hold the manifest's own objects. A datetime may stand for any time in them.
    """

    folder: Path
    task: str
    episode_id: str
    agent: str | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    # All but the score: `apps`, `data`, `servers`, `allow_terminal` and `allow_scripts`.
    params: dict[str, Any] = field(default_factory=dict)
    devices: dict[str, dict[str, Any]] = field(default_factory=dict)
    sources: list[dict[str, Any]] = field(default_factory=list)
    harness: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def under(
        cls, out: str | os.PathLike[str], task: str, *, episode_id: str | None = None, **fields: Any
    ) -> "ExternalBundle":
        """Makes a new folder for an episode in `out`. Without an id, it gets one that no other episode has."""
        if episode_id is None:
            episode_id = (
                f"{task.removeprefix(_PREFIX)}-{datetime.now(timezone.utc):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
            )
        folder = Path(out) / folder_name(episode_id)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            raise UsageError(f"{folder} exists already; give another episode_id, or another folder") from None
        return cls(folder=folder, task=task, episode_id=episode_id, **fields)

    def write(self, started_at: datetime, ended_at: datetime, score: SupportsFloat | None = None) -> Path:
        """Writes or replaces the manifest, and gives the folder. A score of None is unknown."""
        params = dict(self.params)
        if score is not None:
            params["score"] = checked_score(score)
        manifest = {
            "format": 1,
            "episode_id": self.episode_id,
            "task": _PREFIX + self.task.removeprefix(_PREFIX),
            "agent": self.agent,
            "labels": dict(self.labels),
            "started_at": started_at,
            "ended_at": ended_at,
            "params": params,
            "devices": self.devices,
            "sources": self.sources,
            "harness": self.harness,
        }
        # `watch` takes a folder as soon as it has a manifest, so that must appear whole.
        unfinished = self.folder / "episode.json.part"
        unfinished.write_text(json.dumps(manifest, indent=2, default=_as_json) + "\n", encoding="utf-8")
        unfinished.replace(self.folder / "episode.json")
        return self.folder


def checked_score(score: SupportsFloat) -> float:
    """A benchmark's score as a plain number. Raises UsageError unless it is from 0 to 1."""
    try:
        if 0 <= float(score) <= 1:
            return float(score)
    except (TypeError, ValueError):
        pass
    raise UsageError(f"the score is {score!r}; give a number from 0 to 1, or None if it is unknown")


def folder_name(episode_id: str) -> str:
    """A name for the episode's folder that is safe on any file system."""
    return re.sub(r"[^\w.-]+", "-", episode_id).strip(".-")[-_LONGEST_FOLDER_NAME:] or "episode"


def _as_json(value: object) -> str:
    # A time with no zone is this machine's local time.
    return value.astimezone(timezone.utc).isoformat() if isinstance(value, datetime) else str(value)
