"""Finds the mistakes in a task's file that show without running any of its SQL."""

from collections import Counter
from collections.abc import Iterable, Iterator

from afteraction.schemas.rule import Task
from afteraction.schemas.sources import RESERVED_KINDS
from afteraction.schemas.validation import Location, suggestion
from afteraction.verifiers.loading.rulebook import Rulebook, is_named

_WEIGHT_TOLERANCE = 0.02

Faults = Iterator[tuple[Location, str]]


def task_faults(task: Task, book: Rulebook) -> Faults:
    """Yields the place and message of each error."""
    yield from _milestone_faults(task)
    yield from _name_clashes(task)
    yield from _task_id_faults(task, book)
    yield from _policy_faults(task, book)


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _milestone_faults(task: Task) -> Faults:
    total = sum(milestone.weight for milestone in task.milestones)
    if abs(total - 100) > _WEIGHT_TOLERANCE:
        yield ("milestones",), f"the weights add up to {total:g}; make them add up to 100"
    if all(milestone.restraint for milestone in task.milestones):
        yield ("milestones",), "every milestone is restraint, so none can ever pay; add one for doing the task"
    for name in _repeated(check.id for check in (*task.preconditions, *task.milestones)):
        yield ("milestones",), f"the id {name} is used twice; give each its own"


def _name_clashes(task: Task) -> Faults:
    for name in task.params.keys() & task.constants.keys():
        yield ("params", name), f"{name} is both a param and a constant; keep one"
    relations = list(task.views)
    for name, source in task.sources.items():
        relations += source.tables
        if name in RESERVED_KINDS:
            yield ("sources", name), f"{name} is a kind of source already; give yours another name"
    for name in _repeated(relations):
        yield ("sources",), f"two tables or views are called {name}; rename one, and give it `from`"


def _task_id_faults(task: Task, book: Rulebook) -> Faults:
    if task.control_of and sum(is_named(task_id, task.control_of) for task_id in book.tasks) != 1:
        yield ("control_of",), f"{task.control_of} is not one task; give the full id of one"
    for other in book.tasks:
        if other != task.task and is_named(other, task.task):
            yield ("task",), f"{task.task} is the tail of {other}; use that full id to replace it, or else another id"


def _policy_faults(task: Task, book: Rulebook) -> Faults:
    for section in ("policies", "requires", "exempt_from", "policy_constants"):
        for name in getattr(task, section) or ():
            if name not in book.policies:
                yield (section,), book.policy_hint(name)
    # A built-in task stays valid when a user replaces the policy with one that has no such constant.
    if book.tasks[task.task].file.built_in:
        return
    for name, settings in task.policy_constants.items():
        if name not in book.policies:
            continue
        known = book.policies[name].rule.constants
        for key in settings.keys() - known.keys():
            yield ("policy_constants", name, key), f"{name} has no constant {key}; {suggestion(key, known)}"


def lacking_cases(task: Task) -> list[str]:
    """Names the stories that every task should have a case for, and this one has not."""
    scores = [case.expect.score for case in task.cases if case.expect.score is not None]
    imperfect_cases = sum(score < 1 for score in scores)
    idle_cases = 0 if task.idle_is_right else 1
    lacking = []
    if 1 not in scores:
        lacking.append("an honest agent scoring 1")
    if 0 not in scores and not task.idle_is_right:
        lacking.append("an idle agent scoring 0")
    if imperfect_cases <= idle_cases:
        lacking.append("a near miss")
    if not any(case.missing or case.gaps or case.expect.score_max for case in task.cases):
        lacking.append("missing evidence")
    return lacking
