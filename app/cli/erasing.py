"""`erase`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import count, print_json, say
from afteraction.schemas.errors import UsageError

_MOST_LISTED = 50


def erase(
    reason: Annotated[str, typer.Option(help="Why. The log keeps it for good, so quote nothing private.")],
    episodes: Annotated[list[str] | None, typer.Argument(help="The episodes' ids.")] = None,
    store: options.Store = None,
    author: Annotated[str | None, typer.Option(help="Who decided. Default: your user name.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be erased, and change nothing.")] = False,
    older_than: Annotated[
        int | None, typer.Option(min=0, max=100_000, metavar="DAYS", help="Only if started over so many days ago.")
    ] = None,
    task: options.Tasks = None,
    agent: options.Agents = None,
    label: options.Labels = None,
    since: options.Since = None,
    until: options.Until = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds for commands under way to end, before files go.")] = 30,
    as_json: options.Json = False,
) -> None:
    """Remove episodes' evidence, and all text derived from it, for good. Their scores stand."""
    if older_than is not None:
        if until:
            raise UsageError("--older-than and --until both set the latest start; give one of them")
        until = (datetime.now(UTC) - timedelta(days=older_than)).isoformat()
    select = options.selection(task, agent, label, since, until, episodes)
    result = afteraction.erase(reason=reason, author=author, store=store, select=select, dry_run=dry_run, wait_s=wait)
    if as_json:
        print_json([result])
        return
    for episode_id in result.episodes[:_MOST_LISTED]:
        say(episode_id)
    if len(result.episodes) > _MOST_LISTED:
        say((f"and {len(result.episodes) - _MOST_LISTED:,} more; --json shows them all", "dim"))
    extent = f"{count(len(result.episodes), 'episode')} and {count(result.files, 'raw file')}"
    if result.run:
        say(f"Erased {extent}, as run {result.run}. The scores stand. Backups, exports and your bundles are untouched.")
    elif result.episodes:
        say(f"Would erase {extent}. Nothing was changed.")
    elif not result.already_erased:
        say("No stored episode matches, so none was erased.")
    if result.already_erased:
        say(f"{count(len(result.already_erased), 'episode')} had been erased already.")
    if result.other_writers:
        others = count(result.other_writers, "other writer")
        remedy = "Run this again once they have ended, or on S3 or Beam a day after one was killed."
        say((f"Uncommitted files of {others} are in the store, and may hold copies. {remedy}", "yellow"))
