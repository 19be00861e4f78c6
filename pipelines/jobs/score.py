"""Takes bundles in and judges them, with a store or without."""

import heapq
import logging
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.intake.locations import BundleLocation, surveyed
from afteraction.pipelines.intake.rosters import encode_roster, stored_roster
from afteraction.pipelines.jobs import replacements
from afteraction.pipelines.jobs.job import Arrival, Job, Outcome, Receipt, in_pieces
from afteraction.pipelines.jobs.rule_choice import RuleChoice
from afteraction.pipelines.jobs.stored import Terms, judge_stored
from afteraction.pipelines.pool import Tick, no_tick
from afteraction.pipelines.scorer import EpisodeBatch, Scorer, scorer_for
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.roster import Roster
from afteraction.schemas.sources import has_installed_readers
from afteraction.schemas.verdict import Amendment, Rejection, Verdict
from afteraction.verifiers.judging.judge import Request, params_of
from afteraction.verifiers.loading.rulebook import is_named
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.log import ROSTER_OPTION
from afteraction.warehouse.redaction import redacted_roster
from afteraction.warehouse.storage import s3_url
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace

# Up to these, scoring takes less time than starting a child process.
_FEW_BUNDLES = 16
_FEW_BYTES = 8 << 20
_BATCH_BUNDLES = 1000
_BATCH_BYTES = 512 << 20
# A task's bundles stay together in pieces of up to this share of a batch, so that batches can still be evened out.
_PIECE_SHARE = 1 / 8


