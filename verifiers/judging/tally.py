"""Adds the outcomes of an episode's checks up to its verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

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
from afteraction.verifiers.compiling.plans import Plan, Unit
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
    milestones = _milestones(plan, outcomes)
    preconditions = _preconditions(plan, outcomes)
    standing = in_force(amendments)
    waived_rules = {amendment.rule for amendment in standing if amendment.action == "waive"}
    fired, unaudited = _policies(plan, outcomes, strict=strict)
    violations = [violation for violation in fired if violation.rule not in waived_rules] + _by_hand(standing)

    earned = round(sum(m.weight * (m.credit or 0) for m in milestones), _DIGITS)
    most = round(sum(m.weight * (1 if m.credit is None else m.credit) for m in milestones), _DIGITS)
    least = 0.0 if any(item.required and item.rule not in waived_rules for item in unaudited) else earned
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


def in_force(amendments: Sequence[Amendment]) -> list[Amendment]:
    """The waivers, disqualifications and withdrawals since the episode was last reinstated or replaced."""
    start = max((index for index, item in enumerate(amendments) if item.action in ("reinstate", "replaced")), default=0)
    return list(amendments[start:])


def _preconditions(plan: Plan, outcomes: Mapping[Unit, Outcome]) -> list[PreconditionResult]:
    return [
        PreconditionResult(
            id=rule.id,
            title=rule.title,
            holds=None if outcomes[unit].value is None else outcomes[unit].value == 1,
            reason=outcomes[unit].reason,
            evidence=outcomes[unit].evidence,
        )
        for rule, unit in zip(plan.task.preconditions, plan.preconditions, strict=True)
    ]


def _milestones(plan: Plan, outcomes: Mapping[Unit, Outcome]) -> list[MilestoneResult]:
    pairs = [(rule, outcomes[unit]) for rule, unit in zip(plan.task.milestones, plan.milestones, strict=True)]
    deeds = [outcome.value for rule, outcome in pairs if not rule.restraint]
    # Weights such as three of 33.33 must still add up to a score of exactly 1.
    total = sum(rule.weight for rule, _ in pairs)
    results = []
    for rule, outcome in pairs:
        credit, reason = outcome.value, outcome.reason
        if rule.restraint and credit != 0 and not any(deeds):
            if None not in deeds:
                credit, reason = 0.0, "restraint pays only once another milestone has earned something"
            elif credit is not None:
                credit, reason = None, f"cannot tell whether another milestone has earned anything; {reason}"
        results.append(
            MilestoneResult(
                id=rule.id,
                title=rule.title,
                weight=rule.weight / total,
                restraint=rule.restraint,
                credit=None if credit is None else round(credit, 12),
                reason=reason,
                evidence=outcome.evidence,
                completed_at=None if rule.restraint else outcome.completed_at,
                step=None if rule.restraint else outcome.step,
                unlisted=outcome.unlisted,
            )
        )
    return results


def _policies(
    plan: Plan, outcomes: Mapping[Unit, Outcome], *, strict: Strictness
) -> tuple[list[Violation], list[Unaudited]]:
    fired, unaudited = [], []
    for policy, unit in plan.policies:
        # A policy that reads the milestones has no outcome until they have been added up once.
        outcome = outcomes.get(unit)
        if outcome is None:
            continue
        if outcome.low > 0:
            fired.append(
                Violation(
                    rule=policy.policy,
                    title=policy.title,
                    action=policy.action,
                    reason=outcome.reason,
                    evidence=outcome.evidence,
                    chain=outcome.chain,
                    step=min(
                        (item.step for item in outcome.evidence if item.step and item.bearing == "match"), default=None
                    ),
                )
            )
        elif outcome.high > 0:
            # A flag could not have changed the score, so it is never required.
            is_held_to_it = strict is True or (strict == "captured" and outcome.is_spoilt)
            required = policy.action == "disqualify" and (is_held_to_it or policy.policy in plan.task.requires)
            reason = outcome.reason.replace("cannot tell: ", "")
            unaudited.append(
                Unaudited(
                    rule=policy.policy,
                    action=policy.action,
                    reason=reason,
                    required=required,
                    unlisted=() if outcome.is_spoilt else outcome.unlisted,
                    evidence=outcome.evidence,
                )
            )
    return fired, unaudited


def _by_hand(amendments: Sequence[Amendment]) -> list[Violation]:
    return [
        Violation(rule=AMENDMENT_RULE, title=f"Disqualified by {item.author}", action="disqualify", reason=item.reason)
        for item in amendments
        if item.action == "disqualify"
    ]
