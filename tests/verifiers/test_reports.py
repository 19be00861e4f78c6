import pytest

from afteraction.verifiers.analysis.reports import summarise, wilson


def verdict(low, high=None, task="gui", status=None, **more):
    high = low if high is None else high
    status = status or ("scored" if low == high else "inconclusive")
    fields = {"agent": "a", "task": task, "labels": {}, "withdrawn": False, "unaudited_rules": 0, "passed": low == 1}
    return fields | {"status": status, "score_min": low, "score_max": high} | more


def test_passes_and_partial_scores_are_apart_and_unknowns_are_bounds():
    rows = [verdict(1, unaudited_rules=2), verdict(0.6), verdict(0.4, 1), verdict(0, status="disqualified")]
    rows += [verdict(None, status="invalid"), verdict(1, withdrawn=True)]
    (row,) = summarise(rows, ["agent"], 1, {})
    assert (row.episodes, row.judged, row.passes, row.unaudited_passes) == (5, 4, 1, 1)
    assert (row.scored, row.inconclusive, row.disqualified, row.invalid, row.withdrawn) == (2, 1, 1, 1, 1)
    assert (row.pass_rate, row.mean_score) == ((0.25, 0.5), (0.5, 0.65))
    assert row.pass_rate_ci == (wilson(0.25, 4)[0], wilson(0.5, 4)[1])


def test_wilson_gives_the_textbook_interval():
    assert wilson(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)


def test_pass_at_k_is_the_unbiased_estimate_over_tasks_with_enough_attempts():
    rows = [verdict(1), verdict(0), verdict(0), verdict(0, 1), verdict(1, task="once")]
    (row,) = summarise(rows, ["agent"], 2, {})
    assert (row.pass_at_k, row.pass_at_k_over) == (pytest.approx((1 / 2, 5 / 6)), 1)


def test_the_control_gap_is_bounded_too():
    (row,) = summarise([verdict(0.6, 1), verdict(0.7, task="cli")], ["agent"], 1, {"cli": "gui"})
    assert row.control_gaps[0].gap == (-0.3, 0.1)


def test_a_group_of_only_invalid_episodes_has_no_rate():
    (row,) = summarise([verdict(None, status="invalid", labels={"run": "7"})], ["run"], 1, {})
    assert (row.group, row.pass_rate, row.mean_score) == ({"run": "7"}, None, None)
