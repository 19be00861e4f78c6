"""Judges stored episodes again: after a rule changes, or, as a rebuild, after a parser is mended."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from afteraction.pipelines.jobs.job import Job, Staged, gathered
from afteraction.pipelines.jobs.stored import Terms, judge_stored, out_of_date, publish, worksite
from afteraction.pipelines.pool import Tick
from afteraction.verifiers.analysis.diffs import Diff, compare
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.compaction import packed, segment_load
from afteraction.warehouse.store import Store

_COMPARED_COLUMNS = ("agent", "status", "score_min", "score_max", "withdrawn", "verdict")


@dataclass(frozen=True)
class Rescoring:
    """`judged` of the `selected` episodes were out of date. `run` is None if nothing was stored."""

    diff: Diff
    selected: int
    judged: int
    run: int | None
    # Episodes that could not be judged and keep their verdicts, with why.
    failures: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RescoreJob(Job[str]):
    """Its items are episode ids."""

    store: str
    terms: Terms = field(default_factory=Terms)
    # Make the caller's rules those that later commands use when they are given none.
    remembers_rules: bool = True

    @property
    def operation(self) -> str:
        return "rebuild" if self.terms.rebuild else "rescore"

    @property
    def _terms(self) -> Terms:
        return replace(self.terms, overlay=self.overlay)

    def due(self, store: Store, episodes: Collection[str]) -> list[str]:
        """Those of the episodes that it would judge."""
        if self.terms.afresh or self.terms.rebuild:
            return list(episodes)
        by_rules = out_of_date(store, episodes, self._terms, with_outcomes=False)
        return [request.episode_id for requests in by_rules.values() for request in requests]

    def batches(self, items: Sequence[str]) -> list[list[str]]:
        """Episodes stay with the others of their segments, in batches that fit in memory."""
        batches = []
        with Store(self.store) as store:
            holding = store.segments_holding(set(items))
            for segments in packed([store.state.segments[id_] for id_ in holding], segment_load):
                ids = [episode_id for segment in segments for episode_id in holding[segment.id]]
                size = math.ceil(len(ids) / max(1, round(len(ids) * self.workers / len(items))))
                batches += [ids[start : start + size] for start in range(0, len(ids), size)]
        unknown = set(items).difference(*holding.values())
        return [*batches, sorted(unknown)] if unknown else batches

    def process(self, items: Sequence[str], tick: Tick) -> Staged:
        with worksite(self.store, self.writer) as (store, space):
            if not store.bundle_digests(items):
                return Staged(failures=dict.fromkeys(items, "the store has no such episode; check its id"))
            return publish(space, judge_stored(store, items, self._terms, space, tick, self.threads))

    def abandon(self, item: str, reason: str) -> Staged:
        return Staged(failures={item: reason})

    def items_for(self, staged: Sequence[Staged], episodes: Collection[str]) -> list[str]:
        return sorted(episodes)

    def change(self, transaction: Transaction, staged: Sequence[Staged]) -> Change:
        change = gathered(self.operation, self, transaction, staged)
        book = None if self.overlay is None else rulebook(self.overlay)
        if book and self.remembers_rules and book.sha256 != transaction.store.state.remembered_rules:
            with transaction.workspace() as space:
                change.remembered_rules = space.keep_bytes(book.encoded)
                space.publish(evidence=[book.sha256])
            change.evidence.add(book.sha256)
        return change


def summed_up(store: Store, episodes: Sequence[str], staged: Sequence[Staged], run: int | None) -> Rescoring:
    """What the results change, against the verdicts just before `run`, or as they stand if there is none."""
    judged = {judgement.episode_id: judgement.row for results in staged for judgement in results.judgements}
    failures = {episode_id: why for results in staged for episode_id, why in results.failures.items()}
    before = standings(store, episodes, run - 1 if run else None)
    return Rescoring(compare(before, {**before, **judged}), len(episodes), len(judged), run, failures)


def standings(store: Store, episodes: Sequence[str], run: int | None) -> dict[str, Mapping[str, Any]]:
    """Each episode's verdict as it stood after a run, in the columns that a diff needs."""
    return {row["episode_id"]: row for row in store.verdicts(episodes, _COMPARED_COLUMNS, run).to_pylist()}
