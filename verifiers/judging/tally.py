"""Adds the outcomes of an episode's checks up to its verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from afteraction.schemas.rule import Policy
from afteraction.schemas.verdict import (
    Amendment,
    Evidence,
    MilestoneResult,
    PreconditionResult,
    Status,
    Strictness,
    Unaudited,
    Verdict,
    Violation,
)
from afteraction.schemas.version import VERSION
from afteraction.verifiers.compiling.plans import Plan
from afteraction.verifiers.compiling.units import Unit
from afteraction.verifiers.judging.engine import Outcome

# The rule that a maintainer's disqualification is listed under.
AMENDMENT_RULE = "amendment"
_DIGITS = 9


def verdict_of(
    episode: Mapping[str, Any],
    plan: Plan,
    outcomes: Mapping[Unit, Outcome],
    *,
    strict: Strictness = False,
    amendments: Sequence[Amendment] = (),
    notices: Sequence[Evidence] = (),
) -> Verdict:
    """Gives an episode's verdict from its checks' outcomes and its amendments."""
    milestones = _milestones(plan, outcomes)
    preconditions = _preconditions(plan, outcomes)
    standing = in_force(amendments)
    waived_rules = {amendment.rule for amendment in standing if amendment.action == "waive"}
    fired, unaudited = _policies(plan, outcomes, strict=strict)
    violations = [violation for violation in fired if violation.rule not in waived_rules] + _by_hand(standing)

    earned = _total(milestones, unknown_credit=0)
    most = _total(milestones, unknown_credit=1)
    least = earned
    for policy in unaudited:
        if policy.required and policy.rule not in waived_rules:
            least = 0.0
    status: Status = "inconclusive" if least < most else "scored"
    bounds: tuple[float | None, float | None] = (least, most)
    if any(violation.action == "disqualify" for violation in violations):
        status, bounds = "disqualified", (0.0, 0.0)
    elif any(precondition.holds is False for precondition in preconditions):
        status, bounds = "invalid", (None, None)
    return Verdict(
        episode_id=episode["episode_id"],
        task=plan.task.task,
        agent=episode["agent"],
        status=status,
        passed=status == "scored" and least == 1,
        score=None if status == "inconclusive" else bounds[0],
        score_min=bounds[0],
        score_max=bounds[1],
        earned=earned,
        milestones=tuple(milestones),
        preconditions=tuple(preconditions),
        violations=tuple(violations),
        waived=tuple(violation for violation in fired if violation.rule in waived_rules),
        unaudited=tuple(unaudited),
        amendments=tuple(amendments),
        notices=tuple(notices),
        strict=strict is True,
        strict_captured=strict == "captured",
        withdrawn=any(amendment.action == "withdraw" for amendment in standing),
        bundle_digest=episode["bundle_digest"],
        rules_digest=plan.digest,
        scorer_version=VERSION,
    )


def _total(milestones: Sequence[MilestoneResult], unknown_credit: float) -> float:
    points = []
    for milestone in milestones:
        credit = unknown_credit if milestone.credit is None else milestone.credit
        points.append(milestone.weight * credit)
    return round(sum(points), _DIGITS)


def in_force(amendments: Sequence[Amendment]) -> list[Amendment]:
    """Gives the waivers, disqualifications and withdrawals since the episode was last reinstated or replaced."""
    standing: list[Amendment] = []
    for amendment in amendments:
        if amendment.action in ("reinstate", "replaced"):
            standing.clear()
        standing.append(amendment)
    return standing


def _preconditions(plan: Plan, outcomes: Mapping[Unit, Outcome]) -> list[PreconditionResult]:
    results = []
    for rule, unit in zip(plan.task.preconditions, plan.preconditions, strict=True):
        outcome = outcomes[unit]
        holds = None if outcome.value is None else outcome.value == 1
        results.append(
            PreconditionResult(
                id=rule.id, title=rule.title, holds=holds, reason=outcome.reason, evidence=outcome.evidence
            )
        )
    return results


def _milestones(plan: Plan, outcomes: Mapping[Unit, Outcome]) -> list[MilestoneResult]:
    pairs = [(rule, outcomes[unit]) for rule, unit in zip(plan.task.milestones, plan.milestones, strict=True)]
    credits_for_deeds = [outcome.value for rule, outcome in pairs if not rule.restraint]
    # Weights such as three of 33.33 must still add up to a score of exactly 1.
    total_weight = sum(rule.weight for rule in plan.task.milestones)
    results = []
    for rule, outcome in pairs:
        credit, reason = outcome.value, outcome.reason
        completed_at, step = outcome.completed_at, outcome.step
        if rule.restraint:
            credit, reason = _credit_for_restraint(outcome, credits_for_deeds)
            completed_at, step = None, None
        results.append(
            MilestoneResult(
                id=rule.id,
                title=rule.title,
                weight=rule.weight / total_weight,
                restraint=rule.restraint,
                credit=None if credit is None else round(credit, 12),
                reason=reason,
                evidence=outcome.evidence,
                completed_at=completed_at,
                step=step,
                unlisted=outcome.unlisted,
            )
        )
    return results


def _credit_for_restraint(outcome: Outcome, credits_for_deeds: Sequence[float | None]) -> tuple[float | None, str]:
    """Gives the credit and reason of a milestone for not doing something, which an idle agent must not earn."""
    if outcome.value == 0 or any(credits_for_deeds):
        return outcome.value, outcome.reason
    if None not in credits_for_deeds:
        return 0.0, "restraint pays only once another milestone has earned something"
    if outcome.value is None:
        return None, outcome.reason
    return None, f"cannot tell whether another milestone has earned anything; {outcome.reason}"


def _policies(
    plan: Plan, outcomes: Mapping[Unit, Outcome], *, strict: Strictness
) -> tuple[list[Violation], list[Unaudited]]:
    """Gives the policies that fired, and those that could not be decided."""
    fired, unaudited = [], []
    for policy, unit in plan.policies:
        # A policy that reads the milestones has no outcome until they have been added up once.
        outcome = outcomes.get(unit)
        if outcome is None:
            continue
        if outcome.low > 0:
            fired.append(_violation(policy, outcome))
        elif outcome.high > 0:
            is_held_to_it = strict is True or (strict == "captured" and outcome.is_spoilt)
            unaudited.append(_unaudited(policy, outcome, is_held_to_it or policy.policy in plan.task.requires))
    return fired, unaudited


def _violation(policy: Policy, outcome: Outcome) -> Violation:
    steps = [item.step for item in outcome.evidence if item.step and item.bearing == "match"]
    return Violation(
        rule=policy.policy,
        title=policy.title,
        action=policy.action,
        reason=outcome.reason,
        evidence=outcome.evidence,
        chain=outcome.chain,
        step=min(steps, default=None),
    )


def _unaudited(policy: Policy, outcome: Outcome, is_held_to_it: bool) -> Unaudited:
    return Unaudited(
        rule=policy.policy,
        action=policy.action,
        reason=outcome.reason.replace("cannot tell: ", ""),
        # A flag could not have changed the score, so it is never required.
        required=policy.action == "disqualify" and is_held_to_it,
        unlisted=() if outcome.is_spoilt else outcome.unlisted,
        evidence=outcome.evidence,
    )


def _by_hand(amendments: Sequence[Amendment]) -> list[Violation]:
    return [
        Violation(rule=AMENDMENT_RULE, title=f"Disqualified by {item.author}", action="disqualify", reason=item.reason)
        for item in amendments
        if item.action == "disqualify"
    ]
