"""Chooses stored episodes by task, agent, label and date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson

from afteraction.verifiers.loading.rulebook import selects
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
            row["labels"] = labels_as_text(orjson.loads(row["labels"]))
        return sorted(filter(self.matches, rows), key=lambda row: row["episode_id"])

    def ids(self, store: Store) -> list[str]:
        return [row["episode_id"] for row in self.rows(store)]

    def matches(self, row: Mapping[str, Any]) -> bool:
        return (
            (not self.tasks or any(selects(pattern, row["task"]) for pattern in self.tasks))
            and (not self.agents or row["agent"] in self.agents)
            and all(row["labels"].get(name) == value for name, value in self.labels.items())
            # An episode that never arrived has no time, and no date may hide it.
            and (None in (self.since, row["started_at"]) or row["started_at"] >= self.since)
            and (None in (self.until, row["started_at"]) or row["started_at"] < self.until)
        )

    def described(self) -> dict[str, Any]:
        described: dict[str, Any] = orjson.loads(orjson.dumps(vars(self) | {"labels": dict(self.labels)}))
        return described


def labels_as_text(labels: Mapping[str, object]) -> dict[str, str]:
    return {name: value if isinstance(value, str) else orjson.dumps(value).decode() for name, value in labels.items()}
