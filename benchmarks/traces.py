"""How the time to judge a traced desktop grows with its trace."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import afteraction
from benchmarks.measuring import Figure

_START_S = 1_798_000_000
_TASK = """
task: traced
title: Anything
idle_is_right: true
requires: [through-the-gui, effect-from-the-app]
policy_constants:
  through-the-gui: {apps: [/usr/bin/notes], data: [~/notes]}
  effect-from-the-app: {program: /usr/bin/notes, data_folder: ~/notes}
milestones: [{id: any, title: Anything, weight: 100, exists: FROM devices}]
"""


def _write_bundle(folder: Path, events: int) -> Path:
    """The app saves one file after another, while the agent starts programs that rename files of their own."""
    calls = [(1, "### calls execve,openat,connect"), (1, 'execve("/usr/bin/notes", ["notes"], 0x1) = 0')]
    for number in range(2, events // 4):
        path = f"/home/a/notes/{number}"
        calls.append((1, f'openat(AT_FDCWD, "{path}", O_WRONLY|O_CREAT) = 3<{path}>'))
        calls.append((number, 'execve("/usr/bin/mv", ["mv"], 0x1) = 0'))
        calls.append((number, f'rename("/tmp/{number}", "/tmp/{number}.old") = 0'))
        calls.append((number, "+++ exited with 0 +++"))
    calls.append((1, "+++ exited with 0 +++"))
    lines = [f"{pid} {_START_S + place / 1e4:.6f} {text}" for place, (pid, text) in enumerate(calls, -2)]
    manifest = {
        "format": 1,
        "episode_id": f"trace-{events}",
        "task": "traced",
        "started_at": "2026-12-23T04:26:40Z",
        "ended_at": "2026-12-23T04:36:40Z",
        "devices": {"pc": {"platform": "linux"}},
        "sources": [{"kind": "strace", "device": "pc", "path": "strace.txt"}],
    }
    folder.mkdir()
    (folder / "strace.txt").write_text("\n".join(lines))
    (folder / "episode.json").write_text(json.dumps(manifest))
    return folder


def traces(scratch: Path, scale: float) -> Iterator[Figure]:
    rules = scratch / "task.yaml"
    rules.write_text(_TASK)
    sizes = (100, int(16_000 * scale), int(160_000 * scale))
    seconds = []
    for events in sizes:
        bundle = _write_bundle(scratch / str(events), events)
        start = time.process_time()
        afteraction.score_bundle(bundle, rules=rules)
        seconds.append(time.process_time() - start)
    detail = f"{seconds[2]:.1f} s for {sizes[2]:,} events, {seconds[1]:.1f} s for {sizes[1]:,}"
    yield Figure("Ten times the trace", seconds[2] / seconds[1], "x the CPU time", detail)
