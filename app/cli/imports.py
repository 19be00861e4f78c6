"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

import afteraction
from afteraction.cli.output import count, say

imports = typer.Typer(help="Turn another benchmark's results into bundles.", no_args_is_help=True)

Results = Annotated[Path, typer.Argument(help="The benchmark's results folder.")]
Out = Annotated[Path, typer.Option(help="The folder to write the bundles into.")]
Agent = Annotated[str | None, typer.Option(help="The agent's name. Default: what the results say, or their folder's.")]


@imports.command()
def webarena(
    results: Results,
    out: Out = Path("bundles"),
    agent: Agent = None,
    log: Annotated[list[Path] | None, typer.Option(help="A log of the runner's, if it has moved. Repeatable.")] = None,
) -> None:
    """Make a bundle of each task in WebArena's --result_dir, with its trace and the score from the runner's log."""
    episodes = afteraction.import_webarena(results, out, agent=agent, logs=log or ())
    for episode in episodes:
        if episode.problem:
            say(f"Task {episode.task_id}: {episode.problem}")
    scores = [episode.score for episode in episodes if episode.score is not None]
    say(
        f"Wrote {count(len(episodes), 'bundle')} to {out}. WebArena graded {len(scores)}, and passed {sum(scores):.0f}."
    )
    say(f"Next: afteraction score {out}")


@imports.command()
def osworld(
    results: Results,
    out: Out = Path("bundles"),
    agent: Agent = None,
    timezone: Annotated[str, typer.Option(help="The time zone of the machine that ran the benchmark.")] = "UTC",
) -> None:
    """Make a bundle of each task in OSWorld's --result_dir, with its steps and its score."""
    episodes = afteraction.import_osworld(results, out, agent=agent, timezone=timezone)
    for episode in episodes:
        if episode.problem:
            say(f"Task {episode.task_id}: {episode.problem}")
    graded = sum(episode.score is not None for episode in episodes)
    say(f"Wrote {count(len(episodes), 'bundle')} to {out}. OSWorld graded {graded}.")
    say("They hold no trace of the guest: actions that are more than input get a flag, and the rest is unaudited.")
    say(f"Next: afteraction score {out}")
