"""Turns a job's receipts into one log entry. It judges nothing, and is safe to run twice, or twice at once."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from afteraction.pipelines.jobs.job import Job, Outcome, Receipt
from afteraction.warehouse.commits import Change, Overtaken, Transaction
from afteraction.warehouse.compaction import maintain
from afteraction.warehouse.log import Segment
from afteraction.warehouse.segments import merged


def commit(
    job: Job[Any], transaction: Transaction, receipts: list[Receipt], do_again: Callable[[list[Any]], list[Receipt]]
) -> Outcome:
    """No lock is held. Where another writer got in first, `do_again` has workers process those items again."""
    key = _key_of(receipts)
    # An earlier try can only have landed after the batches had read the store.
    since = min((min(receipt.read_at.values()) for receipt in receipts if receipt.read_at), default=0)
    while True:
        transaction.batch_writers |= {receipt.writer for receipt in receipts if receipt.writer}
        if run := transaction.find_commit(key, after=since):
            return Outcome(receipts, run)
        receipts = _deduplicated(transaction, receipts)
        change = _as_change(job, transaction, receipts, key)
        try:
            run = transaction.commit(change)
        except Overtaken as conflict:
            # If it was another try of this very commit that got in first, there is nothing to do again.
            if not transaction.find_commit(key, after=since):
                lost = job.items_for(Outcome(receipts), conflict.episodes)
                receipts = [_without(transaction, receipt, conflict.episodes) for receipt in receipts] + do_again(lost)
        else:
            maintain(transaction)
            return Outcome(receipts, run)


def _key_of(receipts: Sequence[Receipt]) -> str | None:
    """No two batches write the same file, so the files' hashes tell these receipts from any others."""
    hashes: set[str] = set()
    for receipt in receipts:
        hashes.update(part.sha256 for part in receipt.results)
    return hashlib.sha256("".join(sorted(hashes)).encode()).hexdigest() if hashes else None


def _deduplicated(transaction: Transaction, receipts: Sequence[Receipt]) -> list[Receipt]:
    """Of two batches that bring one episode, the one with the earlier bundle keeps it."""
    claims = []
    for number, receipt in enumerate(receipts):
        places = {arrival.episode_id: (arrival.place, arrival.where) for arrival in reversed(receipt.arrivals)}
        claims += [(places.get(episode_id, (0, "")), number, episode_id) for episode_id in receipt.read_at]
    owners = {episode_id: number for _, number, episode_id in sorted(claims, reverse=True)}
    kept = []
    for number, receipt in enumerate(receipts):
        taken = {episode_id for episode_id in receipt.read_at if owners[episode_id] != number}
        kept.append(_without(transaction, receipt, taken))
    return kept


def _as_change(job: Job[Any], transaction: Transaction, receipts: list[Receipt], key: str | None) -> Change:
    """It retires the older tables of episodes that have been derived again."""
    change = Change(job.operation, {name: value for name, value in job.options.items() if value}, key=key)
    derived: set[str] = set()
    for receipt in receipts:
        change.evidence.update(*receipt.evidence.values())
        change.segments += receipt.segments
        change.results += receipt.results
        change.read_at |= receipt.read_at
        change.amendments += [item for item in receipt.replacements.values() if item.episode_id in receipt.read_at]
        derived.update(*(segment.episodes for segment in receipt.segments))
    for older in transaction.store.segments_of(derived):
        change.retired.append(older.id)
        change.segments += _rewritten(transaction, [older], derived)
    job.complete(change, transaction, Outcome(receipts))
    return change


def _without(transaction: Transaction, receipt: Receipt, episodes: Collection[str]) -> Receipt:
    """The receipt less some episodes. What became of each bundle stays, and so do the files that it named."""
    if receipt.read_at.keys().isdisjoint(episodes):
        return receipt
    read_at = {episode_id: run for episode_id, run in receipt.read_at.items() if episode_id not in episodes}
    with transaction.workspace() as space:
        results = space.copy_results(receipt.results, transaction.store.locate, read_at) if read_at else []
        space.publish(results)
    return replace(
        receipt,
        segments=_rewritten(transaction, receipt.segments, episodes),
        results=results,
        evidence={episode_id: hashes for episode_id, hashes in receipt.evidence.items() if episode_id in read_at},
        read_at=read_at,
    )


def _rewritten(transaction: Transaction, segments: Sequence[Segment], leaving_out: Collection[str]) -> list[Segment]:
    with transaction.workspace() as space:
        segment = merged(segments, transaction.store.locate, space.folder, without=leaving_out)
        if segment is None:
            return []
        space.publish(segment.parts)
        return [segment]
