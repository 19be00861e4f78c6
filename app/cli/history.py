"""`rescore`, `rebuild`, `amend`, `diff` and `report`."""

import getpass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import complain, count, print_json, progress_bar, say
from afteraction.schemas.errors import UsageError

if TYPE_CHECKING:
    from afteraction.pipelines.jobs.rescore import Rescoring
    from afteraction.verifiers.analysis.diffs import Diff


def rescore(
    store: options.Store = None,
    rules: options.Rules = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and store nothing.")] = False,
    afresh: Annotated[bool, typer.Option("--afresh", help="Run every check again, changed or not.")] = False,
    as_json: options.Json = False,
    tasks: options.Tasks = None,
    agents: options.Agents = None,
    labels: options.Labels = None,
    episodes: options.Episodes = None,
    since: options.Since = None,
    until: options.Until = None,
    runner: options.Runner = "local",
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    beam_options: options.BeamOptions = None,
) -> None:
    """Judge stored episodes again, and show what changes. Example: afteraction rescore --rules my-rules --dry-run"""
    select = options.selection(tasks, agents, labels, since, until, episodes)
    execution = options.execution(runner, scheduler, workers, beam_options)
    with progress_bar("Rescoring") as progress:
        result = afteraction.rescore(
            store=store,
            rules=rules,
            select=select,
            dry_run=dry_run,
            afresh=afresh,
            execution=execution,
            progress=progress,
        )
    _print_rescoring(result, as_json=as_json)


def rebuild(
    store: options.Store = None,
    rules: options.Rules = None,
    as_json: options.Json = False,
    tasks: options.Tasks = None,
    agents: options.Agents = None,
    labels: options.Labels = None,
    episodes: options.Episodes = None,
    since: options.Since = None,
    until: options.Until = None,
    runner: options.Runner = "local",
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    beam_options: options.BeamOptions = None,
) -> None:
    """Derive the tables again from the raw evidence, as after a parser is mended, and judge the episodes again."""
    select = options.selection(tasks, agents, labels, since, until, episodes)
    execution = options.execution(runner, scheduler, workers, beam_options)
    with progress_bar("Rebuilding") as progress:
        result = afteraction.rebuild(store=store, rules=rules, select=select, execution=execution, progress=progress)
    _print_rescoring(result, as_json=as_json)


def _print_diff(changes: "Diff", *, as_json: bool) -> None:
    from afteraction.cli import verdicts

    print_json(changes.episodes) if as_json else verdicts.print_diff(changes)
    if changes.episodes or changes.only_before or changes.only_after:
        verdicts.print_moves(changes.agents, errors=as_json)
        say(errors=as_json)


def _print_rescoring(result: "Rescoring", *, as_json: bool) -> None:
    _print_diff(result.diff, as_json=as_json)
    stored = f"Stored as run {result.run}." if result.run else "Nothing was stored."
    judged = f"{result.judged:,} of {count(result.selected, 'episode')} judged again"
    say(f"{judged}, and {len(result.diff.episodes):,} changed. {stored}", errors=as_json)
    for episode_id, reason in result.failures.items():
        complain(f"{episode_id} keeps its verdict: {reason}")
    if result.failures:
        raise typer.Exit(1)


def amend(
    episode: Annotated[str | None, typer.Argument(help="The episode's id.")] = None,
    params: Annotated[str | None, typer.Option(help="Replace its answer key with this JSON object.")] = None,
    waive: Annotated[str | None, typer.Option(help="Forgive its violation of this policy.")] = None,
    disqualify: Annotated[bool, typer.Option("--disqualify", help="Score it 0.")] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take it out of the results.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Let the next bundle with its id take its place.")] = False,
    reinstate: Annotated[bool, typer.Option("--reinstate", help="Take back the four above.")] = False,
    file: Annotated[Path | None, typer.Option("--from", help="Read amendments from a JSON Lines file.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why. Required, unless each line of --from has one.")] = None,
    author: Annotated[str | None, typer.Option(help="Who decided. Default: your user name.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Correct what rules cannot. Example: afteraction amend ep7 --waive no-adb --reason "the harness did it" """
    author = author or getpass.getuser()
    asked = {"params": params, "waive": waive, "disqualify": disqualify, "withdraw": withdraw}
    asked |= {"replace": replace, "reinstate": reinstate}
    actions = [action for action, value in asked.items() if value]
    if file and not episode and not actions:
        amendments = afteraction.read_amendments(file, author=author, reason=reason)
    elif file or not episode or len(actions) != 1:
        raise UsageError(f"give an episode and exactly one of --{', --'.join(asked)}; or only --from FILE")
    elif not (reason and reason.strip() and author.strip()):
        raise UsageError("an amendment needs an author and a reason; say why with --reason")
    else:
        fields = {"episode_id": episode, "action": actions[0], "author": author, "reason": reason, "rule": waive}
        amendments = [afteraction.Amendment.model_validate(fields | {"params": params and options.json_object(params)})]
    _print_rescoring(afteraction.amend(amendments, store=store), as_json=as_json)
    if replace and not as_json:
        say("The next different bundle with this id, from its owner or a maintainer, will take its place.")
        say("It will be judged by its own answer key, or the roster's. Amendments made so far will not apply to it.")


def diff(
    before: Annotated[int | None, typer.Argument(help="A run's number. Default: the one before AFTER.")] = None,
    after: Annotated[int | None, typer.Argument(help="Another. Default: the last that gave verdicts.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
    tasks: options.Tasks = None,
    agents: options.Agents = None,
    labels: options.Labels = None,
    episodes: options.Episodes = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Compare the verdicts as they stood after two runs. To list the runs: afteraction sql "FROM runs" """
    select = options.selection(tasks, agents, labels, since, until, episodes)
    changes = afteraction.diff(before, after, store=store, select=select)
    _print_diff(changes, as_json=as_json)
    lone = changes.only_before + changes.only_after
    unmatched = f" {lone:,} had a verdict in only one of the two runs." if lone else ""
    say(f"{count(len(changes.episodes), 'episode')} changed.{unmatched}", errors=as_json)


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"


def report(
    by: Annotated[
        list[str] | None, typer.Option(help="agent (default), task, milestone, or a label. Repeatable.")
    ] = None,
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="The number of attempts for pass@k.")] = 1,
    roster: Annotated[
        Path | None, typer.Option(help="Count its absent episodes as 0. Default: those scored with.")
    ] = None,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False, help="The form of output.")] = Format.TABLE,
    store: options.Store = None,
    as_json: options.Json = False,
    tasks: options.Tasks = None,
    agents: options.Agents = None,
    labels: options.Labels = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Sum the verdicts up, with bounds for what is not known. Example: afteraction report --by task"""
    from afteraction.cli import reports

    groups = [name.strip() for names in by or ["agent"] for name in names.split(",")]
    select = options.selection(tasks, agents, labels, since, until)
    rows = afteraction.report(store=store, by=groups, k=k, select=select, roster=roster)
    if as_json or form is Format.JSON:
        print_json(rows)
    elif not rows:
        say("No episode matches.", errors=True)
    else:
        {Format.CSV: reports.print_csv, Format.MARKDOWN: reports.print_markdown}.get(form, reports.print_tables)(rows)
