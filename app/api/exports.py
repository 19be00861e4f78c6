"""Events and scores, in the forms that other tools read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from afteraction.api.arguments import StrPath, store_location
from afteraction.api.display import to_json
from afteraction.api.results import write_result
from afteraction.api.stores import query_stream, stored_verdict
from afteraction.api.timelines import EventFilter, chosen_events
from afteraction.schemas.errors import UsageError
from afteraction.schemas.verdict import Verdict
from afteraction.system.scratch import scratch_folder
from afteraction.verifiers.analysis.queries import QUERYABLE_TABLES, RESULT_VIEWS, run_query
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.sql.sandbox import quote_name, quote_text
from afteraction.warehouse.storage import as_store_error, object_at, s3_url, storage_at
from afteraction.warehouse.store import Store

_UNDATED = "Time unknown; placed at the start of the episode"


@contextmanager
def _replacing(target: StrPath) -> Iterator[Path]:
    """Gives a local file that takes the target's place, on a disk or in S3, only once it is whole."""
    if url := s3_url(target):
        bucket, key = object_at(url)
        with scratch_folder() as scratch:
            yield scratch / "draft"
            with as_store_error(url, "write the export"):
                bucket.put({key: scratch / "draft"})
        return
    draft = Path(f"{target}.partial")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_lines(target: StrPath, records: Iterable[Any]) -> int:
    with _replacing(target) as draft, draft.open("w", encoding="utf-8") as file:
        return sum(bool(file.write(f"{to_json(record)}\n")) for record in records)


def _write_parquet(target: StrPath, batches: pa.RecordBatchReader) -> int:
    with _replacing(target) as draft, draft.open("wb") as file:
        return sum(write_result(batches, (), "parquet", file))


def export_query(query: str, file: StrPath, store: StrPath | None) -> int:
    """Writes a query's result as Parquet, and gives the number of rows."""
    with query_stream(query, store) as (batches, _):
        return _write_parquet(file, batches)


def export_tables(folder: StrPath, *, store: StrPath | None = None) -> dict[str, int]:
    """Writes every table and result view as `folder/NAME.parquet`, all as of one commit. Gives each one's rows."""
    written = {}
    with Store(store_location(store)) as opened:
        for name in sorted({*QUERYABLE_TABLES, *RESULT_VIEWS}):
            with run_query(opened, rulebook(), f"FROM {quote_name(name)}", is_timed=False) as (batches, _):
                written[name] = _write_parquet(f"{os.fspath(folder)}/{name}.parquet", batches)
    return written


def export_timesketch(episode: str, file: StrPath, *, store: StrPath | None = None) -> int:
    """Writes every event of an episode as Timesketch's JSON Lines, and gives their number."""
    query = f"""
        SELECT coalesce(nullif(message, ''), kind) AS message, coalesce(ts, started_at) AS datetime,
          if(ts IS NULL, {quote_text(_UNDATED)}, 'Event time') AS timestamp_desc,
          episode_id, device, source, kind, ref, in_window, process_name, process_command_line, url_full, user_name
        FROM ({chosen_events(episode, EventFilter(log_lines=True), store)}) JOIN episodes USING (episode_id)"""
    with query_stream(query, store, [episode]) as (batches, _):
        return _write_lines(file, (row for batch in batches for row in batch.to_pylist()))


def summary_of(verdict: Verdict) -> str:
    lines = [f"{verdict.status}: {verdict.score_min} to {verdict.score_max}"]
    if verdict.erased:
        return f"{lines[0]} (erased)"
    lines += [f"{item.id}: {item.reason}" for item in verdict.preconditions if not item.holds]
    lines += [f"{item.rule}: {item.reason}" for item in verdict.violations]
    return "\n".join(lines + [f"{item.id}: {item.reason}" for item in verdict.milestones])


def export_inspect(file: StrPath, *, store: StrPath | None = None, select: Selection | None = None) -> int:
    """Writes each `score_min` for Inspect's `precomputed_scores`, and gives their number.

    The labels `sample_id` and `epoch` name the sample; by default its id is the episode's.
    """
    with Store(store_location(store)) as opened:
        labels = {row["episode_id"]: row["labels"] for row in (select or Selection()).rows(opened)}
        texts = opened.verdicts(labels, ["verdict"])["verdict"].to_pylist()
    records: dict[tuple[str, str | None], dict[str, Any]] = {}
    for verdict in map(Verdict.model_validate_json, texts):
        if verdict.score_min is None or verdict.withdrawn:
            continue
        own = labels[verdict.episode_id]
        sample, epoch = own.get("sample_id", verdict.episode_id), own.get("epoch")
        if epoch is not None and not epoch.isdecimal():
            raise UsageError(f"{verdict.episode_id} has the label epoch={epoch!r}; Inspect takes a whole number")
        if (sample, epoch) in records:
            raise UsageError(f"two episodes are sample {sample!r} in one epoch; export one agent or run at a time")
        facts = verdict.model_dump(include={"episode_id", "status", "score_min", "score_max", "bundle_digest"})
        record = {"id": sample, "value": verdict.score_min, "explanation": summary_of(verdict), "metadata": facts}
        records[sample, epoch] = record | ({"epoch": int(epoch)} if epoch else {})
    return _write_lines(file, records.values())


def export_harbor(episode: str, folder: StrPath, *, store: StrPath | None = None, binary: bool = False) -> Path | None:
    """Writes `reward.json`, and the verdict beside it. Harbor leaves out a trial that has no reward file."""
    with Store(store_location(store)) as opened:
        verdict = stored_verdict(opened, episode)
    reward = Path(folder, "reward.json")
    counts = verdict.score_min is not None and not verdict.withdrawn
    place = storage_at(folder)
    if not counts and (stale := [name for name in ("reward.json", "reward.txt") if place.read(name) is not None]):
        remedy = f"Harbor would read one from {place.describe(stale[0])}; remove that file"
        raise UsageError(f"{episode} has no reward, but {remedy}")
    _write_lines(Path(folder, "reward-details.json"), [verdict])
    if not counts:
        return None
    _write_lines(reward, [{"reward": int(verdict.passed) if binary else verdict.score_min}])
    return reward
