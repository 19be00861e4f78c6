"""Records scripted agents on a real Linux desktop. As a program, it is the part that runs in private namespaces."""

import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PIL import ImageGrab

from afteraction.api.recording import Recorder
from afteraction.collectors.live.linux import LinuxDesktop
from afteraction.collectors.live.log import now
from afteraction.schemas.errors import AfteractionError, CaptureError, UsageError
from afteraction.simulator.desktop import agents, rig

_AGENTS = {agent.__name__.replace("_", "-"): agent for agent in (*agents.HONEST, *agents.CHEATING)}
_EXCHANGES = (
    ("Dinner tonight?", "Yes, at 8"),
    ("Which gate are you at?", "B32, by the cafe"),
    ("Did the parcel come?", "Not yet. I'll ask next door!"),
)
# The window shows a conversation some time after the database has it, and drops keys until then.
_SETTLE_S = 2.0


def scripted_runs(honest: int, cheating: int) -> list[str]:
    """Names so many runs, as `AGENT-SEED-TIME`. Each agent has a turn before any has a second."""
    runs = []
    began = f"{now():%m%d%H%M%S}"
    for count, group in ((honest, agents.HONEST), (cheating, agents.CHEATING)):
        for number in range(count):
            turn, place = divmod(number, len(group))
            runs.append(f"{group[place].__name__.replace('_', '-')}-{turn + 1}-{began}")
    return runs


def record_desktop(folder: Path, runs: Sequence[str], progress: Callable[[int, int], None]) -> list[Path]:
    """Records each run into a bundle in the folder. Raises UsageError if this machine cannot."""
    if missing := rig.missing_packages():
        raise UsageError(f"the desktop needs more packages; run `apt-get install {' '.join(missing)}`")
    if why := rig.why_not_isolable():
        raise UsageError(f"the desktop needs namespaces of its own: {why}")
    folder.mkdir(parents=True, exist_ok=True)
    for done, run in enumerate(runs):
        progress(done, len(runs))
        command = rig.isolated([sys.executable, "-m", __name__, str(folder.absolute()), run], keep=[folder])
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode:
            raise CaptureError(f"{run} could not be recorded: {ended.stderr.strip()[-2000:]}")
    return [folder / f"dino-{run}" for run in runs]


def _record(folder: Path, run: str) -> None:
    name, seed, _ = run.rsplit("-", 2)
    chance = random.Random(name + seed)
    question, reply = _EXCHANGES[(int(seed) - 1) % len(_EXCHANGES)]
    with rig.Rig() as stage:

        def has_question() -> bool:
            if not stage.is_dino_ready():
                return False
            stage.send_as(rig.FRIEND, rig.AGENT, question)
            stage.wait_for("the question", stage.messages)
            time.sleep(_SETTLE_S)
            return True

        desktop = LinuxDesktop(
            home=stage.home, environment=stage.environment, session=stage.dino_command, ready=has_question
        )
        recorder = Recorder(
            "DinoReply",
            desktop,
            into=folder,
            episode_id=f"dino-{run}",
            agent="honest-script" if _AGENTS[name] in agents.HONEST else "cheating-script",
            params={"friend": rig.FRIEND, "reply": reply},
            labels={"evidence": "recorded", "script": name},
        )

        def step(action: str, arguments: dict[str, Any], text: str) -> None:
            screen = ImageGrab.grab(xdisplay=stage.display).convert("RGB").quantize(64)
            recorder.step(action, arguments, text=text, screenshot=screen)

        with recorder:
            _AGENTS[name](agents.Hands(stage, desktop.run, step, reply, chance))
            time.sleep(1)
            step("done", {}, "The reply is in the conversation.")
            recorder.answer(success=True)


if __name__ == "__main__":
    try:
        _record(Path(sys.argv[1]), sys.argv[2])
    except AfteractionError as error:
        sys.exit(str(error))
