"""Chooses stored episodes by task, agent, label and date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson

from afteraction.verifiers.rulebook import selects
from afteraction.warehouse.store import Store


@dataclass(frozen=True)
class Selection:
    """An episode must match every field that is given, and any one value of each."""

    # Full ids, tails such as `T01`, or patterns with `*`.
    tasks: Sequence[str] = ()
    agents: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    # The episode started at or after `since`, and before `until`.
    since: datetime | None = None
    until: datetime | None = None
    episodes: Sequence[str] = ()

    def __post_init__(self) -> None:
        """One name may stand for a list of one, and a time with no zone is UTC."""
        for name, value in vars(self).items():
            if isinstance(value, str):
                object.__setattr__(self, name, (value,))
            elif isinstance(value, datetime) and value.tzinfo is None:
                object.__setattr__(self, name, value.replace(tzinfo=UTC))

    def rows(self, store: Store) -> list[dict[str, Any]]:
        """The chosen rows of `episodes`, with their labels as text."""
        for episode_id in self.episodes:
            store.require_episode(episode_id)
        columns = ["episode_id", "task", "agent", "labels", "started_at"]
        rows = store.read("episodes", self.episodes or None, columns).to_pylist()
        for row in rows:
            row["labels"] = {name: _as_text(value) for name, value in orjson.loads(row["labels"]).items()}
        return sorted(filter(self._matches, rows), key=lambda row: row["episode_id"])

    def ids(self, store: Store) -> list[str]:
        return [row["episode_id"] for row in self.rows(store)]

    def _matches(self, row: Mapping[str, Any]) -> bool:
        return (
            (not self.tasks or any(selects(pattern, row["task"]) for pattern in self.tasks))
            and (not self.agents or row["agent"] in self.agents)
            and all(row["labels"].get(name) == value for name, value in self.labels.items())
            and (self.since is None or row["started_at"] >= self.since)
            and (self.until is None or row["started_at"] < self.until)
        )

    def described(self) -> dict[str, Any]:
        described: dict[str, Any] = orjson.loads(orjson.dumps(vars(self) | {"labels": dict(self.labels)}))
        return described


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
