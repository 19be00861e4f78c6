"""Judging stored episodes again, and comparing runs."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack

from afteraction.api.arguments import StrPath, checked_overlay, read_models, store_location
from afteraction.pipelines.beam.options import Execution, Progress, no_progress
from afteraction.pipelines.beam.running import run
from afteraction.pipelines.jobs import amend as amending
from afteraction.pipelines.jobs.job import commit
from afteraction.pipelines.jobs.rescore import RescoreJob, Rescoring, standings, summed_up
from afteraction.pipelines.jobs.stored import Terms
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.analysis import diffs
from afteraction.verifiers.analysis.selection import Selection
from afteraction.warehouse.commits import writing
from afteraction.warehouse.store import Store

# Below this, judging takes less time than starting Beam and its workers.
_IN_PROCESS_EPISODES = 1000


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
    terms = Terms(afresh=afresh)
    return _judge_again(store, rules, select or Selection(), terms, execution or Execution(), progress, dry_run=dry_run)


def rebuild(
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    select: Selection | None = None,
    execution: Execution | None = None,
    progress: Progress = no_progress,
) -> Rescoring:
    """Derives the tables of stored episodes again from their raw files, and judges them."""
    terms = Terms(rebuild=True)
    return _judge_again(store, rules, select or Selection(), terms, execution or Execution(), progress, dry_run=False)


def _judge_again(
    store: StrPath | None,
    rules: StrPath | None,
    select: Selection,
    terms: Terms,
    execution: Execution,
    progress: Progress,
    *,
    dry_run: bool,
) -> Rescoring:
    overlay = checked_overlay(rules)
    with Store(store_location(store)) as opened, ExitStack() as cleanup:
        episodes = select.ids(opened)
        if not episodes and select != Selection():
            logging.getLogger("afteraction").warning("no stored episode matches; check the tasks, agents and labels")
        # A dry run writes nothing, unless its workers are elsewhere and must leave their output in the store.
        transaction = None if dry_run and execution.is_local else cleanup.enter_context(writing(opened))
        job = RescoreJob(
            store=opened.location,
            writer=transaction.writer if transaction else None,
            overlay=overlay,
            options=select.described() | {"rules": rules and str(rules), "afresh": terms.afresh},
            terms=terms,
            remembers_rules=bool(episodes),
        )
        due = job.due(opened, episodes)
        is_small = len(due) <= (1 if terms.rebuild else _IN_PROCESS_EPISODES)
        staged = run(job, due, execution, progress, is_small=is_small)
        if dry_run or transaction is None:
            return summed_up(opened, episodes, staged, None)
        return summed_up(opened, episodes, *commit(job, transaction, staged))


def amend(amendments: Amendment | Iterable[Amendment], *, store: StrPath | None = None) -> Rescoring:
    """Appends amendments, all or none, and judges their episodes again by the rules that last judged them."""
    with Store(store_location(store)) as opened, writing(opened) as transaction:
        return amending.amend(transaction, [amendments] if isinstance(amendments, Amendment) else list(amendments))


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
    with Store(store_location(store)) as opened:
        opened.require_run(before)
        opened.require_run(after)
        if after is None:
            after = next((past.number for past in opened.latest_commits() if past.has_verdicts), 0)
        episodes = (select or Selection()).ids(opened)
        sides = (standings(opened, episodes, side) for side in (after - 1 if before is None else before, after))
        return diffs.compare(*sides)
