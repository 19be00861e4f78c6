"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import count, say

export = typer.Typer(help="Write stored evidence and results out for other tools.", no_args_is_help=True)

Target = Annotated[str, typer.Argument(help="The JSON Lines file to write, or its s3:// URL.")]


@export.command()
def bundle(
    episode: options.Episode,
    folder: Annotated[str | None, typer.Argument(help="A new folder. Default: one named after the episode.")] = None,
    store: options.Store = None,
    run: Annotated[int | None, typer.Option(help="The bundle that it had after this run, if it was replaced.")] = None,
) -> None:
    """Give an episode's original files back, byte for byte."""
    from afteraction.schemas.values import file_name_for

    folder = folder or file_name_for(episode)
    afteraction.export_bundle(episode, folder, store=store, run=run)
    say(f"Wrote {folder}")


@export.command()
def tables(
    folder: Annotated[str, typer.Argument(help="The folder to write into, or its s3:// URL.")],
    store: options.Store = None,
) -> None:
    """Write every table and result view as FOLDER/NAME.parquet, for DuckDB, Polars or Spark."""
    written = afteraction.export_tables(folder, store=store)
    say(f"Wrote {count(len(written), 'table')} with {count(sum(written.values()), 'row')} to {folder}")


@export.command()
def timesketch(episode: options.Episode, file: Target, store: options.Store = None) -> None:
    """Write an episode's events for Timesketch."""
    say(f"Wrote {count(afteraction.export_timesketch(episode, file, store=store), 'event')} to {file}")


@export.command()
def inspect(
    file: Target,
    store: options.Store = None,
    task: options.Tasks = None,
    agent: options.Agents = None,
    label: options.Labels = None,
) -> None:
    """Write scores for Inspect's precomputed_scores. Invalid and withdrawn episodes have none."""
    select = options.selection(task, agent, label, None, None)
    say(f"Wrote {count(afteraction.export_inspect(file, store=store, select=select), 'score')} to {file}")


@export.command()
def leaderboard(
    file: Annotated[Path, typer.Argument(help="The HTML file to write.")],
    store: options.Store = None,
    task: options.Tasks = None,
    agent: options.Agents = None,
    label: options.Labels = None,
) -> None:
    """Write the leaderboard as one page that loads nothing, and names no task or episode."""
    select = options.selection(task, agent, label, None, None)
    say(f"Wrote {count(afteraction.export_leaderboard(file, store=store, select=select), 'agent')} to {file}")


@export.command()
def harbor(
    episode: options.Episode,
    folder: Annotated[Path, typer.Argument(help="The verifier's folder, such as /logs/verifier.")],
    store: options.Store = None,
    binary: Annotated[bool, typer.Option("--binary", help="Give 1 for a pass and else 0, as pass@k needs.")] = False,
) -> None:
    """Write Harbor's reward.json, which holds score_min. An invalid or withdrawn episode gets none."""
    written = afteraction.export_harbor(episode, folder, store=store, binary=binary)
    say(f"Wrote {written}" if written else f"{episode} is invalid or withdrawn, so it has no reward file.")
