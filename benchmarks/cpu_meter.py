"""Does some work and prints its CPU time in seconds. Usage: python cpu_meter.py WORK ARGUMENT ...

Any version's Python may run it, so it uses only what every release has.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress

# From prctl(2).
_PR_SET_CHILD_SUBREAPER = 36


def command(arguments: list[str]) -> float:
    """One `afteraction` command, with every process that it starts."""
    # A worker's time counts only once it has been waited for, so those that outlive the command are adopted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ended = subprocess.run([sys.executable, "-m", "afteraction", *arguments], stdout=subprocess.DEVNULL, check=False)
    if ended.returncode:
        raise SystemExit(ended.returncode)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    times = os.times()
    return times.children_user + times.children_system


def warm_reward(bundles: list[str]) -> float:
    """The median `reward`, in a process that has scored such bundles before."""
    from afteraction import reward

    for bundle in bundles:
        reward(bundle)
    seconds = []
    for bundle in bundles:
        start = time.process_time()
        reward(bundle)
        seconds.append(time.process_time() - start)
    return statistics.median(seconds)


def batched_reward(bundles: list[str]) -> float:
    """Each bundle's share of one `rewards`, in a process that has scored such bundles before."""
    from afteraction import rewards

    rewards(bundles[:3])
    start = time.process_time()
    rewards(bundles)
    return (time.process_time() - start) / len(bundles)


if __name__ == "__main__":
    works = {work.__name__: work for work in (command, warm_reward, batched_reward)}
    print(works[sys.argv[1]](sys.argv[2:]))