@dataclass(frozen=True, kw_only=True)
class ScoreJob(Job[BundleLocation]):
    admission: Admission = field(default_factory=Admission)

    @property
    def operation(self) -> str:
        return "score"

    def batches(self, items: Sequence[BundleLocation]) -> list[list[BundleLocation]]:
        """Batches of about equal bytes, the same number for each worker, each with few tasks."""
        if len(items) == 1:
            return [list(items)]
        items = [surveyed(item) for item in items]
        total = _weight(items)
        needed = max(len(items) / _BATCH_BUNDLES, total / _BATCH_BYTES)
        count = min(len(items), math.ceil(needed / self.workers) * self.workers)
        batches: list[list[BundleLocation]] = [[] for _ in range(count)]
        loads = [(0, number) for number in range(count)]
        for piece in sorted(_pieces(items, total / max(count, 1) * _PIECE_SHARE), key=_weight, reverse=True):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + _weight(piece), number))
            batches[number] += piece
        return [sorted(batch, key=lambda item: item.place) for batch in batches if batch]

    def judge(self, items: Sequence[BundleLocation], store: Store, space: Workspace | None, tick: Tick) -> Receipt:
        scorer = scorer_for(RuleChoice(store, self.overlay, keeps_rules=True).for_new)
        receipt = Receipt()
        job = replace(self, admission=replace(self.admission, replaceable=replacements.open_places(store)))
        with scorer.batch(space.folder if space else None) as batch:
            for item in items:
                receipt.arrivals.append(job._take_in(item, scorer, batch, receipt, store, space))
                tick(1)
            receipt.add(batch.judge(as_segment=True, threads=self.threads, known=store.measurements), store.state.run)
        self._judge_again(store, receipt, space)
        return receipt

    def _take_in(
        self,
        item: BundleLocation,
        scorer: Scorer,
        batch: EpisodeBatch,
        receipt: Receipt,
        store: Store,
        space: Workspace | None,
    ) -> Arrival:
        """A bundle whose episode id is taken is only identified."""
        try:
            with batch.opened(item, self.admission) as bundle:
                episode_id = bundle.manifest.episode_id
                replacement = replacements.replacement_by(bundle, store, self.admission)
                if episode_id not in batch and (replacement or not store.has_episode(episode_id)):
                    task = self.admission.task_of(bundle, scorer.book)
                    episode = batch.normalise(replacement.bundle if replacement else bundle, task)
                    if space:
                        extra = (*episode.extracted.values(), scorer.book.encoded)
                        receipt.evidence[episode_id] = _keep_files(bundle, space) | set(map(space.keep_bytes, extra))
                    amendments: tuple[Amendment, ...] = ()
                    if replacement:
                        receipt.replacements[episode_id] = replacement.record
                        amendments = (*store.state.amendments[episode_id], replacement.record)
                    batch.ask(Request(episode_id, self.admission.strict, amendments), episode)
                elif episode_id not in batch:
                    stored = store.bundle_digests([episode_id])[episode_id]
                    if stored != bundle.digest and stored in bundle.earlier_digests():
                        return Arrival(item.place, item.where, episode_id, stored)
                return Arrival(item.place, item.where, episode_id, bundle.digest)
        except BundleRejected as error:
            return Arrival(item.place, item.where, rejection=str(error))

    def _judge_again(self, store: Store, receipt: Receipt, space: Workspace | None) -> None:
        """Bundles that are stored already are judged again if the rules or the strictness have changed."""
        known = [
            arrival for arrival in receipt.arrivals if arrival.digest and arrival.episode_id not in receipt.read_at
        ]
        digests = store.bundle_digests({arrival.episode_id for arrival in known})
        same = {arrival.episode_id for arrival in known if digests.get(arrival.episode_id) == arrival.digest}
        terms = Terms(self.overlay, keeps_rules=True, strict=self.admission.strict)
        judge_stored(store, same, terms, space, receipt, no_tick, self.threads)

    def judge_without_store(self, items: Sequence[BundleLocation], tick: Tick) -> Receipt:
        """With no store, ids need not be unique, so a bundle whose id is taken waits for the next batch."""
        scorer, receipt = scorer_for(self.overlay or ()), Receipt()
        while items:
            waiting = []
            with scorer.batch() as batch:
                for item in items:
                    if arrival := self._add_alone(item, scorer, batch):
                        receipt.arrivals.append(arrival)
                        tick(1)
                    else:
                        waiting.append(item)
                receipt.add(batch.judge(threads=self.threads), 0)
            items = waiting
        return receipt

    def _add_alone(self, item: BundleLocation, scorer: Scorer, batch: EpisodeBatch) -> Arrival | None:
        try:
            with batch.opened(item, self.admission) as bundle:
                episode_id = bundle.manifest.episode_id
                if batch.has_begun(episode_id):
                    return None
                episode = batch.normalise(bundle, self.admission.task_of(bundle, scorer.book))
                batch.ask(Request(episode_id, self.admission.strict), episode)
                return Arrival(item.place, item.where, episode_id, bundle.digest)
        except BundleRejected as error:
            return Arrival(item.place, item.where, rejection=str(error))

    def abandon(self, item: BundleLocation, reason: str) -> Receipt:
        return Receipt(arrivals=[Arrival(item.place, item.where, rejection=reason)])

    def items_for(self, outcome: Outcome, episodes: Collection[str]) -> list[BundleLocation]:
        return [BundleLocation(item.where, item.place) for item in _arrivals(outcome) if item.episode_id in episodes]

    def complete(self, change: Change, transaction: Transaction, outcome: Outcome) -> None:
        options = {"strict": self.admission.strict, "trust": sorted(self.admission.trusted)}
        change.options |= {name: value for name, value in options.items() if value}
        replacements.note_replaced_files(transaction.store, change)
        if self.admission.roster is not None:
            _keep_roster(self.admission.roster, self.admission.roster_path, change, transaction)

    def results(self, outcome: Outcome) -> Iterator[Verdict | Rejection]:
        """A verdict or a rejection for each bundle, in the order given."""
        if self.store is None:
            fresh = {(item.episode_id, item.verdict.bundle_digest): item.verdict for item in outcome.unstored()}
            for arrival in _arrivals(outcome):
                yield _result(arrival, fresh.get((arrival.episode_id, arrival.digest)))
            return
        with Store(self.store) as store:
            for arrivals in in_pieces(_arrivals(outcome)):
                verdicts = outcome.stored(store, {arrival.episode_id for arrival in arrivals if arrival.digest})
                if self.admission.roster is not None:
                    arrivals = _checked_against(self.admission.roster, arrivals, verdicts, store)
                for arrival in arrivals:
                    text = verdicts.get(arrival.episode_id)
                    yield _result(arrival, Verdict.model_validate_json(text) if text else None)


