"""Judges episodes: the one entry point through which Arrow tables and rules become verdicts. It knows no store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson
from pydantic import TypeAdapter

from afteraction.schemas import params
from afteraction.schemas.verdict import Amendment, Evidence, Strictness, Verdict
from afteraction.verifiers.compiling.plans import Plan, declarations_digest, plan_of
from afteraction.verifiers.compiling.units import Unit, digest_of
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging import coverage, engine
from afteraction.verifiers.judging.batch import Settings, Tables
from afteraction.verifiers.judging.citations import MOST_EVIDENCE
from afteraction.verifiers.judging.engine import Assignment, Outcome
from afteraction.verifiers.judging.tally import verdict_of
from afteraction.verifiers.loading.rulebook import Rulebook
from afteraction.warehouse.results import MILESTONES, Judgement

Columns = Mapping[str, Any]

_OUTCOMES = TypeAdapter(dict[str, Outcome])
_COPIED_TO_ROW = ("episode_id", "task", "agent", "status", "passed", "score", "score_min", "score_max", "earned")


@dataclass(frozen=True)
class Request:
    """One episode to judge, with what its verdict depends on besides evidence and rules."""

    episode_id: str
    strict: Strictness = False
    amendments: tuple[Amendment, ...] = ()
    # The `outcomes` of its last verdict. Those of checks that have not changed are used again.
    earlier_outcomes: str | None = None

    @property
    def inputs_digest(self) -> str:
        return digest_of([self.strict, [amendment.model_dump(mode="json") for amendment in self.amendments]])


def amended_key(amendments: Sequence[Amendment]) -> dict[str, Any] | None:
    """Gives the last answer key that a maintainer set for today's bundle. One set for a replaced bundle has lapsed."""
    for amendment in reversed(amendments):
        if amendment.action in ("params", "replaced"):
            return amendment.params
    return None


def params_of(episode: Columns, amendments: Sequence[Amendment]) -> Any:
    """Gives an episode's answer key, as last amended."""
    amended = amended_key(amendments)
    return orjson.loads(episode["params"]) if amended is None else amended


@dataclass
class _PendingVerdict:
    request: Request
    episode: Columns
    plan: Plan
    assignment: Assignment
    # The key under which each outcome is kept: it covers the check and the answer key.
    keys: dict[Unit, str]

    def verdict(self, notices: Sequence[Evidence] = ()) -> Verdict:
        """Adds up the outcomes that it has so far."""
        return verdict_of(
            self.episode,
            self.plan,
            self.assignment.outcomes,
            strict=self.request.strict,
            amendments=self.request.amendments,
            notices=notices,
        )


def judge(
    requests: Sequence[Request], tables: Tables, book: Rulebook, pictures: Pictures, settings: Settings
) -> list[Judgement]:
    """Gives each request's verdict, as its row of `verdict_history`."""
    episodes = {row["episode_id"]: row for row in tables("episodes").to_pylist()}
    covered = coverage.by_episode(tables("devices"), tables("coverage"), tables("gaps"))
    files = files_by_episode(tables)
    pending = []
    for request in requests:
        episode_id = request.episode_id
        pending.append(_prepare(request, episodes[episode_id], book, covered[episode_id], files.get(episode_id, {})))
    engine.evaluate([item.assignment for item in pending], tables, pictures, settings)
    _judge_by_milestones(pending, tables, pictures, settings)
    notices = _notices_by_episode(tables)
    return [_judgement(item, book, notices.get(item.request.episode_id, ())) for item in pending]


def _notices_by_episode(tables: Tables) -> dict[str, list[Evidence]]:
    notices: dict[str, list[Evidence]] = {}
    for row in tables("notices").to_pylist():
        notice = Evidence(ref=row["ref"], ts=row["ts"], summary=row["summary"], bearing="context")
        notices.setdefault(row["episode_id"], []).append(notice)
    return notices


def _judge_by_milestones(
    pending: Sequence[_PendingVerdict], tables: Tables, pictures: Pictures, settings: Settings
) -> None:
    """Runs the policies that read the table `milestones`, now that it can be filled."""
    assignments = []
    rows = []
    for item in pending:
        first_pass = item.assignment
        units = [unit for unit in item.plan.units if unit.reads_milestones and unit not in first_pass.outcomes]
        assignments.append(replace(first_pass, units=units))
        if any(unit.applies_with(first_pass.coverage.sources) for unit in units):
            rows += _milestone_rows(item.verdict())
    milestones = MILESTONES.from_rows(rows) if rows else MILESTONES.empty

    def with_milestones(name: str) -> Any:
        return milestones if name == MILESTONES.name else tables(name)

    engine.evaluate(assignments, with_milestones, pictures, settings)


