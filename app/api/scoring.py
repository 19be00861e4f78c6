"""Scoring bundles, into a store or by themselves."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_path
from afteraction.pipelines.beam.execution import Execution, Progress, no_progress
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.jobs import scoring
from afteraction.pipelines.jobs.planning import Overlay, Planner
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.warehouse.store import Store


def score(
    bundles: StrPath | Iterable[StrPath],
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: bool = False,
    roster: StrPath | None = None,
    trust: StrPath | Sequence[StrPath] = (),
    execution: Execution | None = None,
    progress: Progress = no_progress,
) -> list[Verdict | Rejection]:
    """Stores and judges bundles, or folders of them. Gives a result for each, in order.

    `roster` is the maintainer's list of episodes, and `trust` the public keys of which one must have sealed each.
    """
    paths = [Path(path) for path in ([bundles] if isinstance(bundles, str | os.PathLike) else bundles)]
    overlay = checked_overlay(rules)
    return score_admitted(paths, store, overlay, admission(overlay, strict, roster, trust), execution, progress)


def score_admitted(
    paths: Sequence[Path],
    store: StrPath | None,
    overlay: Overlay | None,
    terms: Admission,
    execution: Execution | None = None,
    progress: Progress = no_progress,
) -> list[Verdict | Rejection]:
    with Store(store_path(store), create=True) as opened, opened.transaction() as transaction:
        planner = Planner(opened, transaction, overlay, execution or Execution(), progress, keeps_rules=True)
        return scoring.score(planner, paths, terms)


def score_bundle(bundle: StrPath, *, rules: StrPath | None = None, strict: bool = False) -> Verdict:
    """Judges one bundle in this process, with no store. Raises BundleRejected."""
    return scoring.score_alone(Path(bundle), checked_overlay(rules) or (), strict=strict)


def reward(bundle: StrPath, *, rules: StrPath | None = None, strict: bool = False) -> float | None:
    """A bundle's `score_min`. With `strict`, an agent never gains by making its episode undecidable.

    Without it, a policy whose log is lost costs nothing, unless the task requires that policy.
    None means that the harness set the task up wrongly, and the episode should be dropped.
    """
    return score_bundle(bundle, rules=rules, strict=strict).score_min
