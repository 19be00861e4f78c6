"""Judging stored episodes again, comparing runs, and summing verdicts up."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from afteraction.api.arguments import StrPath, checked_overlay, read_models, read_roster, store_path
from afteraction.pipelines.beam.execution import Execution, Progress, no_progress
from afteraction.pipelines.intake.admission import stored_roster
from afteraction.pipelines.jobs import rescoring
from afteraction.pipelines.jobs.planning import Planner
from afteraction.pipelines.jobs.rescoring import Rescoring
from afteraction.schemas.errors import UsageError
from afteraction.schemas.roster import Roster
from afteraction.schemas.validation import suggestion
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.analysis import diffs, reports
from afteraction.verifiers.analysis.selection import Selection, labels_as_text
from afteraction.verifiers.loading.rulebook import decode_files, is_named, overlay_of, rulebook
from afteraction.warehouse.store import Store

_REPORTED = ("status", "passed", "score_min", "score_max", "unaudited_rules", "withdrawn", "rules")


@contextmanager
def _planner(
    store: StrPath | None, rules: StrPath | None, execution: Execution | None, progress: Progress
) -> Iterator[Planner]:
    overlay = checked_overlay(rules)
    with Store(store_path(store)) as opened, opened.transaction() as transaction:
        yield Planner(opened, transaction, overlay, execution or Execution(), progress)


def rescore(
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    select: Selection | None = None,
    dry_run: bool = False,
    afresh: bool = False,
    execution: Execution | None = None,
    progress: Progress = no_progress,
) -> Rescoring:
    """Judges stored episodes by the rules in force. Only changed checks are run, unless `afresh`."""
    select = select or Selection()
    with _planner(store, rules, execution, progress) as planner:
        options = select.described() | {"rules": rules and str(rules), "afresh": afresh}
        return rescoring.rescore(planner, select.ids(planner.store), options, dry_run=dry_run, afresh=afresh)


def rebuild(
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    select: Selection | None = None,
    execution: Execution | None = None,
    progress: Progress = no_progress,
) -> Rescoring:
    """Derives the tables of stored episodes again from their raw files, and judges them."""
    select = select or Selection()
    with _planner(store, rules, execution, progress) as planner:
        options = select.described() | {"rules": rules and str(rules)}
        return rescoring.rebuild(planner, select.ids(planner.store), options)


def amend(amendments: Amendment | Iterable[Amendment], *, store: StrPath | None = None) -> Rescoring:
    """Appends amendments, all or none, and judges their episodes again by the rules that last judged them."""
    with _planner(store, None, None, no_progress) as planner:
        planner.keeps_rules = True
        return rescoring.amend(planner, [amendments] if isinstance(amendments, Amendment) else list(amendments))


def read_amendments(path: StrPath, *, author: str | None = None, reason: str | None = None) -> list[Amendment]:
    """The amendments in a JSON Lines file. `author` and `reason` stand in for those that a line leaves out."""
    return read_models(path, Amendment, {name: text for name, text in (("author", author), ("reason", reason)) if text})


def diff(
    before: int | None = None,
    after: int | None = None,
    *,
    store: StrPath | None = None,
    select: Selection | None = None,
) -> diffs.Diff:
    """What changed between two runs. `after` defaults to the last that gave verdicts, `before` to the one before."""
    with Store(store_path(store)) as opened:
        commits = opened.state.commits
        for run in (before, after):
            opened.require_run(run)
        if after is None:
            after = max((c.number for c in commits if c.results and c.operation != "compact"), default=0)
        episodes = (select or Selection()).ids(opened)
        sides = (rescoring.standings(opened, episodes, run) for run in (after - 1 if before is None else before, after))
        return diffs.compare(*sides)


def report(
    *,
    store: StrPath | None = None,
    by: Sequence[str] = ("agent",),
    k: int = 1,
    select: Selection | None = None,
    roster: StrPath | None = None,
) -> list[reports.ReportRow]:
    """The current verdicts, summed up by `agent`, `task` or the name of a label.

    An episode that never arrived counts as 0 if `roster` lists it, or by default any roster that was scored with.
    """
    by = [by] if isinstance(by, str) else by
    with Store(store_path(store)) as opened:
        episodes = {row["episode_id"]: row for row in (select or Selection()).rows(opened)}
        absent = _never_arrived(opened, read_roster(roster) if roster else stored_roster(opened), select or Selection())
        labels = {name for row in (*episodes.values(), *absent) for name in row["labels"]}
        for name in by if episodes else ():
            if name not in ("agent", "task") and name.removeprefix("label:") not in labels:
                raise UsageError(f"no episode has the label {name!r}; {suggestion(name, ['agent', 'task', *labels])}")
        verdicts = opened.verdicts(episodes, _REPORTED).to_pylist()
        controls = _controls(opened, {row["rules"] for row in verdicts})
        return reports.summarise([*(episodes[row["episode_id"]] | row for row in verdicts), *absent], by, k, controls)


def _controls(store: Store, rule_sets: set[str]) -> dict[str, str]:
    books = (rulebook(overlay_of(decode_files(store.vault.read(sha256)))) for sha256 in sorted(rule_sets))
    tasks = [(book, placed.rule) for book in books for placed in book.tasks.values()]
    return {task.task: book.task_named(task.control_of).task for book, task in tasks if task.control_of}


def _never_arrived(store: Store, roster: Roster, select: Selection) -> list[dict[str, Any]]:
    tasks = [*store.read("episodes", columns=["task"])["task"].unique().to_pylist(), *rulebook().tasks]
    absent = (entry for entry in roster.values() if entry.episode_id not in store.state.bundle_digests)
    rows = (
        entry.model_dump(include={"episode_id", "agent"})
        | {"task": next((task for task in tasks if is_named(task, entry.task)), entry.task)}
        | {"labels": labels_as_text(entry.labels or {}), "started_at": None}
        for entry in absent
    )
    return [row | reports.MISSING for row in rows if select.matches(row)]
