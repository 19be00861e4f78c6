"""Takes bundles in and judges them, with a store or without."""

import heapq
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from afteraction.pipelines.intake.admission import Admission, encode_roster
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs import replacements
from afteraction.pipelines.jobs.job import Arrival, Job, Staged, gathered, without
from afteraction.pipelines.jobs.rule_choice import RuleChoice
from afteraction.pipelines.jobs.stored import Terms, judge_stored, publish, worksite
from afteraction.pipelines.pool import Tick, no_tick
from afteraction.pipelines.scorer import Scorer, Sitting, scorer_for
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.roster import Roster
from afteraction.schemas.verdict import Amendment, Rejection, Verdict
from afteraction.verifiers.judging.judge import Request, params_of
from afteraction.verifiers.loading.rulebook import is_named
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.log import ROSTER_OPTION
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace

_BATCH_BUNDLES = 1000
_BATCH_BYTES = 512 << 20
# A task's bundles stay together in pieces of up to this share of a batch, so that batches can still be evened out.
_PIECE_SHARE = 1 / 8


@dataclass(frozen=True, kw_only=True)
class ScoreJob(Job[BundleLocation]):
    admission: Admission = field(default_factory=Admission)

    def batches(self, items: Sequence[BundleLocation]) -> list[list[BundleLocation]]:
        """Batches of about equal bytes, the same number for each worker, each with few tasks."""
        total = sum(item.weight for item in items)
        needed = max(len(items) / _BATCH_BUNDLES, total / _BATCH_BYTES)
        count = min(len(items), math.ceil(needed / self.workers) * self.workers)
        batches: list[list[BundleLocation]] = [[] for _ in range(count)]
        loads = [(0, number) for number in range(count)]
        for piece in sorted(_pieces(items, total / max(count, 1) * _PIECE_SHARE), key=_weight, reverse=True):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + _weight(piece), number))
            batches[number] += piece
        return [sorted(batch, key=lambda item: item.place) for batch in batches if batch]

    def process(self, items: Sequence[BundleLocation], tick: Tick) -> Staged:
        if self.store is None:
            return self._judge_alone(items, tick)
        with worksite(self.store, self.writer) as (store, space):
            scorer = scorer_for(RuleChoice(store, self.overlay, keeps_rules=True).for_new)
            staged = Staged()
            with scorer.sitting(space.folder if space else None) as sitting:
                for item in items:
                    staged.arrivals.append(self._take_in(item, scorer, sitting, staged, store, space))
                    tick(1)
                staged.add(
                    sitting.judge(as_segment=True, threads=self.threads, known=store.measurements), store.state.run
                )
            staged.extend(self._judge_again(store, staged, space))
            return publish(space, staged)

    def _take_in(
        self,
        item: BundleLocation,
        scorer: Scorer,
        sitting: Sitting,
        staged: Staged,
        store: Store,
        space: Workspace | None,
    ) -> Arrival:
        """A bundle whose episode id is taken is only identified."""
        try:
            with sitting.opened(item, self.admission) as bundle:
                episode_id = bundle.manifest.episode_id
                replacement = replacements.amendment_for(store, bundle)
                if episode_id not in sitting and (replacement or not store.has_episode(episode_id)):
                    episode = sitting.normalise(bundle, self.admission.task_of(bundle, scorer.book))
                    if space:
                        extra = (*episode.extracted.values(), scorer.book.encoded)
                        staged.evidence[episode_id] = _keep_files(bundle, space) | set(map(space.keep_bytes, extra))
                    amendments: tuple[Amendment, ...] = ()
                    if replacement:
                        staged.replacements[episode_id] = replacement
                        amendments = (*store.state.amendments[episode_id], replacement)
                    sitting.ask(Request(episode_id, self.admission.strict, amendments), episode)
                return Arrival(item.place, item.where, episode_id, bundle.digest)
        except BundleRejected as error:
            return Arrival(item.place, item.where, rejection=str(error))

    def _judge_again(self, store: Store, staged: Staged, space: Workspace | None) -> Staged:
        """Bundles that are stored already are judged again if the rules or the strictness have changed."""
        known = [arrival for arrival in staged.arrivals if arrival.digest and arrival.episode_id not in staged.read_at]
        digests = store.bundle_digests({arrival.episode_id for arrival in known})
        same = {arrival.episode_id for arrival in known if digests.get(arrival.episode_id) == arrival.digest}
        terms = Terms(self.overlay, keeps_rules=True, strict=self.admission.strict)
        return judge_stored(store, same, terms, space, no_tick, self.threads)

    def _judge_alone(self, items: Sequence[BundleLocation], tick: Tick) -> Staged:
        """With no store, ids need not be unique, so a bundle whose id is taken waits for the next sitting."""
        scorer, staged = scorer_for(self.overlay or ()), Staged()
        while items:
            waiting = []
            with scorer.sitting() as sitting:
                for item in items:
                    if arrival := self._add_alone(item, scorer, sitting):
                        staged.arrivals.append(arrival)
                        tick(1)
                    else:
                        waiting.append(item)
                staged.add(sitting.judge(threads=self.threads), 0)
            items = waiting
        return staged

    def _add_alone(self, item: BundleLocation, scorer: Scorer, sitting: Sitting) -> Arrival | None:
        try:
            with sitting.opened(item, self.admission) as bundle:
                episode_id = bundle.manifest.episode_id
                if sitting.has_begun(episode_id):
                    return None
                episode = sitting.normalise(bundle, self.admission.task_of(bundle, scorer.book))
                sitting.ask(Request(episode_id, self.admission.strict), episode)
                return Arrival(item.place, item.where, episode_id, bundle.digest)
        except BundleRejected as error:
            return Arrival(item.place, item.where, rejection=str(error))

    def abandon(self, item: BundleLocation, reason: str) -> Staged:
        return Staged(arrivals=[Arrival(item.place, item.where, rejection=reason)])

    def items_for(self, staged: Sequence[Staged], episodes: Collection[str]) -> list[BundleLocation]:
        arrivals = _arrivals(staged)
        return [BundleLocation(item.where, item.place) for item in arrivals if item.episode_id in episodes]

    def deduplicated(self, transaction: Transaction, staged: Sequence[Staged]) -> list[Staged]:
        """Of two batches that bring one episode, the one with the earlier bundle keeps it."""
        owners: dict[str, Staged] = {}
        pairs = [(arrival, results) for results in staged for arrival in results.arrivals]
        for arrival, results in sorted(pairs, key=lambda pair: (pair[0].place, pair[0].where)):
            if arrival.episode_id in results.read_at:
                owners.setdefault(arrival.episode_id, results)
        return [without(transaction, s, {id_ for id_ in s.read_at if owners[id_] is not s}) for s in staged]

    def change(self, transaction: Transaction, staged: Sequence[Staged]) -> Change:
        options = {"strict": self.admission.strict, "trust": sorted(self.admission.trusted)}
        change = gathered("score", replace(self, options=options), transaction, staged)
        replacements.note_replaced_files(transaction.store, change)
        if self.admission.roster is not None:
            with transaction.workspace() as space:
                roster = change.options[ROSTER_OPTION] = space.keep_bytes(encode_roster(self.admission.roster))
                if roster not in transaction.store.state.rosters:
                    space.publish(evidence=[roster])
                    change.evidence.add(roster)
        return change

    def results(self, store: Store | None, staged: Sequence[Staged]) -> list[Verdict | Rejection]:
        """A verdict or a rejection for each bundle, in the order given. With a store, call it after the commit."""
        arrivals = _arrivals(staged)
        if store is None:
            fresh = {
                (j.episode_id, j.verdict.bundle_digest): j.verdict for results in staged for j in results.judgements
            }
            return [_result(arrival, fresh.get((arrival.episode_id, arrival.digest))) for arrival in arrivals]
        verdicts = {j.episode_id: j.verdict for results in staged for j in results.judgements}
        known = {arrival.episode_id for arrival in arrivals if arrival.digest} - verdicts.keys()
        for row in store.verdicts(known, ["verdict"]).to_pylist() if known else ():
            verdicts[row["episode_id"]] = Verdict.model_validate_json(row["verdict"])
        if self.admission.roster is not None:
            arrivals = _checked_against(self.admission.roster, arrivals, verdicts, store)
        return [_result(arrival, verdicts.get(arrival.episode_id)) for arrival in arrivals]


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


def _arrivals(staged: Sequence[Staged]) -> list[Arrival]:
    """One for each bundle. Of one that was processed again, the later."""
    latest = {(arrival.place, arrival.where): arrival for results in staged for arrival in results.arrivals}
    return [arrival for _, arrival in sorted(latest.items())]


def _checked_against(
    roster: Roster, arrivals: Sequence[Arrival], verdicts: dict[str, Verdict], store: Store
) -> list[Arrival]:
    """An episode that was stored before it had a roster must not keep an answer key of the uploader's unnoticed."""
    differing = set()
    for episode in store.read("episodes", verdicts.keys(), ["episode_id", "task", "params"]).to_pylist():
        episode_id = episode["episode_id"]
        keys = (params_of(episode, verdicts[episode_id].amendments), params_of(episode, ()))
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
