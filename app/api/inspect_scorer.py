"""A scorer for Inspect. It needs the `inspect` extra."""

from typing import Literal

from anyio import to_thread
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from afteraction.schemas.errors import BundleRejected, UsageError

BUNDLE_KEY = "afteraction_bundle"
DIGEST_KEY = "afteraction_digest"


@scorer(metrics=[mean(), stderr()])
def bundle_scorer(rules: str | None = None, strict: bool | Literal["captured"] = False) -> Scorer:
    """Gives the `score_min` of the bundle that a sample's store or metadata names. An invalid one is unscored."""

    async def score(state: TaskState, target: Target) -> Score:
        # Inspect imports this module whenever it starts, so the scoring code is loaded only here.
        from afteraction.api.exports import summary_of
        from afteraction.api.scoring import score_bundle
        from afteraction.pipelines.intake.bundles import open_bundle

        bundle, digest = (state.store.get(key) or state.metadata.get(key) for key in (BUNDLE_KEY, DIGEST_KEY))
        if not bundle:
            raise UsageError(f"sample {state.sample_id} names no bundle; put its path in metadata[{BUNDLE_KEY!r}]")
        verdict = await to_thread.run_sync(lambda: score_bundle(bundle, rules=rules, strict=strict))
        if digest and digest != verdict.bundle_digest:
            with open_bundle(bundle) as opened:
                was_its_digest = digest in opened.earlier_digests()
            if not was_its_digest:
                raise BundleRejected(f"{bundle} is not the bundle that sample {state.sample_id} recorded; restore it")
        explanation, metadata = summary_of(verdict), verdict.model_dump(mode="json")
        if verdict.score_min is None:
            return Score.unscored(explanation=explanation, metadata=metadata)
        return Score(value=verdict.score_min, explanation=explanation, metadata=metadata)

    return score
