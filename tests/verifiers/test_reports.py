import pytest

import afteraction
from afteraction.verifiers.analysis.comparisons import compare_agents
from afteraction.verifiers.analysis.reports import summarise
from afteraction.verifiers.analysis.tallies import Tally


def verdict(low, high=None, task="gui", status=None, agent="a", **more):
    high = low if high is None else high
    status = status or ("scored" if low == high else "inconclusive")
    return Tally(agent=agent, task=task, status=status, passed=low == 1, score_min=low, score_max=high, **more)


def test_passes_and_partial_scores_are_apart_and_unknowns_are_bounds():
    rows = [verdict(1, is_unaudited=True), verdict(0.6), verdict(0.4, 1), verdict(0, status="disqualified")]
    rows += [verdict(None, status="invalid"), verdict(1, withdrawn=True)]
    (row,) = summarise(rows, ["agent"], 1, {})
    assert (row.episodes, row.judged, row.passes, row.unaudited_passes) == (5, 4, 1, 1)
    assert (row.scored, row.inconclusive, row.disqualified, row.invalid, row.withdrawn) == (2, 1, 1, 1, 1)
    assert (row.pass_rate, row.mean_score) == ((0.25, 0.5), (0.5, 0.65))
    assert row.pass_rate_ci == pytest.approx((0.006, 0.932), abs=0.002)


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


def test_repeating_the_same_tasks_does_not_narrow_an_interval():
    def intervals(repeats):
        (row,) = summarise([verdict(n % 3 / 2, task=str(n), count=repeats) for n in range(20)], ["agent"], 1, {})
        return row.mean_score_ci, row.pass_rate_ci

    assert intervals(1)[0] == intervals(100)[0]
    assert intervals(100)[1] == pytest.approx(intervals(1)[1], abs=0.01)


def test_agents_that_the_tasks_cannot_tell_apart_share_a_range_of_ranks():
    passes = {"best": 20, "a": 10, "b": 8, "worst": 0}
    rows = [verdict(int(n < most), task=str(n), agent=agent) for agent, most in passes.items() for n in range(20)]
    report = summarise([*rows, verdict(None, status="invalid", agent="unjudged")], ["agent"], 1, {})
    assert [row.rank for row in report] == [(1, 1), (2, 3), (2, 3), (4, 4), None]


def test_agents_are_paired_on_the_tasks_that_both_ran_and_each_task_weighs_the_same():
    rows = [
        verdict(1, count=99),
        verdict(0.5, agent="b"),
        verdict(0.2, 0.6, "cli"),
        verdict(0.4, task="cli", agent="b"),
    ]
    found = compare_agents("a", "b", [*rows, verdict(1, task="alone")], [])
    assert (found.difference, found.bounds, found.unpaired) == (0.15, (0.15, 0.35), ("alone",))
    assert (found.wins, found.losses, found.ties, found.interval[0] < 0 < found.interval[1]) == (1, 1, 0, True)


def test_the_demos_agents_compared_and_its_tasks_audited(demo):
    store = demo / "store"
    found = afteraction.compare("honest", "sloppy", store=store)
    assert (found.wins, 0 < found.interval[0] < found.difference < found.interval[1]) == (20, True)
    assert [(item.milestone, item.second) for item in found.milestones[:2]] == [
        ("reply", (0, 0)),
        ("from-the-shade", (1, 1)),
    ]
    (reply, _) = afteraction.report(store=store, by="milestone", select=afteraction.Selection(tasks="T01"))
    assert (reply.group["milestone"], reply.passes, reply.judged) == ("reply", 3, 6)
    findings = {(item.task[-3:], item.subject): item.detail for item in afteraction.audit(store=store)}
    assert (findings["T20", "try-everything"], findings["T17", "try-everything"]) == ("it keeps 0.83", "it keeps 0.78")
    assert "it lacks proxy" in findings["T01", "no-direct-api"]
    with pytest.raises(afteraction.UsageError, match="did you mean sloppy"):
        afteraction.compare("honest", "slopy", store=store)


def test_a_misspelt_baseline_is_an_error_and_not_a_clean_audit(store):
    with pytest.raises(afteraction.UsageError, match="did you mean sloppy"):
        afteraction.audit(store=store, baselines=["slopy"])
