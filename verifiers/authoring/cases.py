"""Runs the test cases that a rule file carries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from afteraction.schemas import params
from afteraction.schemas.errors import BadRules
from afteraction.schemas.rule import Case, Expectation, Policy, Scene, Task
from afteraction.schemas.verdict import Verdict
from afteraction.verifiers.authoring.scenes import SceneTables
from afteraction.verifiers.compiling.plans import Plan, Unit, own_plan, policy_unit, task_compiler
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging import coverage, engine
from afteraction.verifiers.judging.engine import Assignment, Outcome, Settings
from afteraction.verifiers.judging.tally import verdict_of
from afteraction.verifiers.loading.rulebook import Placed, Rulebook

_TOLERANCE = 0.001


@dataclass(frozen=True)
class CaseResult:
    rule: str
    case: str
    file: str
    line: int
    # What differs from the expectation, or None if the case passed.
    failure: str | None


class _NamesAsFiles(dict[str, str]):
    """A case has no files: the name of one stands for its hash."""

    def get(self, key: str, default: Any = None) -> Any:
        return key


class _DescribedPictures(Pictures):
    """A case has no images either. `icon.png` is itself, and `photo.jpg#10,20,30,40` is that crop of `photo.jpg`."""

    def __init__(self) -> None:
        super().__init__(str.encode)

    def ask(self, method: str, first: str, second: str) -> Any:
        name, _, box = first.partition("#")
        if method == "same_picture":
            return first == second
        return orjson.loads(f"[{box}]") if name == second else []


def set_up(placed: Placed[Any], scene: Scene, cases: Sequence[Case]) -> tuple[SceneTables, list[dict[str, Any]]]:
    """The tables of all the cases, and each one's params. Raises BadRules for any that makes no sense."""
    task = placed.rule if isinstance(placed.rule, Task) else None
    tables = SceneTables(task.sources if task else {})
    bound, faults = [], []
    for index, case in enumerate(cases):
        try:
            tables.add(str(index), scene, case)
            given = scene.params | case.params
            around = params.Surroundings("US", _NamesAsFiles())
            declared = task.params if task else {}
            bound.append(params.bind(declared, given, around) if given else dict.fromkeys(declared))
        except ValueError as error:
            is_own = index < len(placed.rule.cases) and case is placed.rule.cases[index]
            faults.append(placed.file.fault(("cases", index) if is_own else ("scene",), str(error)))
    if faults:
        raise BadRules(faults)
    return tables, bound


def _outcomes(
    placed: Placed[Any], units: Sequence[Unit], scene: Scene, cases: Sequence[Case], settings: Settings
) -> list[dict[Unit, Outcome]]:
    tables, bound = set_up(placed, scene, cases)
    seen = coverage.by_episode(*(tables(name).to_pylist() for name in ("devices", "coverage", "gaps")))
    assignments = [
        Assignment(str(index), values, seen.get(str(index), coverage.EpisodeCoverage()), units)
        for index, values in enumerate(bound)
    ]
    engine.evaluate(assignments, tables, _DescribedPictures(), settings)
    return [assignment.outcomes for assignment in assignments]


def task_verdicts(
    placed: Placed[Task], plan: Plan, scene: Scene, cases: Sequence[Case], settings: Settings
) -> list[Verdict]:
    """What the task's own checks make of each case. Policies have cases of their own."""
    outcomes = _outcomes(placed, plan.units, scene, cases, settings)
    episodes = ({"episode_id": case.name, "agent": None, "bundle_digest": ""} for case in cases)
    return [verdict_of(episode, plan, found) for episode, found in zip(episodes, outcomes, strict=True)]


def run_task_cases(book: Rulebook, placed: Placed[Task], settings: Settings) -> Iterator[CaseResult]:
    task = placed.rule
    verdicts = task_verdicts(placed, own_plan(task_compiler(book, placed), task), task.scene, task.cases, settings)
    for index, (case, verdict) in enumerate(zip(task.cases, verdicts, strict=True)):
        failure = "; ".join(_differences(case.expect, verdict))
        account = "".join(f"\n  {m.id} = {m.credit}: {m.reason}" for m in verdict.milestones)
        yield _result(task.task, placed, index, failure and failure + account)


def _differences(expected: Expectation, verdict: Verdict) -> Iterator[str]:
    credits = {milestone.id: milestone.credit for milestone in verdict.milestones}
    wanted = expected.model_dump(exclude_unset=True, exclude={"milestones"})
    pairs = [(name, getattr(verdict, name), value) for name, value in wanted.items()]
    pairs += [(name, credits.get(name, "not a milestone"), value) for name, value in expected.milestones.items()]
    if not pairs:
        yield "the case expects nothing; give `expect` a score, a status or milestones"
    for name, found, value in pairs:
        is_close = isinstance(found, float) and isinstance(value, float) and abs(found - value) <= _TOLERANCE
        if not is_close and found != value:
            yield f"{name} is {found}, expected {value}"


def run_policy_cases(book: Rulebook, placed: Placed[Policy], settings: Settings) -> Iterator[CaseResult]:
    policy = placed.rule
    unit = policy_unit(book, policy.policy)
    for index, outcomes in enumerate(_outcomes(placed, [unit], policy.scene, policy.cases, settings)):
        outcome, expected = outcomes[unit], policy.cases[index].expect
        found = "fires" if outcome.low else "unaudited" if outcome.high else "clear"
        failure = f"it is `{found}`, expected `{expected}` ({outcome.reason})" if found != expected else ""
        yield _result(policy.policy, placed, index, failure)


def _result(rule: str, placed: Placed[Any], index: int, failure: str) -> CaseResult:
    line = placed.file.fault(("cases", index), "").line
    return CaseResult(rule, placed.rule.cases[index].name, placed.file.name, line, failure or None)


def run_cases(book: Rulebook, settings: Settings | None = None) -> list[CaseResult]:
    """Every case of every rule in force. Raises BadRules if one cannot be set up."""
    settings = settings or Settings()
    results = [result for task in book.tasks.values() for result in run_task_cases(book, task, settings)]
    return results + [r for policy in book.policies.values() for r in run_policy_cases(book, policy, settings)]
