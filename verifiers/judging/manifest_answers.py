"""Remembers the answers of queries that only ask the manifest, since a harness's episodes are mostly set up alike."""

from collections.abc import Callable, Mapping
from typing import Any

from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.judging.answers import Answer, Failure, Params, Tables

_SET_UP_TABLES = frozenset({"episodes", "devices", "coverage"})
_MOST_ANSWERS = 4096

RunQuery = Callable[[Query, Mapping[str, Params]], dict[str, Answer]]


def only_asks_manifest(query: Query) -> bool:
    """Tells whether a query's answer follows from its params and from values that other episodes may share."""
    if query.functions or not query.tables <= _SET_UP_TABLES:
        return False
    return query.columns is not None and "episode_id" not in query.columns


class ManifestAnswers:
    """Answers by their query and every value that it can read. Threads may share it."""

    def __init__(self) -> None:
        self._answers: dict[tuple[Query, str], Answer] = {}

    def answer(self, query: Query, episodes: Mapping[str, Params], tables: Tables, run: RunQuery) -> dict[str, Answer]:
        """Gives each episode's answer, and calls `run` for those whose inputs are new."""
        inputs = _inputs_by_episode(query, episodes, tables)
        answers: dict[str, Answer] = {}
        unanswered: dict[str, Params] = {}
        for episode_id, params in episodes.items():
            known = self._answers.get((query, inputs[episode_id]))
            if known is None:
                unanswered[episode_id] = params
            else:
                answers[episode_id] = known
        if not unanswered:
            return answers
        if len(self._answers) > _MOST_ANSWERS:
            self._answers.clear()
        fresh = run(query, unanswered)
        for episode_id in unanswered:
            answer = fresh.get(episode_id, [])
            answers[episode_id] = answer
            if not isinstance(answer, Failure):
                self._answers[query, inputs[episode_id]] = answer
        return answers


def _inputs_by_episode(query: Query, episodes: Mapping[str, Params], tables: Tables) -> dict[str, str]:
    """Spells out, for each episode, the params and stored values that the query can read."""
    inputs: dict[str, list[Any]] = {}
    for episode_id, params in episodes.items():
        inputs[episode_id] = [params[name] for name, _ in query.params]
    # A policy is shown only the agent's rows, so `role` matters though its SQL does not name it.
    wanted = {"episode_id", "role", *(query.columns or ())}
    for table in sorted(query.tables):
        rows = tables(table)
        names = [name for name in rows.column_names if name in wanted]
        for row in rows.select(names).to_pylist():
            episode_id = row.pop("episode_id")
            if episode_id in inputs:
                inputs[episode_id].append((table, row))
    return {episode_id: repr(values) for episode_id, values in inputs.items()}
