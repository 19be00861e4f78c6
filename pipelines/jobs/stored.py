"""Judges stored episodes again: from their tables, or where those will not do, from their raw files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

from afteraction.collectors.generic.folder_survey import without_backslashes
from afteraction.pipelines.intake.bundles import Bundle, read_folder
from afteraction.pipelines.jobs.job import Receipt
from afteraction.pipelines.jobs.rule_choice import RuleChoice
from afteraction.pipelines.pool import Tick
from afteraction.pipelines.scorer import Judged, Scorer, scorer_for
from afteraction.schemas.errors import BundleRejected, StoreError
from afteraction.schemas.tables import TABLES_VERSION
from afteraction.schemas.values import bundle_path
from afteraction.schemas.verdict import Amendment, Strictness
from afteraction.system.scratch import scratch_folder
from afteraction.verifiers.compiling.plans import apps_digest, episode_scope, plan_of
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.judge import Request, files_by_episode, params_of
from afteraction.verifiers.loading.rulebook import Overlay, Rulebook, rulebook
from afteraction.warehouse.evidence import Vault
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace

_STANDING_COLUMNS = ("task", "strict", "strict_captured", "rules", "rules_digest", "inputs_digest", "erased_at")


@dataclass(frozen=True)
class Terms:
    """How stored episodes are to be judged."""

    overlay: Overlay | None = None
    # Unless rules are given, each episode keeps those that last judged it, even if the store remembers others.
    keeps_rules: bool = False
    # An episode keeps its own strictness if that is greater.
    strict: Strictness = False
    # Judge every episode, and reuse no outcome.
    afresh: bool = False
    # Derive every episode's tables again.
    rebuild: bool = False
    # Amendments that are about to be committed.
    amendments: tuple[Amendment, ...] = ()


def out_of_date(
    store: Store, episodes: Collection[str], terms: Terms, *, with_outcomes: bool = True
) -> dict[Overlay, list[Request]]:
    """A request for each of the episodes whose verdict is out of date, under the rules that it is to be judged by."""
    choice = RuleChoice(store, terms.overlay, keeps_rules=terms.keeps_rules)
    pending: dict[str, list[Amendment]] = {}
    for amendment in terms.amendments:
        pending.setdefault(amendment.episode_id, []).append(amendment)
    is_forced = terms.afresh or terms.rebuild
    columns = (*_STANDING_COLUMNS, "outcomes") if with_outcomes and not is_forced else _STANDING_COLUMNS
    found: dict[Overlay, list[Request]] = {}
    for standing in store.verdicts(episodes, columns).to_pylist() if episodes else ():
        if standing["erased_at"]:
            continue
        episode_id = standing["episode_id"]
        overlay = choice.for_stored(standing["task"], standing["rules"])
        amendments = (*store.state.amendments.get(episode_id, ()), *pending.get(episode_id, ()))
        request = Request(episode_id, _strictness(terms.strict, standing), amendments, standing.get("outcomes"))
        digests = (plan_of(rulebook(overlay), standing["task"]).digest, request.inputs_digest)
        if is_forced or digests != (standing["rules_digest"], standing["inputs_digest"]):
            found.setdefault(overlay, []).append(request)
    return found


def _strictness(asked: Strictness, standing: Mapping[str, Any]) -> Strictness:
    if asked is True or standing["strict"]:
        return True
    return "captured" if asked or standing["strict_captured"] else False


def judge_stored(
    store: Store,
    episodes: Collection[str],
    terms: Terms,
    space: Workspace | None,
    receipt: Receipt,
    tick: Tick,
    threads: int | None,
) -> None:
    """Judges those of the episodes that are out of date, and adds them to the receipt."""
    for overlay, requests in out_of_date(store, episodes, terms).items():
        scorer = scorer_for(overlay)
        ids = [request.episode_id for request in requests]
        unfit = set(ids) if terms.rebuild else _with_unfit_tables(store, requests, scorer.book)
        if fit := [request for request in requests if request.episode_id not in unfit]:
            pictures = Pictures(store.vault.read, store.measurements)
            tables = store.tables_of([request.episode_id for request in fit])
            receipt.add(Judged(scorer.judge(fit, tables, pictures, threads), pictures.measured), store.state.run)
            tick(len(fit))
        if unfit:
            chosen = [request for request in requests if request.episode_id in unfit]
            _derive_again(store, scorer, chosen, space, receipt, tick, threads)
        if space:
            rules = space.keep_bytes(scorer.book.encoded)
            for episode_id in receipt.read_at.keys() & ids:
                receipt.evidence.setdefault(episode_id, set()).add(rules)


def _with_unfit_tables(store: Store, requests: Sequence[Request], book: Rulebook) -> set[str]:
    """Today's rules would read an older layout's missing tables as empty, and so clear what they should catch."""
    unfit = set()
    amendments = {request.episode_id: request.amendments for request in requests}
    columns = ["episode_id", "task", "params", "tables_version", "is_provisional", "apps_digest"]
    for row in store.read("episodes", amendments, columns).to_pylist():
        scope = episode_scope(book, row["task"], params_of(row, amendments[row["episode_id"]]))
        names_other_apps = row["apps_digest"] != apps_digest(scope)
        if row["tables_version"] != TABLES_VERSION or row["is_provisional"] or names_other_apps:
            unfit.add(row["episode_id"])
    return unfit


def _derive_again(
    store: Store,
    scorer: Scorer,
    requests: Sequence[Request],
    space: Workspace | None,
    receipt: Receipt,
    tick: Tick,
    threads: int | None,
) -> None:
    tables = store.tables_of([request.episode_id for request in requests])
    described = {row["episode_id"]: row for row in tables("episodes").to_pylist()}
    files = files_by_episode(tables)
    with scorer.batch(space.folder if space else None) as batch:
        for request in requests:
            row = described[request.episode_id]
            try:
                with batch.holding(_restored(store.vault, files[request.episode_id], row)) as bundle:
                    episode = batch.normalise(
                        bundle, scorer.book.tasks[row["task"]].rule, params_of(row, request.amendments)
                    )
                    batch.ask(replace(request, earlier_outcomes=None), episode)
            except (BundleRejected, StoreError) as error:
                receipt.failures[request.episode_id] = str(error)
            else:
                receipt.evidence[episode.id] = (
                    set(map(space.keep_bytes, episode.extracted.values())) if space else set()
                )
            tick(1)
        receipt.add(batch.judge(as_segment=bool(space), threads=threads, known=store.measurements), store.state.run)


@contextmanager
def _restored(vault: Vault, files: Mapping[str, str | None], episode: Mapping[str, Any]) -> Iterator[Bundle]:
    """Restores a bundle, with the agent, params and submitter that were recorded at intake. Its files lack those."""
    with scratch_folder() as folder:
        restore_files(vault, files, folder)
        bundle = read_folder(folder)
        recorded = {
            "agent": episode["agent"],
            "params": orjson.loads(episode["params"]),
            "labels": orjson.loads(episode["labels"]),
        }
        manifest = bundle.manifest.model_copy(update=recorded)
        bundle = replace(bundle, manifest=manifest, stored_digest=episode["bundle_digest"])
        yield replace(bundle, sealed_by=episode["sealed_by"], submitter=episode["submitter"])


def restore_files(vault: Vault, files: Mapping[str, str | None], folder: Path) -> None:
    """Writes an episode's raw files back, given each one's hash by path."""
    for path, sha256 in files.items():
        target = folder / bundle_path(without_backslashes(path))
        if sha256 is None:
            target.mkdir(parents=True, exist_ok=True)
        else:
            vault.restore(sha256, target)
