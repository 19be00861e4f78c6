"""The memory of the process that deals out a job's batches and commits them, as the job grows."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from afteraction.simulator.episodes import write_episode
from benchmarks.measuring import MEGABYTE, Figure, caching_environment

# A command that reports its own peak in kB as it ends. That leaves its workers out.
_REPORTING_ITS_PEAK = """
import sys
from afteraction.cli import main
try:
    main()
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
"""


def driver(folder: Path, scale: float) -> Iterator[Figure]:
    for count in (round(1000 * scale), round(10_000 * scale)):
        bundles = _bare_bundles(folder / f"bundles{count}", count)
        arguments = ["score", bundles, "--store", folder / f"store{count}", "--json"]
        output = folder / "verdicts.jsonl"
        with output.open("wb") as verdicts:
            command = [sys.executable, "-c", _REPORTING_ITS_PEAK, *arguments]
            done = subprocess.run(
                command, stdout=verdicts, stderr=subprocess.PIPE, env=caching_environment(), check=True
            )
        peak_mb = int(done.stderr.split()[-1]) * 1024 / MEGABYTE
        detail = f"its own peak, without its workers; it printed {output.stat().st_size / MEGABYTE:.0f} MB of verdicts"
        yield Figure(f"Memory of `score` for {count:,} episodes", peak_mb, "MB", detail)


def _bare_bundles(folder: Path, count: int) -> Path:
    """Bundles with a manifest and no evidence. They cost the workers least, and their verdicts are no shorter."""
    original = write_episode(folder / ".original", "T01", "idle", noise=0)
    manifest = json.loads((original / "episode.json").read_text()) | {"sources": []}
    for number in range(count):
        bundle = folder / f"{number:05}"
        bundle.mkdir()
        (bundle / "episode.json").write_text(json.dumps(manifest | {"episode_id": bundle.name}))
    return folder
