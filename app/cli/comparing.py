"""`compare` and `audit`."""

from typing import Annotated

import typer

import afteraction
from afteraction.api.display import score_range
from afteraction.cli import options
from afteraction.cli.output import count, print_json, print_table, say


def compare(
    first: Annotated[str, typer.Argument(help="An agent.")],
    second: Annotated[str, typer.Argument(help="The agent to set against it.")],
    store: options.Store = None,
    as_json: options.Json = False,
    tasks: options.Tasks = None,
    labels: options.Labels = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Set two agents side by side, on the tasks that both ran. Example: afteraction compare honest sloppy"""
    from afteraction.api.reasons import comparison_in_words

    found = afteraction.compare(first, second, store=store, select=options.selection(tasks, None, labels, since, until))
    if as_json:
        print_json([found])
        return
    say(comparison_in_words(found), indent=1)
    say()
    rows = []
    for pair in sorted(found.tasks, key=lambda pair: -abs(pair.difference)):
        rows.append([pair.task, score_range(pair.first), score_range(pair.second), f"{pair.difference:+.2f}"])
        for item in (item for item in found.milestones if item.task == pair.task):
            rows.append([f"  {item.milestone}", score_range(item.first), score_range(item.second), ""])
    print_table(["task and milestone", first, second, "difference"], rows, right=[first, second, "difference"])
    say()
    say(("A task shows its mean score, and a milestone the share of it that was earned before any policy.", "dim"))


def audit(
    store: options.Store = None,
    baselines: Annotated[
        list[str] | None,
        typer.Option("--baseline", help="An agent that should earn nothing. Default: idle and try-everything."),
    ] = None,
    as_json: options.Json = False,
    tasks: options.Tasks = None,
    labels: options.Labels = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Look in the results for tasks that are too easy, too hard, badly set up or easy to game."""
    from afteraction.api.reporting import BASELINES

    select = options.selection(tasks, None, labels, since, until)
    findings = afteraction.audit(store=store, select=select, baselines=baselines or BASELINES)
    if as_json:
        print_json(findings)
        return
    if findings:
        rows = [[item.task, item.kind, item.subject or "", item.detail] for item in findings]
        print_table(["task", "finding", "about", "detail"], rows)
    say((f"{count(len(findings), 'finding')}.", "dim"))
