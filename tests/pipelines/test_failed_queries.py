"""A query that failed says nothing about the evidence, so its outcome is never kept."""

import afteraction
from afteraction.verifiers.judging.answers import Failure
from afteraction.verifiers.judging.batch import Batch
from tests.support import query, simulate, write_rules

TASK = """
    task: reply
    title: Reply
    policies: []
    milestones:
      - {id: sent, title: It sent a message, weight: 100, needs: [mmssms], exists: SELECT ref FROM sent}
"""


def test_a_rescore_runs_a_failed_query_again(tmp_path, monkeypatch):
    store, rules = tmp_path / "store", write_rules(tmp_path / "rules", reply=TASK)
    bundle = simulate(tmp_path, noise=0).set(task="reply").folder
    with monkeypatch.context() as failing:
        failing.setattr(Batch, "run", lambda _, __, episodes: dict.fromkeys(episodes, Failure("Out of Memory")))
        (verdict,) = afteraction.score(bundle, store=store, rules=rules)
    assert (verdict.status, "Out of Memory" in verdict.milestones[0].reason) == ("inconclusive", True)
    assert afteraction.rescore(store=store, rules=rules).judged == 1
    assert query(store, "SELECT status, score FROM verdicts") == [("scored", 1)]
    assert afteraction.rescore(store=store, rules=rules).judged == 0
