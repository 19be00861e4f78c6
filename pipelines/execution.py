"""Where a job runs, and the Beam options for that."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from afteraction.schemas.errors import UsageError

# Told how many episodes are done, and of how many.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Execution:
    """Where work runs. Every worker needs afteraction, and must reach the bundles and the store."""

    # `local`, `dask`, or the name of any other Beam runner.
    runner: str = "local"
    # The address of the Dask scheduler.
    scheduler: str | None = None
    # How many units of work run at once. Default: one for each local core.
    workers: int | None = None
    # Further Beam pipeline options, as on a command line.
    options: tuple[str, ...] = ()

    @property
    def is_local(self) -> bool:
        return self.runner.lower() == "local"

    @property
    def width(self) -> int:
        return self.workers or _cores()

    def pipeline_options(self, lanes: int) -> list[str]:
        if (self.runner.lower() == "dask") != bool(self.scheduler):
            raise UsageError("--runner dask and --scheduler ADDRESS go together; give both or neither")
        if self.is_local:
            # DirectRunner would download Prism, and FnApiRunner's other modes listen on every interface.
            # Its threads here only wait for child processes.
            chosen = ["--runner=FnApiRunner", "--direct_running_mode=in_memory", f"--direct_num_workers={lanes}"]
        elif self.scheduler:
            runner = "apache_beam.runners.dask.dask_runner.DaskRunner"
            chosen = [f"--runner={runner}", f"--dask_client_address={self.scheduler}", "--dask_partition_size=1"]
        else:
            chosen = [f"--runner={self.runner}"]
        return [*chosen, *self.options]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
