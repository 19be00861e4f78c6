"""Looking into a store, and looking after it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from afteraction.api.arguments import StrPath, store_location
from afteraction.api.deeds import Deed, deeds_of
from afteraction.collectors.raw import raw_records
from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import SIDE_FILES
from afteraction.pipelines.execution import Progress, no_progress
from afteraction.pipelines.jobs.replacements import files_as_of
from afteraction.pipelines.jobs.rule_choice import remembered_overlay
from afteraction.pipelines.jobs.stored import restore_files
from afteraction.schemas.errors import StoreError, UsageError
from afteraction.schemas.verdict import Evidence, Verdict
from afteraction.system.scratch import scratch_folder
from afteraction.verifiers.analysis.queries import run_query
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse import backups, compaction, integrity
from afteraction.warehouse.storage import as_store_error, s3_url, storage_at
from afteraction.warehouse.store import Store


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    # The raw record behind each piece of evidence, by ref.
    raw: Mapping[str, str]
    # Rows of `problems`.
    problems: tuple[Mapping[str, object], ...]
    # Who did what. Empty for a verdict on a bundle that has since been replaced.
    deeds: tuple[Deed, ...] = ()


@contextmanager
def query_stream(
    query: str, store: StrPath | None, episodes: Collection[str] | None = None
) -> Iterator[tuple[pa.RecordBatchReader, set[str]]]:
    with (
        Store(store_location(store)) as opened,
        run_query(opened, rulebook(remembered_overlay(opened)), query, episodes) as result,
    ):
        yield result


def sql(query: str, *, store: StrPath | None = None) -> pa.Table:
    """Runs one read-only query over the whole store. Raises QueryError."""
    with query_stream(query, store) as (batches, _):
        return batches.read_all()


def episode_sql(query: str, episode: str, store: StrPath | None) -> pa.Table:
    """Runs a query that names one episode, and reads only the files that hold it."""
    with query_stream(query, store, [episode]) as (batches, _):
        return batches.read_all()


def explain(episode: str, *, store: StrPath | None = None, run: int | None = None, full: bool = False) -> Explanation:
    """An episode's verdict, now or as it stood after a run, with the raw records behind it.

    Long records are cut short, unless `full`.
    """
    with Store(store_location(store)) as opened:
        verdict = stored_verdict(opened, episode, run)
        raw = stored_records(opened, episode, {item.ref for item in evidence_of(verdict)}, run=run, full=full)
        problems = opened.read("problems", [episode]).to_pylist()
        is_current = opened.read("episodes", [episode])["bundle_digest"][0].as_py() == verdict.bundle_digest
        return Explanation(verdict, raw, tuple(problems), tuple(deeds_of(opened, episode) if is_current else ()))


def stored_verdict(store: Store, episode: str, run: int | None = None) -> Verdict:
    store.require_episode(episode)
    store.require_run(run)
    found = store.verdicts([episode], ["verdict"], run)["verdict"].to_pylist()
    if not found:
        raise StoreError(f"{episode} had no verdict yet in run {run}; give a later run")
    return Verdict.model_validate_json(found[0])


def evidence_of(verdict: Verdict) -> list[Evidence]:
    violations = (*verdict.violations, *verdict.waived)
    cited = [check.evidence for check in verdict.milestones] + [check.evidence for check in verdict.preconditions]
    cited += [item.evidence for item in verdict.unaudited] + [(*item.evidence, *item.chain) for item in violations]
    cited.append(verdict.notices)
    return [item for items in cited for item in items]


def stored_records(
    store: Store, episode: str, refs: set[str], *, run: int | None = None, full: bool = False
) -> dict[str, str]:
    """The raw text of those refs that name a record of the episode's."""
    files = files_as_of(store, episode, run)
    by_file: dict[str, list[str]] = {}
    for ref in refs:
        if names := [name for name in files if ref.startswith(name) and ref[len(name) :][:1] in (":", "#", "/")]:
            by_file.setdefault(max(names, key=len), []).append(ref)
    records = {
        row["path"]: f"a file of {row['size']:,} bytes, with SHA-256 {row['sha256']}"
        for row in store.read("evidence", [episode]).to_pylist()
        if row["path"] in refs and row["sha256"] and row["sha256"] == files.get(row["path"])
    }
    for name, its_refs in by_file.items():
        with scratch_folder() as scratch:
            together = (name, *(name + suffix for suffix in SIDE_FILES))
            restore_files(store.vault, {path: files[path] for path in together if path in files}, Path(scratch))
            records |= raw_records(Source(path=Path(scratch, name), name=name), its_refs, full=full)
    return records


def export_bundle(episode: str, folder: StrPath, *, store: StrPath | None = None, run: int | None = None) -> Path:
    """Writes an episode's original files into a new or empty folder, byte for byte.

    If its bundle was replaced, `run` chooses the one that it had after that run.
    """
    url = s3_url(folder)
    target = Path(folder)
    with Store(store_location(store)) as opened, as_store_error(url or target, "write the bundle"):
        opened.require_evidence(episode)
        if (not url and target.is_file()) or storage_at(folder).top_names():
            raise UsageError(f"{url or target} is not empty; give a new folder")
        files = files_as_of(opened, episode, run)
        if not url:
            restore_files(opened.vault, files, target)
            return target
        with scratch_folder() as scratch:
            # A bucket has no empty folders, and an empty one is evidence.
            kept = {path if sha256 else f"{path}.keep": sha256 for path, sha256 in files.items()}
            restore_files(opened.vault, files, scratch)
            for path in kept.keys() - files.keys():
                (scratch / path).touch()
            storage_at(url).put({path: scratch / path for path in kept})
    return target


def verify(
    *, store: StrPath | None = None, head: str | None = None, progress: Progress = no_progress
) -> integrity.Integrity:
    """Rechecks every stored byte. With `head`, also that history up to that digest is unchanged."""
    return integrity.verify(store_location(store), head, progress)


def compact(*, store: StrPath | None = None) -> compaction.Compaction:
    """Merges small segments. Readers that are under way keep the files that they started with."""
    with Store(store_location(store)) as opened:
        return compaction.compact(opened)


def backup(target: StrPath, *, store: StrPath | None = None, progress: Progress = no_progress) -> backups.Backup:
    """Makes a folder or an S3 prefix a copy of the store as it stands, copying only what it lacks.

    It is safe beside writers. The copy is itself a store. Raises StoreError if the target holds anything else.
    """
    if not str(target):
        raise UsageError("the backup's target is empty; give a folder or an s3:// URL")
    with Store(store_location(store)) as opened:
        return backups.back_up(opened, store_location(target), progress)