def _milestone_rows(verdict: Verdict) -> list[dict[str, Any]]:
    of_episode = verdict.model_dump(include={"episode_id", "task", "agent", "score_min", "score_max"})
    return [of_episode | dict(milestone) | {"milestone": milestone.id} for milestone in verdict.milestones]


def files_by_episode(tables: Tables) -> dict[str, dict[str, str]]:
    """Gives the hash of each file of evidence, by episode and path."""
    files: dict[str, dict[str, str]] = {}
    columns = tables("evidence").select(["episode_id", "path", "sha256"]).to_pydict()
    for episode_id, path, sha256 in zip(*columns.values(), strict=True):
        files.setdefault(episode_id, {})[path] = sha256
    return files


def _prepare(
    request: Request, episode: Columns, book: Rulebook, covered: coverage.EpisodeCoverage, files: Mapping[str, str]
) -> _PendingVerdict:
    """Binds an episode's answer key, and works out which of its checks have yet to run."""
    plan = plan_of(book, episode["task"])
    given = params_of(episode, request.amendments)
    keys = _outcome_keys(plan, given)
    outcomes = _reusable_outcomes(request, keys)
    bound: Mapping[str, Any] = dict.fromkeys(plan.task.params)
    obstacle = None
    try:
        bound = params.bind(plan.task.params, given, params.Surroundings(covered.home_region, files))
    except ValueError as error:
        obstacle = f"the answer key no longer fits the task: {error}. Replace it with `afteraction amend`"
    if episode["declarations_digest"] != declarations_digest(plan.task):
        obstacle = "the task declares other sources than the tables were made for. Run `afteraction rebuild`"
    if obstacle:
        for unit in (*plan.preconditions, *plan.milestones):
            outcomes[unit] = Outcome(low=0, high=1, reason=f"cannot tell: {obstacle}", lasting=False)
    to_run = [unit for unit in plan.units if unit not in outcomes and not unit.reads_milestones]
    assignment = Assignment(request.episode_id, bound, covered, to_run, outcomes)
    return _PendingVerdict(request, episode, plan, assignment, keys)


def _outcome_keys(plan: Plan, answer_key: Any) -> dict[Unit, str]:
    param_types = {name: param.type for name, param in plan.task.params.items()}
    of_params = digest_of([answer_key, param_types])[-12:]
    return {unit: f"{unit.digest[-24:]}{of_params}" for unit in plan.units}


def _reusable_outcomes(request: Request, keys: Mapping[Unit, str]) -> dict[Unit, Outcome]:
    if not request.earlier_outcomes:
        return {}
    earlier = _OUTCOMES.validate_json(request.earlier_outcomes)
    return {unit: earlier[key] for unit, key in keys.items() if key in earlier}


def _judgement(item: _PendingVerdict, book: Rulebook, notices: Iterable[Evidence]) -> Judgement:
    """Gives an episode's verdict with its row of `verdict_history`."""
    outcomes = item.assignment.outcomes
    verdict = item.verdict(sorted(notices, key=lambda notice: notice.ref)[:MOST_EVIDENCE])
    lasting = {}
    for unit in item.plan.units:
        if outcomes[unit].lasting and not unit.reads_milestones:
            lasting[item.keys[unit]] = outcomes[unit]
    is_settled = all(outcome.lasting for outcome in outcomes.values()) and not item.episode["is_provisional"]
    row = {name: getattr(verdict, name) for name in _COPIED_TO_ROW}
    row |= {
        "unaudited_rules": _unaudited(verdict),
        "strict": verdict.strict,
        "strict_captured": verdict.strict_captured,
        "rules": book.sha256,
        "withdrawn": verdict.withdrawn,
        "rules_digest": verdict.rules_digest,
        # Without it the next rescoring takes the episode up again, which a raised limit may then decide.
        "inputs_digest": item.request.inputs_digest if is_settled else None,
        "verdict": verdict.model_dump_json(),
        "outcomes": _OUTCOMES.dump_json(lasting, exclude_defaults=True).decode(),
    }
    return Judgement(row, verdict)


def _unaudited(verdict: Verdict) -> int:
    return sum(item.action == "disqualify" for item in verdict.unaudited)
