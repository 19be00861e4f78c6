"""Summing verdicts up, comparing agents, and auditing tasks."""

from collections.abc import Iterable, Sequence

from afteraction.api.arguments import StrPath, read_roster, store_location
from afteraction.pipelines.intake.rosters import stored_roster
from afteraction.schemas.errors import UsageError
from afteraction.schemas.roster import Roster
from afteraction.schemas.validation import suggestion
from afteraction.verifiers.analysis.audits import AuditFinding, audit_tasks
from afteraction.verifiers.analysis.comparisons import Comparison, compare_agents
from afteraction.verifiers.analysis.reports import ReportRow, summarise
from afteraction.verifiers.analysis.selection import Selection, labels_as_text
from afteraction.verifiers.analysis.tallies import Tally, label_names, tally
from afteraction.verifiers.loading.rulebook import decode_files, is_named, overlay_of, rulebook
from afteraction.warehouse.store import Store

BASELINES = ("idle", "try-everything")


def report(
    *,
    store: StrPath | None = None,
    by: Sequence[str] = ("agent",),
    k: int = 1,
    select: Selection | None = None,
    roster: StrPath | None = None,
) -> list[ReportRow]:
    """The current verdicts, summed up by `agent`, `task`, `milestone` or the name of a label.

    An episode that never arrived counts as 0 if `roster` lists it, or by default any roster that was scored with.
    """
    by = [by] if isinstance(by, str) else list(by)
    select = select or Selection()
    with Store(store_location(store)) as opened:
        for episode_id in select.episodes:
            opened.require_episode(episode_id)
        listed = read_roster(roster) if roster else stored_roster(opened)
        others = [name for name in by if name not in ("agent", "task")]
        known = label_names(opened).union(*(entry.labels or () for entry in listed.values())) if others else set()
        # A label of that name was there first.
        by_milestone = "milestone" in others and "milestone" not in known
        labels = [name.removeprefix("label:") for name in others if not (by_milestone and name == "milestone")]
        rows = tally(opened, select, labels, by_milestone=by_milestone)
        for name in (name for name in labels if rows and name not in known):
            choices = ["agent", "task", "milestone", *known]
            raise UsageError(f"no episode has the label {name!r}; {suggestion(name, choices)}")
        if by_milestone:
            by[by.index("milestone")] = "task"
            return summarise(rows, [*dict.fromkeys(by), "milestone"], k, {}, by_milestone=True)
        return summarise([*rows, *never_arrived(opened, listed, select, rows).values()], by, k, _controls(opened, rows))


def compare(first: str, second: str, *, store: StrPath | None = None, select: Selection | None = None) -> Comparison:
    """Two agents on the tasks that both ran. Raises UsageError if there are none."""
    select = select or Selection()
    with Store(store_location(store)) as opened:
        both = Selection(select.tasks, (first, second), select.labels, select.since, select.until, select.episodes)
        return compare_agents(first, second, all_tallies(opened, select), tally(opened, both, by_milestone=True))


def audit(
    *, store: StrPath | None = None, select: Selection | None = None, baselines: Sequence[str] = BASELINES
) -> list[AuditFinding]:
    """Signs that a task is badly made or set up. `baselines` are the agents that should earn nothing."""
    baselines = [baselines] if isinstance(baselines, str) else baselines
    with Store(store_location(store)) as opened:
        agents = set(opened.read("episodes", columns=["agent"])["agent"].unique().drop_null().to_pylist())
        if unknown := set(baselines) - agents - set(BASELINES):
            raise UsageError(f"no episode is of the agent {min(unknown)!r}; {suggestion(min(unknown), agents)}")
        return audit_tasks(opened, select or Selection(), baselines)


def all_tallies(store: Store, select: Selection) -> list[Tally]:
    """The chosen verdicts, and the episodes of the store's rosters that never arrived."""
    rows = tally(store, select)
    return [*rows, *never_arrived(store, stored_roster(store), select, rows).values()]


def _controls(store: Store, rows: Sequence[Tally]) -> dict[str, str]:
    controls = {}
    for sha256 in sorted({row.rules for row in rows if row.rules}):
        book = rulebook(overlay_of(decode_files(store.vault.read(sha256))))
        for task_id in {row.task for row in rows} & book.tasks.files.keys():
            # Most files are spared being parsed.
            if "control_of" in book.tasks.files[task_id].file.text and (other := book.tasks[task_id].rule.control_of):
                controls[task_id] = book.task_named(other).task
    return controls


def never_arrived(store: Store, roster: Roster, select: Selection, stored: Iterable[Tally]) -> dict[str, Tally]:
    """The chosen episodes of a roster that the store lacks, by id. Each counts as a score of 0."""
    tasks = [*sorted({row.task for row in stored}), *rulebook().tasks]
    arrived = store.bundle_digests(roster.keys())
    absent = {}
    for entry in (entry for entry in roster.values() if entry.episode_id not in arrived):
        task = next((task for task in tasks if is_named(task, entry.task)), entry.task)
        labels = labels_as_text(entry.labels or {})
        if select.matches({"task": task, "agent": entry.agent, "labels": labels, "started_at": None}):
            absent[entry.episode_id] = Tally(task=task, agent=entry.agent, status="missing", labels=labels)
    return absent