def is_small(items: Sequence[BundleLocation]) -> bool:
    """Whether to score these in the caller's own process, where a reader that crashes would cost them all."""
    if len(items) == 1:
        return True
    if len(items) > _FEW_BUNDLES or has_installed_readers():
        return False
    # An archive that is named by its URL has not been weighed, and may be of any size.
    if any(s3_url(item.where) and not item.weight for item in items):
        return False
    return _weight([surveyed(item) for item in items]) <= _FEW_BYTES


def _weight(items: Sequence[BundleLocation]) -> int:
    return sum(item.weight for item in items)


def _pieces(items: Sequence[BundleLocation], most_weight: float) -> list[list[BundleLocation]]:
    pieces: list[list[BundleLocation]] = []
    weight = 0
    for item in sorted(items, key=lambda item: (item.task, item.place)):
        if not pieces or pieces[-1][0].task != item.task or weight + item.weight > most_weight:
            pieces.append([])
            weight = 0
        pieces[-1].append(item)
        weight += item.weight
    return pieces


def _keep_files(bundle: Bundle, space: Workspace) -> set[str]:
    """Copies the raw files after they were parsed, so that one that changed meanwhile is noticed."""
    for name, file in bundle.files.items():
        was_kept = space.holds(file.sha256)
        space.keep_file(file.path, file.sha256)
        if not file.is_unchanged():
            if not was_kept:
                space.forget(file.sha256)
            raise BundleRejected(f"{name} changed while it was being read; score it once it is complete")
    return {file.sha256 for file in bundle.files.values()}


def _keep_roster(roster: Roster, path: str | None, change: Change, transaction: Transaction) -> None:
    """A roster is worth a commit of its own if it is new to the store, or changes what the store expects."""
    store = transaction.store
    encoded = redacted_roster(encode_roster(roster, path), store.erased(roster.keys()))
    with transaction.workspace() as space:
        sha256 = change.options[ROSTER_OPTION] = space.keep_bytes(encoded)
        if store.state.rosters[-1:] == [sha256]:
            return
        before, after = stored_roster(store), stored_roster(store, [encoded])
        if sha256 not in store.state.rosters or before != after:
            space.publish(evidence=[sha256])
            change.evidence.add(sha256)
    dropped = before.keys() - after.keys()
    if excused := dropped - store.bundle_digests(dropped).keys():
        message = "this roster corrects an earlier one; episodes that no longer count as missing: %d, such as %r"
        logging.getLogger("afteraction").warning(message, len(excused), min(excused))


def _arrivals(outcome: Outcome) -> list[Arrival]:
    """One for each bundle. Of one that was processed again, the later."""
    latest: dict[tuple[int, str], Arrival] = {}
    for receipt in outcome.receipts:
        latest |= {(arrival.place, arrival.where): arrival for arrival in receipt.arrivals}
    return [arrival for _, arrival in sorted(latest.items())]


def _checked_against(
    roster: Roster, arrivals: Sequence[Arrival], verdicts: dict[str, str], store: Store
) -> list[Arrival]:
    """An episode that was stored before it had a roster must not keep an answer key of the uploader's unnoticed."""
    differing = set()
    with_keys = verdicts.keys() - store.erased(verdicts.keys())
    for episode in store.read("episodes", with_keys, ["episode_id", "task", "params"]).to_pylist():
        episode_id = episode["episode_id"]
        amendments = Verdict.model_validate_json(verdicts[episode_id]).amendments
        keys = (params_of(episode, amendments), params_of(episode, ()))
        if not (is_named(episode["task"], roster[episode_id].task) and roster[episode_id].params in keys):
            differing.add(episode_id)
    reason = "it is already stored with another task or answer key than the roster's; use `afteraction amend`"
    return [replace(item, rejection=reason) if item.episode_id in differing else item for item in arrivals]


def _result(arrival: Arrival, verdict: Verdict | None) -> Verdict | Rejection:
    if verdict and not arrival.rejection and verdict.bundle_digest == arrival.digest:
        return verdict
    remedy = "give this one an id of its own, or ask a maintainer for `amend --replace`"
    taken = f"episode {arrival.episode_id!r} is already stored with other content; {remedy}"
    return Rejection(bundle=arrival.where.encode(errors="replace").decode(), reason=arrival.rejection or taken)
