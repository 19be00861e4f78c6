"""Judging stored episodes again, and comparing runs."""

import logging
from collections.abc import Iterable

from afteraction.api.arguments import StrPath, checked_overlay, read_models, store_location
from afteraction.api.reporting import never_arrived
from afteraction.pipelines.execution import Execution, Progress, no_progress
from afteraction.pipelines.intake.rosters import stored_roster
from afteraction.pipelines.jobs.amend import amend_job
from afteraction.pipelines.jobs.rescore import RescoreJob, Rescoring, standings, summed_up
from afteraction.pipelines.jobs.stored import Terms
from afteraction.pipelines.run import in_this_process, run, workers_for
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.analysis import diffs
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.analysis.tallies import tally
from afteraction.warehouse.store import Store

# Below this, judging takes less time than starting child processes.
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
    return _judge_again(store, rules, select or Selection(), terms, execution, progress, dry_run=dry_run)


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
    return _judge_again(store, rules, select or Selection(), terms, execution, progress, dry_run=False)


def _judge_again(
    store: StrPath | None,
    rules: StrPath | None,
    select: Selection,
    terms: Terms,
    execution: Execution | None,
    progress: Progress,
    *,
    dry_run: bool,
) -> Rescoring:
    overlay = checked_overlay(rules)
    with Store(store_location(store)) as opened:
        episodes = select.ids(opened)
        if not episodes and select != Selection():
            logging.getLogger("afteraction").warning("no stored episode matches; check the tasks, agents and labels")
        job = RescoreJob(
            store=opened.location,
            dry_run=dry_run,
            overlay=overlay,
            options=select.described() | {"rules": rules and str(rules), "afresh": terms.afresh},
            terms=terms,
            remembers_rules=bool(episodes),
        )
        due = job.due(opened, episodes)
        is_small = len(due) <= (1 if terms.rebuild else _IN_PROCESS_EPISODES)
        outcome = run(job, due, workers_for(execution, is_small=is_small), progress)
        return summed_up(opened, episodes, outcome, _missing(opened, select))


def _missing(store: Store, select: Selection) -> diffs.Standings:
    """The chosen episodes that are on a roster and never arrived. Each counts as 0, as in `report`."""
    roster = {} if select.episodes else stored_roster(store)
    absent = never_arrived(store, roster, select, tally(store, select)) if roster else {}
    zero = {"status": "missing", "score_min": 0.0, "withdrawn": False, "verdict": ""}
    return {episode_id: {"agent": row.agent, **zero} for episode_id, row in absent.items()}


def amend(amendments: Amendment | Iterable[Amendment], *, store: StrPath | None = None) -> Rescoring:
    """Appends amendments, all or none, and judges their episodes again by the rules that last judged them."""
    listed = [amendments] if isinstance(amendments, Amendment) else list(amendments)
    episodes = list(dict.fromkeys(amendment.episode_id for amendment in listed))
    with Store(store_location(store)) as opened:
        outcome = run(amend_job(opened, listed), episodes, in_this_process)
        scores = opened.verdicts(None, ["agent", "status", "score_min", "withdrawn"]).to_pylist()
        everyone = {row["episode_id"]: row for row in scores}
        return summed_up(opened, episodes, outcome, {**everyone, **_missing(opened, Selection())})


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
        select = select or Selection()
        episodes, missing = select.ids(opened), _missing(opened, select)
        runs = (after - 1 if before is None else before, after)
        return diffs.compare(*({**missing, **standings(opened, episodes, number)} for number in runs))
