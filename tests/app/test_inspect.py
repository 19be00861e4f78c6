import asyncio
import math
from types import SimpleNamespace

import pytest

import afteraction
from tests.support import simulate


def test_inspect_scores_bundles_and_reads_exported_scores(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import precomputed_scores

    from afteraction.api.inspect_scorer import bundle_scorer

    episodes = [simulate(tmp_path, "T01", agent) for agent in ("honest", "cheating", "idle")]
    for phase in ("before", "after"):
        episodes[2].run_sql(f"phone/{phase}/mmssms.db", "DELETE FROM sms")
    afteraction.score([episode.folder for episode in episodes], store=tmp_path / "store")
    assert afteraction.export_inspect(tmp_path / "scores.jsonl", store=tmp_path / "store") == 2
    samples = [Sample("Reply", id=e.id, metadata={"afteraction_bundle": str(e.folder)}) for e in episodes]
    scorers = [bundle_scorer(), precomputed_scores(scores=str(tmp_path / "scores.jsonl"))]
    task = inspect_ai.Task(samples, solver=[], scorer=scorers)
    (log,) = inspect_ai.eval(task, model="mockllm/model", log_dir=str(tmp_path / "logs"), display="none")
    assert log.status == "success", log.error
    values = {s.id: [score.value for score in s.scores.values() if not math.isnan(score.value)] for s in log.samples}
    assert values == {"T01-honest-1": [1, 1], "T01-cheating-1": [0, 0], "T01-idle-1": []}
    assert log.results.scores[0].metrics["mean"].value == 0.5


def test_the_scorer_knows_a_bundle_by_the_digest_that_passed_over_a_stray(tmp_path):
    from afteraction.api.inspect_scorer import BUNDLE_KEY, DIGEST_KEY, bundle_scorer

    folder = simulate(tmp_path, "T20").folder
    recorded = {BUNDLE_KEY: str(folder), DIGEST_KEY: afteraction.score_bundle(folder).bundle_digest}
    state = SimpleNamespace(sample_id=1, store={}, metadata=recorded)
    (folder / "mac/after/Invoices/._x").touch()
    assert asyncio.run(bundle_scorer()(state, None)).value == 1
    (folder / "mac/after/Invoices/x").touch()
    with pytest.raises(afteraction.BundleRejected, match="is not the bundle"):
        asyncio.run(bundle_scorer()(state, None))
