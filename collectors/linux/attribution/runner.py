"""Tells apart what a runner did for the harness from what it did for the agent. OSWorld's guest server is one."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from afteraction.collectors.linux.attribution.trace import Traced
from afteraction.schemas.attribution import LoggedProcess, ProcessEvidence

# The harness reaches a browser's control port from outside the device through one of these.
_RELAYS = frozenset({"socat"})


class Periods:
    """Spans of time, which may overlap."""

    def __init__(self, spans_us: Iterable[tuple[int, int]]) -> None:
        ordered = sorted(spans_us)
        self._starts_us = [start for start, _ in ordered]
        self._latest_ends_us = list(accumulate((end for _, end in ordered), max))

    def __contains__(self, time_us: int | None) -> bool:
        if time_us is None:
            return False
        begun = bisect_right(self._starts_us, time_us)
        return begun > 0 and time_us <= self._latest_ends_us[begun - 1]


class Runner:
    """The process that the manifest names as its device's `runner`. Without one, it has started nothing."""

    def __init__(self, evidence: ProcessEvidence) -> None:
        self._periods = Periods(evidence.harness_periods_us)
        self._own_ids: set[str] = set()
        # Those that were set up before the trace began, with their forks.
        self._relay_ids: set[str] = set()
        # What it started for the harness, with all their descendants.
        self.harness_work: set[str] = set()
        for process_id, process in evidence.processes.items():
            was_running = process.attrs.get("was_running")
            is_a_relays_fork = process.known_by == "process.fork" and process.parent_id in self._relay_ids
            if was_running and process.pid == evidence.runner_pid:
                self._own_ids.add(process_id)
            elif is_a_relays_fork or (was_running and process.name in _RELAYS):
                self._relay_ids.add(process_id)
            elif process.parent_id in self.harness_work or (
                self.started(process) and process.started_us in self._periods
            ):
                self.harness_work.add(process_id)

    def is_itself(self, process_id: str) -> bool:
        return process_id in self._own_ids

    def started(self, process: LoggedProcess) -> bool:
        return process.parent_id in self._own_ids and not process.attrs.get("was_running")

    def acts_for_the_harness(self, event: Traced) -> bool:
        """Whether the runner or a relay did this itself, while the harness was at work."""
        is_a_servant = event.process_id in self._own_ids or event.process_id in self._relay_ids
        return is_a_servant and event.time_us in self._periods
