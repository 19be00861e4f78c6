"""Plans work on a store: which rules apply, which episodes are out of date, and the work for them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from afteraction.pipelines.beam.execution import Execution, Progress, execute, no_progress
from afteraction.pipelines.jobs.stages import Rebuild, Rejudge, Rules, Site, Staged
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.compiling.plans import plan_of
from afteraction.verifiers.judging.judge import Job
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import decode_files, overlay_of, rulebook, with_tasks_of
from afteraction.warehouse.compaction import packed, segment_load
from afteraction.warehouse.store import Change, Store, Transaction

Overlay = tuple[RuleFile, ...]

# Below this, judging takes less time than starting Beam and its workers.
_IN_PROCESS_EPISODES = 1000
_STANDING_COLUMNS = ("task", "strict", "rules", "rules_digest", "inputs_digest")


def remembered_overlay(store: Store) -> Overlay:
    sha256 = store.state.remembered_rules
    return overlay_of(decode_files(store.vault.read(sha256))) if sha256 else ()


@dataclass
class Planner:
    store: Store
    transaction: Transaction
    # The rules that the caller gave, if any.
    overlay: Overlay | None = None
    execution: Execution = field(default_factory=Execution)
    progress: Progress = no_progress
    # Unless rules are given, each episode keeps those that last judged it, even if the store remembers others.
    keeps_rules: bool = False
    _kept: dict[str | None, Rules] = field(default_factory=dict)

    @cached_property
    def site(self) -> Site:
        return Site(self.store.root, self.transaction.staging, self.store.measurements())

    @cached_property
    def rules(self) -> Rules:
        """What new episodes are judged by."""
        return self._staged(remembered_overlay(self.store) if self.overlay is None else self.overlay)

    def _staged(self, overlay: Overlay) -> Rules:
        return Rules(overlay, self.transaction.vault.keep_bytes(rulebook(overlay).encode()))

    def rules_for(self, standing: Mapping[str, Any]) -> Rules:
        """What a stored episode is judged by. Leaving `--rules` out never takes away a rule that it had."""
        is_chosen = self.overlay is not None or (self.store.state.remembered_rules and not self.keeps_rules)
        if is_chosen and standing["task"] in rulebook(self.rules.overlay).tasks:
            return self.rules
        if standing["rules"] not in self._kept:
            own = overlay_of(decode_files(self.store.vault.read(standing["rules"])))
            self._kept[standing["rules"]] = self._staged(with_tasks_of(self.rules.overlay, own) if is_chosen else own)
        return self._kept[standing["rules"]]

    def jobs(
        self,
        episodes: Collection[str],
        *,
        strict: bool = False,
        afresh: bool = False,
        amendments: Sequence[Amendment] = (),
    ) -> list[tuple[Job, Rules]]:
        """A job for each of the episodes whose verdict is out of date; with `afresh`, for all, reusing nothing."""
        if not episodes:
            return []
        pending: dict[str, list[Amendment]] = {}
        for amendment in amendments:
            pending.setdefault(amendment.episode_id, []).append(amendment)
        jobs = []
        columns = _STANDING_COLUMNS if afresh else (*_STANDING_COLUMNS, "outcomes")
        for standing in self.store.verdicts(episodes, columns).to_pylist():
            episode_id, rules = standing["episode_id"], self.rules_for(standing)
            history = (*self.store.state.amendments.get(episode_id, ()), *pending.get(episode_id, ()))
            job = Job(episode_id, strict or standing["strict"], history, standing.get("outcomes"))
            digests = (plan_of(rulebook(rules.overlay), standing["task"]).digest, job.inputs_digest)
            if afresh or digests != (standing["rules_digest"], standing["inputs_digest"]):
                jobs.append((job, rules))
        return jobs

    def run(self, jobs: Sequence[tuple[Job, Rules]], kind: type[Rejudge] = Rejudge) -> list[Staged]:
        if not jobs:
            return []
        by_id = {job.episode_id: (job, rules) for job, rules in jobs}
        is_small = len(jobs) == 1 if kind is Rebuild else len(jobs) <= _IN_PROCESS_EPISODES
        width = 1 if is_small and self.execution.is_local else self.execution.width
        works = []
        # Each unit of work pays for planning every query once, so there are as few as memory and the workers allow.
        for segments in packed(self.store.segments_of(by_id), segment_load):
            ids = [id_ for segment in segments for id_ in segment.episodes if id_ in by_id]
            size = math.ceil(len(ids) / max(1, round(len(ids) * width / len(jobs))))
            for share in (ids[start : start + size] for start in range(0, len(ids), size)):
                needed = [segment for segment in segments if not segment.episodes.keys().isdisjoint(share)]
                works.append(kind(self.site, needed, [by_id[id_] for id_ in share]))
        return execute(works, len(jobs), self.execution, self.progress, in_process=is_small)

    def remember_rules(self, change: Change) -> None:
        """Has the change make the caller's rules the ones that later commands use when they are given none."""
        if self.overlay is not None and self.rules.sha256 != self.store.state.remembered_rules:
            change.remembered_rules = self.rules.sha256
            change.evidence.add(self.rules.sha256)

    def overtaken(self, episodes: Collection[str], run: int) -> list[str]:
        """Those of the episodes that another writer has judged or amended since commit `run`."""
        if len(self.store.state.commits) == run or not episodes:
            return []
        return [row["episode_id"] for row in self.store.verdicts(episodes, []).to_pylist() if row["run"] > run]


def gathered(operation: str, results: Sequence[Staged], options: Mapping[str, Any]) -> Change:
    """All that some work staged, as one change. Of two verdicts on one episode, the later is kept."""
    change = Change(operation, {name: value for name, value in options.items() if value})
    change.judgements = list({j.episode_id: j for staged in results for j in staged.judgements}.values())
    change.segments = [segment for staged in results for segment in staged.segments]
    change.measurements = {question: answer for staged in results for question, answer in staged.measurements.items()}
    change.evidence = {sha256 for staged in results for hashes in staged.evidence.values() for sha256 in hashes}
    change.evidence |= {judgement.row["rules"] for judgement in change.judgements}
    return change
