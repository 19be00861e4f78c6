"""Takes bundles into a store and judges them, in one commit."""

import heapq
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from afteraction.pipelines.beam.execution import execute
from afteraction.pipelines.intake import bundles
from afteraction.pipelines.intake.admission import ROSTER_OPTION, Admission, encode_roster
from afteraction.pipelines.jobs.planning import Overlay, Planner, gathered
from afteraction.pipelines.jobs.stages import Arrival, Ingest, Rules, Site, Staged
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.roster import Roster
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.verifiers.judging.judge import params_of
from afteraction.verifiers.loading.rulebook import is_named
from afteraction.warehouse.segments import merged
from afteraction.warehouse.store import Change

_BATCH_BUNDLES = 1000
_BATCH_BYTES = 512 << 20


def score_alone(path: Path, overlay: Overlay, *, strict: bool) -> Verdict:
    """Judges one bundle in this process, and keeps nothing. Raises BundleRejected."""
    found = bundles.find_bundles([path])
    if len(found) > 1:
        raise BundleRejected(f"{path} holds {len(found)} bundles; give one")
    with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
        site = Site(Path(scratch), Path(scratch))
        staged = Ingest(site, [(0, found[0])], Rules(overlay, ""), Admission(strict), frozenset()).run()
    if not staged.judgements:
        raise BundleRejected(f"{path}: {staged.arrivals[0].rejection}")
    return staged.judgements[0].verdict


def score(planner: Planner, paths: Sequence[Path], admission: Admission) -> list[Verdict | Rejection]:
    """A result for each bundle, in the order given."""
    store, found = planner.store, bundles.find_bundles(paths)
    stored = frozenset(store.state.bundle_digests)
    works = [Ingest(planner.site, batch, planner.rules, admission, stored) for batch in _batches(found, planner)]
    results = execute(works, len(found), planner.execution, planner.progress, in_process=len(found) == 1)
    arrivals = sorted((arrival for staged in results for arrival in staged.arrivals), key=lambda item: item.place)
    accepted = [arrival for arrival in arrivals if not arrival.rejection]

    def again(among: Sequence[str]) -> list[Staged]:
        """Bundles that are stored already are judged again if the rules or the strictness have changed."""
        digests = store.state.bundle_digests
        same = {a.episode_id for a in accepted if digests.get(a.episode_id) == a.digest}
        return planner.run(planner.jobs(same.intersection(among), strict=admission.strict))

    planned_at = len(store.state.commits)
    rejudged = again(list(stored))

    def prepare() -> Change:
        overtaken = planner.overtaken([arrival.episode_id for arrival in accepted], planned_at)
        current = [_without(staged, set(overtaken), planner) for staged in rejudged]
        fresh = _first_of_each(results, planner)
        options = {"strict": admission.strict, "trust": sorted(admission.trusted)}
        change = gathered("score", [*fresh, *current, *again(overtaken)], options)
        if admission.roster is not None:
            change.options[ROSTER_OPTION] = planner.transaction.vault.keep_bytes(encode_roster(admission.roster))
            change.evidence |= {change.options[ROSTER_OPTION]} - store.state.evidence
        return change

    planner.transaction.commit(prepare)
    rows = store.verdicts({arrival.episode_id for arrival in accepted}, ["verdict"]).to_pylist()
    verdicts = {row["episode_id"]: Verdict.model_validate_json(row["verdict"]) for row in rows}
    if admission.roster is not None:
        arrivals = _checked_against(admission.roster, arrivals, verdicts, planner)
    return [_result(arrival, found[arrival.place], verdicts) for arrival in arrivals]


def _checked_against(
    roster: Roster, arrivals: Sequence[Arrival], verdicts: dict[str, Verdict], planner: Planner
) -> list[Arrival]:
    """An episode that was stored before it had a roster must not keep an answer key of the uploader's unnoticed."""
    differing = set()
    for episode in planner.store.read("episodes", verdicts.keys(), ["episode_id", "task", "params"]).to_pylist():
        episode_id = episode["episode_id"]
        keys = (params_of(episode, verdicts[episode_id].amendments), params_of(episode, ()))
        if not (is_named(episode["task"], roster[episode_id].task) and roster[episode_id].params in keys):
            differing.add(episode_id)
    reason = "it is already stored with another task or answer key than the roster's; use `afteraction amend`"
    return [replace(item, rejection=reason) if item.episode_id in differing else item for item in arrivals]


def _batches(paths: Sequence[Path], planner: Planner) -> list[list[tuple[int, Path]]]:
    """Batches of about equal bytes, the same number for each worker, since runners deal them out in turn."""
    weights = [bundles.weight(path) + (100 << 10) for path in paths]
    width = planner.execution.width
    needed = max(len(paths) / _BATCH_BUNDLES, sum(weights) / _BATCH_BYTES)
    batches: list[list[tuple[int, Path]]] = [[] for _ in range(min(len(paths), math.ceil(needed / width) * width))]
    loads = [(0, index) for index in range(len(batches))]
    for place in sorted(range(len(paths)), key=lambda place: -weights[place]):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + weights[place], index))
        batches[index].append((place, paths[place].absolute()))
    return [sorted(batch) for batch in batches]


def _first_of_each(results: Sequence[Staged], planner: Planner) -> list[Staged]:
    """What was staged, less any episode that an earlier bundle, or another writer, has brought as well."""
    owners: dict[str, Staged] = {}
    places = [(arrival, staged) for staged in results for arrival in staged.arrivals]
    for arrival, staged in sorted(places, key=lambda pair: pair[0].place):
        if arrival.episode_id in staged.evidence and arrival.episode_id not in planner.store.state.bundle_digests:
            owners.setdefault(arrival.episode_id, staged)
    return [_without(s, {id_ for id_ in s.evidence if owners.get(id_) is not s}, planner) for s in results]


def _without(staged: Staged, episodes: set[str], planner: Planner) -> Staged:
    if not episodes:
        return staged
    site, kept = planner.site, {id_: hashes for id_, hashes in staged.evidence.items() if id_ not in episodes}
    return replace(
        staged,
        segments=[merged(staged.segments, site.locate, site.staging, without=episodes)] if kept else [],
        evidence=kept,
        judgements=[judgement for judgement in staged.judgements if judgement.episode_id not in episodes],
    )


def _result(arrival: Arrival, path: Path, verdicts: dict[str, Verdict]) -> Verdict | Rejection:
    verdict = None if arrival.rejection else verdicts[arrival.episode_id]
    if verdict and verdict.bundle_digest == arrival.digest:
        return verdict
    taken = f"episode {arrival.episode_id!r} is already stored with other content; give this one an id of its own"
    return Rejection(bundle=str(path).encode(errors="replace").decode(), reason=arrival.rejection or taken)
