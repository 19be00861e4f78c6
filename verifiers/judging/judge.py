"""Judges episodes: the one entry point through which Arrow tables and rules become verdicts. It knows no store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson
from pydantic import TypeAdapter

from afteraction.schemas import params
from afteraction.schemas.verdict import Amendment, Evidence, Strictness, Verdict
from afteraction.verifiers.compiling.plans import Plan, Unit, declarations_digest, digest_of, plan_of
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging import coverage, engine
from afteraction.verifiers.judging.batch import Settings, Tables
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


def params_of(episode: Columns, amendments: Sequence[Amendment]) -> Any:
    amended = [amendment.params for amendment in amendments if amendment.action == "params"]
    return amended[-1] if amended else orjson.loads(episode["params"])


@dataclass
class _Case:
    request: Request
    episode: Columns
    plan: Plan
    assignment: Assignment
    # The key under which each outcome is kept: it covers the check and the answer key.
    keys: dict[Unit, str]


def judge(
    requests: Sequence[Request], tables: Tables, book: Rulebook, pictures: Pictures, settings: Settings
) -> list[Judgement]:
    """Gives each request's verdict, as its row of `verdict_history`."""
    episodes = {row["episode_id"]: row for row in tables("episodes").to_pylist()}
    covered = coverage.by_episode(tables("devices"), tables("coverage"), tables("gaps"))
    files = files_by_episode(tables)
    cases = [
        _case(
            request, episodes[request.episode_id], book, covered[request.episode_id], files.get(request.episode_id, {})
        )
        for request in requests
    ]
    engine.evaluate([case.assignment for case in cases], tables, pictures, settings)
    _judge_by_milestones(cases, tables, pictures, settings)
    notices: dict[str, list[Evidence]] = {}
    for row in tables("notices").to_pylist():
        notice = Evidence(ref=row["ref"], ts=row["ts"], summary=row["summary"], bearing="context")
        notices.setdefault(row["episode_id"], []).append(notice)
    return [_judgement(case, book, notices.get(case.request.episode_id, ())) for case in cases]


def _judge_by_milestones(cases: Sequence[_Case], tables: Tables, pictures: Pictures, settings: Settings) -> None:
    """Runs the policies that read the table `milestones`, now that it can be filled."""
    assignments, rows = [], []
    for case in cases:
        first = case.assignment
        units = [unit for unit in case.plan.units if unit.reads_milestones and unit not in first.outcomes]
        assignments.append(replace(first, units=units))
        if any(not unit.only_with or unit.only_with & first.coverage.sources for unit in units):
            request = case.request
            verdict = verdict_of(
                case.episode, case.plan, first.outcomes, strict=request.strict, amendments=request.amendments
            )
            whole = verdict.model_dump(include={"episode_id", "task", "agent", "score_min", "score_max"})
            rows += [whole | dict(milestone) | {"milestone": milestone.id} for milestone in verdict.milestones]
    milestones = MILESTONES.from_rows(rows) if rows else MILESTONES.empty
    engine.evaluate(
        assignments, lambda name: milestones if name == MILESTONES.name else tables(name), pictures, settings
    )


def files_by_episode(tables: Tables) -> dict[str, dict[str, str]]:
    files: dict[str, dict[str, str]] = {}
    columns = (tables("evidence")[name].to_pylist() for name in ("episode_id", "path", "sha256"))
    for episode_id, path, sha256 in zip(*columns, strict=True):
        files.setdefault(episode_id, {})[path] = sha256
    return files


def _case(
    request: Request, episode: Columns, book: Rulebook, seen: coverage.EpisodeCoverage, files: Mapping[str, str]
) -> _Case:
    plan = plan_of(book, episode["task"])
    given = params_of(episode, request.amendments)
    of_params = digest_of([given, {name: param.type for name, param in plan.task.params.items()}])[-12:]
    keys = {unit: f"{unit.digest[-24:]}{of_params}" for unit in plan.units}
    earlier = _OUTCOMES.validate_json(request.earlier_outcomes) if request.earlier_outcomes else {}
    outcomes = {unit: earlier[key] for unit, key in keys.items() if key in earlier}
    bound: Mapping[str, Any] = dict.fromkeys(plan.task.params)
    try:
        bound = params.bind(plan.task.params, given, params.Surroundings(seen.home_region, files))
        obstacle = None
    except ValueError as error:
        obstacle = f"the answer key no longer fits the task: {error}. Replace it with `afteraction amend`"
    if episode["declarations_digest"] != declarations_digest(plan.task):
        obstacle = "the task declares other sources than the tables were made for. Run `afteraction rebuild`"
    if obstacle:
        for unit in (*plan.preconditions, *plan.milestones):
            outcomes[unit] = Outcome(low=0, high=1, reason=f"cannot tell: {obstacle}", lasting=False)
    pending = [unit for unit in plan.units if unit not in outcomes and not unit.reads_milestones]
    return _Case(request, episode, plan, Assignment(request.episode_id, bound, seen, pending, outcomes), keys)


def _judgement(case: _Case, book: Rulebook, notices: Iterable[Evidence]) -> Judgement:
    request, outcomes = case.request, case.assignment.outcomes
    named = sorted(notices, key=lambda notice: notice.ref)[: engine.MOST_EVIDENCE]
    verdict = verdict_of(
        case.episode, case.plan, outcomes, strict=request.strict, amendments=request.amendments, notices=named
    )
    reusable = [unit for unit in case.plan.units if outcomes[unit].lasting and not unit.reads_milestones]
    lasting = {case.keys[unit]: outcomes[unit] for unit in reusable}
    is_settled = all(outcome.lasting for outcome in outcomes.values()) and not case.episode["is_provisional"]
    return Judgement(
        {name: getattr(verdict, name) for name in _COPIED_TO_ROW}
        | {
            "unaudited_rules": _unaudited(verdict),
            "strict": verdict.strict,
            "strict_captured": verdict.strict_captured,
            "rules": book.sha256,
            "withdrawn": verdict.withdrawn,
            "rules_digest": verdict.rules_digest,
            # Without it the next rescoring takes the episode up again, which a raised limit may then decide.
            "inputs_digest": request.inputs_digest if is_settled else None,
            "verdict": verdict.model_dump_json(),
            "outcomes": _OUTCOMES.dump_json(lasting, exclude_defaults=True).decode(),
        },
        verdict,
    )


def _unaudited(verdict: Verdict) -> int:
    return sum(item.action == "disqualify" for item in verdict.unaudited)
