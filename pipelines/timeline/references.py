"""Reads the reference files that a task's params name.

Their rows have a table of their own, so that no query about the agent's document can be met by the answer key.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

from afteraction.pipelines.timeline.episode import Episode
from afteraction.schemas.rows import Row

_SHARED = {column.name for column in dataclasses.fields(Row)}


def reference_rows(episode: Episode) -> Iterator[dict[str, Any]]:
    task = episode.task
    if task is None or not any(declaration.has_documents for declaration in task.sources.values()):
        return
    for sha256, rows in episode.references(task.file_params).items():
        for row in rows:
            data = {"table": row.table}
            for column in dataclasses.fields(row):
                if column.name not in _SHARED:
                    data[column.name] = getattr(row, column.name)
            yield {"episode_id": episode.id, "ref": row.ref, "sha256": sha256, "collection": row.table, "data": data}
