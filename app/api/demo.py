"""Episodes to try the product on: simulated ones, and recordings of a real desktop."""

import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from afteraction.api.arguments import StrPath
from afteraction.api.scoring import score
from afteraction.pipelines.execution import Progress, no_progress
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.simulator.episodes import AGENTS, TASKS, write_episode
from afteraction.system.scratch import scratch_folder


def demo(
    *, store: StrPath | None = None, bundles: StrPath | None = None, seed: int = 1, progress: Progress = no_progress
) -> list[Verdict | Rejection]:
    """Scores an episode of every task by each simulated agent, and a few recorded ones.

    With `bundles`, they are also kept in that folder.
    """
    with scratch_folder() as scratch:
        folder = Path(bundles or scratch)
        written = [write_episode(folder, task, agent, seed) for task in TASKS for agent in AGENTS]
        recordings = sorted(Path(str(files("afteraction.simulator.desktop")), "recordings").glob("*.zip"))
        written += [Path(shutil.copy(recording, folder)) for recording in recordings]
        return score(written, store=store, progress=progress)


def demo_desktop(
    *,
    store: StrPath | None = None,
    bundles: StrPath | None = None,
    honest: int = 2,
    cheating: int = 3,
    progress: Progress = no_progress,
    apps: Sequence[str] = ("dino",),
) -> list[Verdict | Rejection]:
    """Records scripted agents in real apps on a private Linux desktop, and scores them strictly.

    `apps` are any of `dino`, `chromium` and `calc`. The numbers of runs are for each.
    """
    from afteraction.api.desktop_demo import record_desktop, scripted_runs

    with scratch_folder() as scratch:
        recorded = record_desktop(Path(bundles or scratch), scripted_runs(honest, cheating, apps), progress)
        return score(recorded, store=store, strict=True)
