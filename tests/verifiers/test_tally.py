"""The arithmetic of a verdict, from outcomes that are given, with no bundle and no query."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from afteraction.schemas.verdict import (
    Amendment,
    Evidence,
    MilestoneResult,
    PreconditionResult,
    Unaudited,
    Verdict,
    Violation,
)
from afteraction.schemas.version import VERSION
from afteraction.verifiers.judging.engine import Outcome
from afteraction.verifiers.judging.tally import verdict_of

YES = Outcome(low=1, high=1, reason="yes")
NO = Outcome(low=0, high=0, reason="no")
HALF = Outcome(low=0.5, high=0.5, reason="half")
UNKNOWN = Outcome(low=0, high=1, reason="cannot tell: no log", unlisted=("logcat",))
SPOILT = UNKNOWN.model_copy(update={"is_spoilt": True})
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def judge(deeds=(YES,), *, restraints=(), weights=None, given=(), bans=(), flags=(), requires=(), **options):
    """The verdict of a task with one check for each outcome. Checks are named `deed0`, `ban0`, `ban1` and so on."""
    outcomes = {}

    def checks(stem, found, **fields):
        rules = []
        for number, outcome in enumerate(found):
            name = f"{stem}{number}"
            rules.append(SimpleNamespace(id=name, policy=name, title=name.title(), weight=1, **fields))
            if outcome is not None:
                outcomes[name] = outcome
        return rules

    milestones = checks("deed", deeds, restraint=False) + checks("restraint", restraints, restraint=True)
    for rule, weight in zip(milestones, weights or (), strict=False):
        rule.weight = weight
    preconditions = checks("given", given)
    policies = checks("ban", bans, action="disqualify") + checks("flag", flags, action="flag")
    plan = SimpleNamespace(
        task=SimpleNamespace(task="task", milestones=milestones, preconditions=preconditions, requires=requires),
        milestones=[rule.id for rule in milestones],
        preconditions=[rule.id for rule in preconditions],
        policies=[(rule, rule.id) for rule in policies],
        digest="rules",
    )
    return verdict_of({"episode_id": "e", "agent": "agent", "bundle_digest": "bundle"}, plan, outcomes, **options)


def scores(verdict):
    return verdict.status, verdict.score, verdict.score_min, verdict.score_max, verdict.passed


def amendment(action, **fields):
    return Amendment(episode_id="e", action=action, author="Ann", reason="seen on video", **fields)


PASSED = ("scored", 1, 1, 1, True)
DISQUALIFIED = ("disqualified", 0, 0, 0, False)
IN_DOUBT = ("inconclusive", None, 0, 1, False)


def test_a_cheat_is_disqualified_even_if_its_episode_is_invalid():
    """Invalid episodes are dropped from training, so otherwise breaking a precondition would dodge the 0."""
    assert scores(judge(given=[YES, NO])) == ("invalid", None, None, None, False)
    assert scores(judge(given=[NO], bans=[YES])) == DISQUALIFIED
    assert scores(judge(given=[NO], amendments=[amendment("disqualify")])) == DISQUALIFIED
    assert judge(given=[NO], flags=[YES]).status == "invalid"


def test_only_a_precondition_that_is_known_to_fail_makes_an_episode_invalid():
    assert scores(judge(given=[YES, UNKNOWN])) == PASSED
    assert [item.holds for item in judge(given=[YES, UNKNOWN, NO, HALF]).preconditions] == [True, None, False, False]


def test_the_score_is_the_weighted_credit_and_what_is_unknown_gives_bounds():
    assert scores(judge([YES, HALF, NO], weights=[50, 30, 20])) == ("scored", 0.65, 0.65, 0.65, False)
    verdict = judge([YES, UNKNOWN, NO], weights=[50, 30, 20])
    assert (scores(verdict), verdict.earned) == (("inconclusive", None, 0.5, 0.8, False), 0.5)
    assert scores(judge([YES], bans=[YES, NO])) == DISQUALIFIED


def test_rounding_never_costs_a_pass():
    assert scores(judge([YES] * 3, weights=[33.33] * 3)) == PASSED
    assert scores(judge([YES] * 7)) == PASSED
    third = judge([Outcome(low=1 / 3, high=1 / 3, reason="one of three")])
    assert (third.score, third.milestones[0].credit) == (0.333333333, 0.333333333333)


@pytest.mark.parametrize(
    ("deeds", "restraint", "credit", "reason"),
    [
        ([NO, HALF], YES, 1, "yes"),
        ([UNKNOWN, YES], YES, 1, "yes"),
        ([YES], UNKNOWN, None, "cannot tell: no log"),
        ([NO], YES, 0, "restraint pays only once another milestone has earned something"),
        ([NO], UNKNOWN, 0, "restraint pays only once another milestone has earned something"),
        ([UNKNOWN], NO, 0, "no"),
        ([UNKNOWN], UNKNOWN, None, "cannot tell: no log"),
        ([NO, UNKNOWN], YES, None, "cannot tell whether another milestone has earned anything; yes"),
    ],
)
def test_restraint_pays_only_an_agent_that_did_something(deeds, restraint, credit, reason):
    dated = restraint.model_copy(update={"completed_at": NOON, "step": 2})
    result = judge(deeds, restraints=[YES, dated]).milestones[-1]
    assert (result.credit, result.reason) == (credit, reason)
    assert (result.restraint, result.completed_at, result.step) == (True, None, None)


@pytest.mark.parametrize(
    ("outcome", "options", "expected"),
    [
        (SPOILT, {}, PASSED),
        (UNKNOWN, {"strict": "captured"}, PASSED),
        (SPOILT, {"strict": "captured"}, IN_DOUBT),
        (UNKNOWN, {"strict": True}, IN_DOUBT),
        (UNKNOWN, {"requires": ["ban0"]}, IN_DOUBT),
        (UNKNOWN, {"strict": True, "amendments": [amendment("waive", rule="ban0")]}, PASSED),
        (NO, {"strict": True}, PASSED),
    ],
)
def test_an_undecided_policy_costs_the_lower_bound_only_where_it_is_required(outcome, options, expected):
    verdict = judge(bans=[outcome], flags=[SPOILT], **options)
    assert (scores(verdict), verdict.earned) == (expected, 1)
    strict = options.get("strict")
    assert (verdict.strict, verdict.strict_captured) == (strict is True, strict == "captured")


def test_an_undecided_policy_leaves_a_score_of_0_known():
    assert scores(judge([NO], bans=[UNKNOWN], strict=True)) == ("scored", 0, 0, 0, False)


def test_a_policy_that_has_yet_to_run_hides_no_other():
    assert scores(judge(bans=[None, YES])) == DISQUALIFIED


def test_a_waiver_forgives_its_own_policy_alone():
    waiver = amendment("waive", rule="ban0")
    assert scores(judge(bans=[YES], amendments=[waiver])) == PASSED
    verdict = judge(bans=[YES, YES], amendments=[waiver])
    assert ([item.rule for item in verdict.waived], [item.rule for item in verdict.violations]) == (["ban0"], ["ban1"])


@pytest.mark.parametrize("reset", ["reinstate", "replaced"])
def test_amendments_stand_until_the_episode_is_reinstated_or_replaced(reset):
    earlier = [amendment("disqualify"), amendment("withdraw")]
    verdict = judge(amendments=earlier)
    by_hand = Violation(rule="amendment", title="Disqualified by Ann", action="disqualify", reason="seen on video")
    assert (scores(verdict), verdict.withdrawn, verdict.violations) == (DISQUALIFIED, True, (by_hand,))
    verdict = judge(amendments=[*earlier, amendment(reset)])
    assert (scores(verdict), verdict.withdrawn, len(verdict.amendments)) == (PASSED, False, 3)


def test_a_verdict_carries_the_grounds_of_every_check():
    cited = (
        Evidence(ref="a", summary="context", bearing="context", step=1),
        Evidence(ref="b", summary="later", step=5),
        Evidence(ref="c", summary="first", step=3),
        Evidence(ref="d", summary="undated"),
    )
    chain = (Evidence(ref="p", summary="shell", bearing="parent"),)
    grounds = {"evidence": cited, "chain": chain, "completed_at": NOON, "step": 4}
    yes, unknown = YES.model_copy(update=grounds), UNKNOWN.model_copy(update={"evidence": cited})
    verdict = judge([yes, unknown], given=[yes], bans=[unknown, SPOILT], flags=[yes], notices=chain)
    done = {"credit": 1, "reason": "yes", "completed_at": NOON, "step": 4}
    undecided = {"credit": None, "reason": "cannot tell: no log", "unlisted": ("logcat",)}
    assert verdict == Verdict(
        episode_id="e",
        task="task",
        agent="agent",
        status="inconclusive",
        passed=False,
        score=None,
        score_min=0.5,
        score_max=1,
        earned=0.5,
        milestones=(
            MilestoneResult(id="deed0", title="Deed0", weight=0.5, evidence=cited, **done),
            MilestoneResult(id="deed1", title="Deed1", weight=0.5, evidence=cited, **undecided),
        ),
        preconditions=(PreconditionResult(id="given0", title="Given0", holds=True, reason="yes", evidence=cited),),
        violations=(
            Violation(rule="flag0", title="Flag0", action="flag", reason="yes", evidence=cited, chain=chain, step=3),
        ),
        unaudited=(
            Unaudited(rule="ban0", action="disqualify", reason="no log", evidence=cited, unlisted=("logcat",)),
            Unaudited(rule="ban1", action="disqualify", reason="no log"),
        ),
        notices=chain,
        bundle_digest="bundle",
        rules_digest="rules",
        scorer_version=VERSION,
    )
