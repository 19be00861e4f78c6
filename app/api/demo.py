"""Simulated episodes, to try the product on."""

from pathlib import Path

from afteraction.api.arguments import StrPath
from afteraction.api.scoring import score
from afteraction.pipelines.beam.options import Progress, no_progress
from afteraction.schemas.scratch import scratch_folder
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.simulator.episodes import AGENTS, TASKS, write_episode


def demo(
    *, store: StrPath | None = None, bundles: StrPath | None = None, seed: int = 1, progress: Progress = no_progress
) -> list[Verdict | Rejection]:
    """Scores an episode of every task by each simulated agent. With `bundles`, they are also kept in that folder."""
    with scratch_folder() as scratch:
        folder = Path(bundles or scratch)
        written = [write_episode(folder, task, agent, seed) for task in TASKS for agent in AGENTS]
        return score(written, store=store, progress=progress)
