"""The Beam pipeline. An element is a whole unit of work, never an event.

It keeps to Create, GroupByKey and ParDo, which every runner has. Work and results travel as files in the
staging folder, so nothing depends on a runner's side outputs, metrics or limits on element size.
"""

import logging
import pickle
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from afteraction.pipelines.worker import Pool
from afteraction.schemas.errors import AfteractionError

# The pools of the local runs in this process, by staging folder.
LOCAL_POOLS: dict[Path, Pool] = {}


def result_path(work_path: Path) -> Path:
    return work_path.with_suffix(".result")


def _run_lane(lane: tuple[int, Iterable[str]]) -> Iterator[str]:
    for name in sorted(lane[1]):
        work_path = Path(name)
        work = pickle.loads(work_path.read_bytes())
        pool = LOCAL_POOLS.get(work_path.parent) or Pool(work)
        try:
            results: object = list(pool.run(work))
        except (AfteractionError, OSError) as error:
            # The driver reports it. Raised here, it would be retried and then wrapped in a traceback.
            results = error
        finally:
            if work_path.parent not in LOCAL_POOLS:
                pool.stop()
        draft = work_path.with_name(f"{uuid.uuid4().hex}.draft")
        draft.write_bytes(pickle.dumps(results))
        draft.replace(result_path(work_path))
        yield name


def run_graph(lanes: Sequence[tuple[int, Path]], options: Sequence[str]) -> None:
    """Runs each file's work. Those with one lane number run one after another."""
    pipeline = beam.Pipeline(options=PipelineOptions(list(options)))
    _ = (
        pipeline
        | "List the work" >> beam.Create([(lane, str(path)) for lane, path in lanes], reshuffle=False)
        | "Deal it out" >> beam.GroupByKey()
        | "Normalise and judge" >> beam.FlatMap(_run_lane)
    )
    result = pipeline.run()
    try:
        result.wait_until_finish()
    finally:
        # The Dask runner leaves its client open, which prints tracebacks once the scheduler is gone.
        if client := getattr(result, "client", None):
            client.close()


logging.getLogger("apache_beam").setLevel(logging.ERROR)
