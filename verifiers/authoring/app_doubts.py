"""Warns of a task that names its app in a way that could leave a shortcut unseen."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from afteraction.schemas.rule import Task
from afteraction.schemas.validation import Location
from afteraction.verifiers.compiling.app_scopes import read_scope
from afteraction.verifiers.loading.rulebook import Rulebook


def app_doubts(book: Rulebook, task: Task) -> Iterator[tuple[Location, str]]:
    policies = [placed.rule for placed in book.policies_of(task)]
    named = read_scope(book, task, policies)
    yield from named.warnings
    if named.errors or named.reads_params:
        return
    scope = named.scope()
    captured = [source.device_path for source in task.sources.values() if source.device_path]
    for policy in policies:
        names = policy.app_constants
        if names is None or names.data is None:
            continue
        place = ("policy_constants", policy.policy)
        if not (scope.data or scope.servers):
            yield place, f"with no `{names.data}` or `{names.servers}`, nothing guards the app's files; give one"
        elif captured and not any(_overlap(path, data) for path in captured for data in scope.data):
            yield (*place, names.data), f"a program could write {captured[0]} unseen; add it to `{names.data}`"


def _overlap(first: str, second: str) -> bool:
    """Whether one path holds the other. `~` is not known here, so it may be any folder of a path that lacks it."""
    if first.startswith("~") != second.startswith("~"):
        below_home, absolute = sorted((first, second), reverse=True)
        parts = PurePosixPath(absolute).parts
        return any(_overlap(below_home, str(PurePosixPath("~", *parts[depth:]))) for depth in range(1, len(parts)))
    return PurePosixPath(first).is_relative_to(second) or PurePosixPath(second).is_relative_to(first)
