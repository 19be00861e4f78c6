"""Judges stored episodes again: after a rule changes, after an amendment, or after a parser is mended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from afteraction.pipelines.jobs.planning import Planner, gathered
from afteraction.pipelines.jobs.stages import Rebuild, Staged
from afteraction.schemas import params
from afteraction.schemas.errors import StoreError, UsageError
from afteraction.schemas.validation import suggestion
from afteraction.schemas.verdict import Amendment, Verdict
from afteraction.verifiers.analysis.diffs import Diff, compare
from afteraction.verifiers.judging.judge import files_by_episode, home_region
from afteraction.verifiers.judging.tally import AMENDMENT_RULE
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.compaction import unless_replaced
from afteraction.warehouse.segments import merged
from afteraction.warehouse.store import Change, Store


@dataclass(frozen=True)
class Rescoring:
    """`judged` of the `selected` episodes were out of date. `run` is None if nothing was stored."""

    diff: Diff
    selected: int
    judged: int
    run: int | None
    # Episodes that could not be judged and keep their verdicts, with why.
    failures: Mapping[str, str] = field(default_factory=dict)


def rescore(
    planner: Planner, episodes: Sequence[str], options: Mapping[str, Any], *, dry_run: bool, afresh: bool
) -> Rescoring:
    planned_at = len(planner.store.state.commits)
    results = planner.run(planner.jobs(episodes, afresh=afresh))

    def prepare() -> Change:
        overtaken = planner.overtaken(episodes, planned_at)
        change = gathered("rescore", [*results, *planner.run(planner.jobs(overtaken, afresh=True))], options)
        if episodes:
            planner.remember_rules(change)
        return change

    return _conclude(planner, episodes, results, prepare, dry_run=dry_run)


def rebuild(planner: Planner, episodes: Sequence[str], options: Mapping[str, Any]) -> Rescoring:
    store, planned_at = planner.store, len(planner.store.state.commits)
    results = planner.run(planner.jobs(episodes, afresh=True), Rebuild)
    change = gathered("rebuild", results, options)
    rebuilt = {episode_id for segment in change.segments for episode_id in segment.episodes}
    if rebuilt:
        planner.remember_rules(change)
    for segment in store.segments_of(rebuilt):
        change.retired.append(segment.id)
        if not rebuilt.issuperset(segment.episodes):
            change.segments.append(merged([segment], store.locate, planner.site.staging, without=rebuilt))

    def prepare() -> Change:
        if planner.overtaken(rebuilt, planned_at):
            raise StoreError(f"{store.root} was rescored or amended meanwhile, so nothing was stored; run this again")
        return unless_replaced(store, change)

    return _conclude(planner, episodes, results, prepare, dry_run=False)


def amend(planner: Planner, amendments: Sequence[Amendment]) -> Rescoring:
    """Appends all the amendments or none. Raises UsageError, naming every one that makes no sense."""
    dated = [amendment.model_copy(update={"at": datetime.now(UTC)}) for amendment in amendments]
    episodes = list(dict.fromkeys(amendment.episode_id for amendment in dated))
    if faults := _amendment_faults(planner, dated):
        raise UsageError("\n".join([*faults, "Nothing was amended."]))

    def prepare() -> Change:
        # Judged under the commit lock, so that two amendments of one episode cannot miss each other.
        results = planner.run(planner.jobs(episodes, amendments=dated))
        if failures := {id_: why for staged in results for id_, why in staged.failures.items()}:
            raise StoreError(f"nothing was amended: {min(failures)} cannot be judged: {failures[min(failures)]}")
        change = gathered("amend", results, {})
        change.amendments = dated
        return change

    return _conclude(planner, episodes, [], prepare, dry_run=False)


class _NoOtherFiles(dict[str, str]):
    """A bundle may lack a file that its own answer key names. A maintainer's correction must name one that it has."""

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self:
            raise ValueError(f"the bundle has no file {key!r}; {suggestion(key, self)}")
        return self[key]


def _amendment_faults(planner: Planner, amendments: Sequence[Amendment]) -> list[str]:
    store, faults = planner.store, []
    episodes = {amendment.episode_id for amendment in amendments}
    standings = {row["episode_id"]: row for row in store.verdicts(episodes, ["task", "rules", "verdict"]).to_pylist()}
    devices: dict[str, list[dict[str, Any]]] = {}
    for row in store.read("devices", episodes).to_pylist():
        devices.setdefault(row["episode_id"], []).append(row)
    for amendment in amendments:
        try:
            store.require_episode(amendment.episode_id)
            standing = standings[amendment.episode_id]
            if amendment.action == "params":
                task = rulebook(planner.rules_for(standing).overlay).tasks[standing["task"]].rule
                files = _NoOtherFiles(files_by_episode(store.tables_of([amendment.episode_id]))[amendment.episode_id])
                around = params.Surroundings(home_region(devices[amendment.episode_id]), files)
                params.bind(task.params, amendment.params or {}, around)
            elif amendment.action == "waive":
                _check_waiver(amendment, Verdict.model_validate_json(standing["verdict"]))
        except (StoreError, ValueError) as error:
            faults.append(f"{amendment.episode_id}: {error}")
    return faults


def _check_waiver(amendment: Amendment, verdict: Verdict) -> None:
    fired = [violation.rule for violation in verdict.violations if violation.rule != AMENDMENT_RULE]
    if amendment.rule not in fired:
        remedy = f"it has {', '.join(fired)}" if fired else "use --reinstate to take back an earlier amendment"
        raise ValueError(f"there is no violation of {amendment.rule!r} to waive; {remedy}")


def _conclude(
    planner: Planner,
    episodes: Sequence[str],
    results: Sequence[Staged],
    prepare: Callable[[], Change],
    *,
    dry_run: bool,
) -> Rescoring:
    prepared: list[Change] = []

    def remembering() -> Change:
        prepared.append(prepare())
        return prepared[-1]

    run = None if dry_run else planner.transaction.commit(remembering)
    judgements = (prepared[-1] if prepared else prepare()).judgements
    before = standings(planner.store, episodes, run - 1 if run else None)
    after = before | {judgement.episode_id: judgement.row for judgement in judgements}
    failures = {id_: why for staged in results for id_, why in staged.failures.items()}
    return Rescoring(compare(before, after), len(episodes), len(judgements), run, failures)


def standings(store: Store, episodes: Sequence[str], run: int | None) -> dict[str, Mapping[str, Any]]:
    """Each episode's verdict as it stood after a run, in the columns that a diff needs."""
    columns = ["agent", "status", "score_min", "score_max", "withdrawn", "verdict"]
    return {row["episode_id"]: row for row in store.verdicts(episodes, columns, run).to_pylist()}
