"""Scoring as steps of your own Beam pipeline.

job = score_job(store="store")
pipeline | beam.Create(paths) | ScoreBundles(job) | Commit(job) | beam.Map(print)
"""

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_location
from afteraction.pipelines.beam import Commit, RebuildEpisodes, RescoreEpisodes, ScoreBundles
from afteraction.pipelines.execution import Execution
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.jobs.stored import Terms
from afteraction.schemas.verdict import Strictness
from afteraction.warehouse.store import Store

__all__ = ["Commit", "RebuildEpisodes", "RescoreEpisodes", "ScoreBundles", "rescore_job", "score_job"]


def score_job(
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: Strictness = False,
    workers: int | None = None,
) -> ScoreJob:
    """The settings for `ScoreBundles`. With no `store`, nothing is kept. `workers` sizes the batches."""
    overlay = checked_overlay(rules)
    location = None if store is None else _located(store, create=True)
    terms = admission(overlay, strict, None, ())
    width = Execution(workers=workers).width
    return ScoreJob(store=location, overlay=overlay, admission=terms, workers=width, threads=1)


def rescore_job(
    *,
    store: StrPath,
    rules: StrPath | None = None,
    afresh: bool = False,
    rebuild: bool = False,
    workers: int | None = None,
) -> RescoreJob:
    """The settings for `RescoreEpisodes`, or with `rebuild` of `RebuildEpisodes`."""
    overlay = checked_overlay(rules)
    location = _located(store, create=False)
    terms = Terms(afresh=afresh, rebuild=rebuild)
    width = Execution(workers=workers).width
    return RescoreJob(store=location, overlay=overlay, terms=terms, workers=width, threads=1)


def _located(store: StrPath, *, create: bool) -> str:
    with Store(store_location(store), create=create) as opened:
        return opened.location
