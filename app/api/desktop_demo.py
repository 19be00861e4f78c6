"""Records scripted agents on a real Linux desktop. As a program, it is the part that runs in private namespaces."""

import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afteraction.api.recording import Recorder
from afteraction.collectors.live.linux import LinuxDesktop
from afteraction.collectors.live.log import now
from afteraction.schemas.errors import AfteractionError, CaptureError, UsageError
from afteraction.simulator.desktop import agents, calc_agents, chromium_agents
from afteraction.simulator.desktop.base import PATIENCE_S, Desktop
from afteraction.simulator.desktop.calc import CalcDesktop
from afteraction.simulator.desktop.chromium import ChromiumDesktop
from afteraction.simulator.desktop.hands import Hands
from afteraction.simulator.desktop.isolation import isolated, why_not_isolable
from afteraction.simulator.desktop.rig import Rig

Script = Callable[[Any], None]


@dataclass(frozen=True)
class App:
    """An app's desktop, and the scripts that act on it."""

    desktop: type[Desktop]
    hands: type[Hands[Any]]
    honest: Sequence[Script]
    cheating: Sequence[Script]


APPS = {
    "dino": App(Rig, agents.DinoHands, agents.HONEST, agents.CHEATING),
    "chromium": App(ChromiumDesktop, chromium_agents.ChromiumHands, chromium_agents.HONEST, chromium_agents.CHEATING),
    "calc": App(CalcDesktop, calc_agents.CalcHands, calc_agents.HONEST, calc_agents.CHEATING),
}


def scripted_runs(honest: int, cheating: int, apps: Sequence[str] = ("dino",)) -> list[str]:
    """Names so many runs of each app, as `APP-SCRIPT-SEED-TIME`. Each script has a turn before any has a second."""
    runs = []
    began = f"{now():%m%d%H%M%S}"
    for app in dict.fromkeys(apps):
        if app not in APPS:
            raise UsageError(f"the test desktop has no app {app!r}; choose from {', '.join(APPS)}")
        for count, scripts in ((honest, APPS[app].honest), (cheating, APPS[app].cheating)):
            for number in range(count):
                turn, place = divmod(number, len(scripts))
                runs.append(f"{app}-{_name(scripts[place])}-{turn + 1}-{began}")
    return runs


def record_desktop(folder: Path, runs: Sequence[str], progress: Callable[[int, int], None]) -> list[Path]:
    """Records each run into a bundle in the folder. Raises UsageError if this machine cannot."""
    desktops = [APPS[run.partition("-")[0]].desktop for run in runs]
    missing: set[str] = set()
    for desktop in desktops:
        missing.update(desktop.missing_packages())
    if missing:
        raise UsageError(f"the desktop needs more packages; run `apt-get install {' '.join(sorted(missing))}`")
    if why := why_not_isolable():
        raise UsageError(f"the desktop needs namespaces of its own: {why}")
    folder.mkdir(parents=True, exist_ok=True)
    for done, (run, desktop) in enumerate(zip(runs, desktops, strict=True)):
        progress(done, len(runs))
        inner = [sys.executable, "-m", __name__, str(folder.absolute()), run]
        command = isolated(inner, keep=[folder], as_root=desktop.needs_root)
        ended = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if ended.returncode:
            raise CaptureError(f"{run} could not be recorded: {ended.stderr.strip()[-2000:]}")
    return [folder / run for run in runs]


def record_run(folder: Path, run: str, app: App) -> None:
    """Records one run, inside the namespaces. It fails if the script does not get the task done."""
    name, seed, _ = run.partition("-")[2].rsplit("-", 2)
    script = next(script for script in (*app.honest, *app.cheating) if _name(script) == name)
    with app.desktop(int(seed)) as rig:

        def has_task() -> bool:
            if not rig.is_ready():
                return False
            rig.present_task()
            return True

        desktop = LinuxDesktop(
            home=rig.home, environment=rig.environment, session=rig.session, ready=has_task, ready_within_s=PATIENCE_S
        )
        recorder = Recorder(
            rig.task,
            desktop,
            into=folder,
            episode_id=run,
            agent="honest-script" if script in app.honest else "cheating-script",
            params=rig.params,
            labels={"evidence": "recorded", "script": name},
        )

        def step(action: str, arguments: dict[str, Any], text: str) -> None:
            recorder.step(action, arguments, text=text, screenshot=rig.screen().quantize(64))

        with recorder:
            hands = app.hands(rig, desktop.run, step, random.Random(name + seed))
            script(hands)
            hands.await_done()
            step("done", {}, "The task is done.")
            recorder.answer(success=True)


def _name(script: Script) -> str:
    return script.__name__.replace("_", "-")


if __name__ == "__main__":
    try:
        record_run(Path(sys.argv[1]), sys.argv[2], APPS[sys.argv[2].partition("-")[0]])
    except AfteractionError as error:
        sys.exit(str(error))
