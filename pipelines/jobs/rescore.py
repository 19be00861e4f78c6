"""Judges stored episodes again: after a rule changes, or, as a rebuild, after a parser is mended."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from afteraction.pipelines.jobs.job import Job, Outcome, Receipt, in_pieces
from afteraction.pipelines.jobs.stored import Terms, judge_stored, out_of_date
from afteraction.pipelines.pool import Tick
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.verifiers.analysis.diffs import Diff, EpisodeChange, Standings, compare
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.compaction import packed, segment_load
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace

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

    def rebuilding(self) -> Self:
        return replace(self, terms=replace(self.terms, rebuild=True))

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

    def judge(self, items: Sequence[str], store: Store, space: Workspace | None, tick: Tick) -> Receipt:
        unknown = set(items) - store.bundle_digests(items).keys()
        receipt = Receipt(failures=dict.fromkeys(sorted(unknown), "the store has no such episode; check its id"))
        judge_stored(store, items, self._terms, space, receipt, tick, self.threads)
        return receipt

    def abandon(self, item: str, reason: str) -> Receipt:
        return Receipt(failures={item: reason})

    def items_for(self, outcome: Outcome, episodes: Collection[str]) -> list[str]:
        return sorted(episodes)

    def complete(self, change: Change, transaction: Transaction, outcome: Outcome) -> None:
        book = None if self.overlay is None else rulebook(self.overlay)
        if book and self.remembers_rules and book.sha256 != transaction.store.state.remembered_rules:
            with transaction.workspace() as space:
                change.remembered_rules = space.keep_bytes(book.encoded)
                space.publish(evidence=[book.sha256])
            change.evidence.add(book.sha256)

    def results(self, outcome: Outcome) -> Iterator[Verdict | Rejection]:
        """Each new verdict, and then a rejection for each episode that could not be judged."""
        with Store(self.store) as store:
            for episodes in in_pieces(sorted(outcome.judged())):
                yield from map(Verdict.model_validate_json, outcome.stored(store, episodes).values())
        for episode_id, reason in outcome.failures().items():
            yield Rejection(bundle=episode_id, reason=reason)


def summed_up(store: Store, episodes: Sequence[str], outcome: Outcome, others: Standings | None = None) -> Rescoring:
    """What a job changed, against the verdicts just before its commit, or as they stand if it made none.

    `others` are episodes that the job left alone, and that count in the agents' means all the same.
    """
    store.refresh()
    judged = outcome.judged()
    unstored = {judgement.episode_id: judgement.row for judgement in outcome.unstored()}
    changes: list[EpisodeChange] = []
    # The ranking needs every score, but not the verdicts' text, which is nearly all of their size.
    scores_before = {episode_id: {**row, "verdict": ""} for episode_id, row in (others or {}).items()}
    scores_after = dict(scores_before)
    for piece in in_pieces(sorted(episodes)):
        before = standings(store, piece, outcome.run - 1 if outcome.run else None)
        after = before | {episode_id: unstored[episode_id] for episode_id in piece if episode_id in unstored}
        if outcome.run:
            after |= standings(store, judged.intersection(piece), outcome.run)
        changes += compare(before, after).episodes
        scores_before |= {episode_id: {**row, "verdict": ""} for episode_id, row in before.items()}
        scores_after |= {episode_id: {**row, "verdict": ""} for episode_id, row in after.items()}
    diff = compare(scores_before, scores_after).model_copy(update={"episodes": tuple(changes)})
    return Rescoring(diff, len(episodes), len(judged), outcome.run, outcome.failures())


def standings(store: Store, episodes: Collection[str], run: int | None) -> dict[str, Mapping[str, Any]]:
    """Each episode's verdict as it stood after a run, in the columns that a diff needs."""
    return {row["episode_id"]: row for row in store.verdicts(episodes, _COMPARED_COLUMNS, run).to_pylist()}
