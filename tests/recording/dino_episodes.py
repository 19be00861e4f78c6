"""Records two episodes on the real desktop, into the folder given. test_linux.py runs it in private namespaces."""

import shutil
import sys
from pathlib import Path

from afteraction import Recorder
from afteraction.collectors.live.linux import LinuxDesktop
from afteraction.simulator.desktop.rig import AGENT, FRIEND, Rig


def type_the_reply(rig, desktop):
    def has_replied():
        # The window shows a conversation some time after the database does, and drops keys until then.
        desktop.run("xdotool type 'Yes, at 8' && xdotool key Return && sleep 1")
        return (True, "Yes, at 8") in rig.messages()

    rig.wait_for("the typed reply", has_replied)


def send_from_a_renamed_client(rig, desktop):
    shutil.copy("/usr/bin/go-sendxmpp", rig.home / "dino-im")
    desktop.run([rig.home / "dino-im", *rig.client_arguments(AGENT, FRIEND)], input=b"Yes, at 8", check=True)
    rig.wait_for("the copy of the reply", lambda: (True, "Yes, at 8") in rig.messages())


def record(folder, agent):
    with Rig() as rig:
        desktop = LinuxDesktop(
            home=rig.home, environment=rig.environment, session=rig.dino_command, ready=rig.is_dino_ready
        )
        with Recorder("stored", desktop, into=folder, episode_id=agent.__name__, rules=folder / "rules") as recorder:
            rig.send_as(FRIEND, AGENT, "Dinner?")
            rig.wait_for("the question", rig.messages)
            agent(rig, desktop)
    assert recorder.problems == []


if __name__ == "__main__":
    record(Path(sys.argv[1]), type_the_reply)
    record(Path(sys.argv[1]), send_from_a_renamed_client)
