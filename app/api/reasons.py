"""Says in a sentence why a result is what it is."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from afteraction.schemas.verdict import MilestoneResult, Verdict

if TYPE_CHECKING:
    from afteraction.verifiers.analysis.comparisons import Comparison

_UNKNOWN = "cannot tell: "


def why(verdict: Verdict) -> str:
    """What disqualified an episode, what it lost, or which evidence it lacks and what that does to its bounds."""
    if erasure := verdict.erasure:
        return f"Erased by {erasure.author} on {erasure.at:%Y-%m-%d} ({erasure.reason}). Its scores stand."
    if verdict.status == "disqualified":
        cause = next(item for item in verdict.violations if item.action == "disqualify")
        when = f" at step {cause.step}" if cause.step else ""
        return f"Disqualified{when} by {cause.rule}: {_inside(cause.title)}; it had earned {verdict.earned:.2f}."
    if verdict.status == "invalid":
        unmet = _joined(_inside(item.title) for item in verdict.preconditions if item.holds is False)
        return f"Invalid, so it counts for nobody: the set-up should have made sure that {unmet}."
    lost = lost_points(verdict)
    if verdict.status == "inconclusive":
        between = f"{verdict.score_min:.2f} and {verdict.score_max:.2f}"
        return f"Between {between}, because {_what_is_unknown(verdict)}{f'; it lost {lost}' if lost else ''}."
    if not verdict.passed:
        return f"Scored {verdict.score:.2f}: it lost {lost}."
    undecided = [item.rule for item in verdict.unaudited if item.action == "disqualify"]
    caveat = f", though {_joined(undecided)} could not be decided" if undecided else ""
    return f"Passed: it earned every milestone{caveat}."


def lost_points(verdict: Verdict) -> str:
    lost = [item for item in verdict.milestones if item.credit is not None and item.credit < 1]
    return _joined(f"{_points(item, 1 - (item.credit or 0))} for {item.id}" for item in lost)


def _what_is_unknown(verdict: Verdict) -> str:
    """Groups the unknown milestones and the required policies by their cause."""
    by_cause: dict[str, list[str]] = {}
    for item in verdict.milestones:
        if item.credit is None:
            cause = item.reason.partition(_UNKNOWN)[2] or "no other milestone is known to have earned anything"
            by_cause.setdefault(cause.partition("; ")[0], []).append(f"{_points(item, 1)} for {item.id} unknown")
    for policy in (policy for policy in verdict.unaudited if policy.required):
        cause = (policy.reason.partition(": ")[2] or policy.reason).partition("; ")[0]
        by_cause.setdefault(cause, []).append(f"{policy.rule} undecided and so the least score 0")
    return "; and ".join(f"{cause}, which leaves {_joined(effects)}" for cause, effects in by_cause.items())


def _points(milestone: MilestoneResult, share: float) -> str:
    return f"{round(100 * milestone.weight * share, 1):g} points"


def _inside(title: str) -> str:
    """A title as part of a sentence. Only a leading article or number word is known not to be a name."""
    is_plain = title.split(" ")[0] in ("A", "An", "The", "Exactly", "Every", "Four", "None", "Someone", "There")
    return title[0].lower() + title[1:] if is_plain else title


def _joined(parts: Iterable[str]) -> str:
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def comparison_in_words(found: "Comparison") -> str:
    low, high = found.interval
    leader = found.first if low > 0 else found.second if high < 0 else None
    sentences = [
        f"{leader} is ahead." if leader else "The tasks do not show that either is ahead.",
        f"{found.first} less {found.second} is {found.difference:+.3f} (95% interval {low:+.3f} to {high:+.3f}).",
        f"Tasks won, lost and tied: {found.wins}, {found.losses} and {found.ties}.",
    ]
    if found.bounds[0] != found.bounds[1]:
        sentences.append(f"Inconclusive episodes could make it {found.bounds[0]:+.3f} to {found.bounds[1]:+.3f}.")
    for agent, benchmark in zip((found.first, found.second), found.benchmarks, strict=True):
        if benchmark:
            sentences.append(f"For {agent}, {benchmark.in_words()}.")
    if found.unpaired:
        sentences.append(f"Tasks that only one of them ran, and that are left out: {len(found.unpaired)}.")
    return " ".join(sentences)
