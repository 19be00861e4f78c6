"""Shows verdicts, and changes to them, to a person."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from afteraction.api.deeds import Deed
from afteraction.api.reasons import why
from afteraction.cli.output import Cell, count, print_table, say
from afteraction.schemas.summaries import one_line
from afteraction.schemas.verdict import Evidence, MilestoneResult, Verdict, Violation
from afteraction.verifiers.analysis.diffs import AgentMove, Change, Diff, Score

_STYLES = {"scored": "", "inconclusive": "yellow", "invalid": "magenta", "disqualified": "red"}
_MOST_ROWS = 200
_MOST_DEEDS = 25


def score_text(verdict: Verdict | Score) -> str:
    if verdict.score_min is None or verdict.score_max is None:
        return "-"
    bounds = dict.fromkeys(f"{bound:.3f}".removesuffix("0") for bound in (verdict.score_min, verdict.score_max))
    return " to ".join(bounds)


def status_style(verdict: Verdict) -> str:
    return "green" if verdict.passed else _STYLES[verdict.status]


def print_summary(verdicts: Sequence[Verdict], total: int | None = None) -> None:
    """Give `total` if these are only the first of so many."""
    rows: list[list[Cell]] = [
        [v.episode_id, v.agent or "", (v.status, status_style(v)), (score_text(v), status_style(v)), _remark(v)]
        for v in verdicts[:_MOST_ROWS]
    ]
    print_table(["episode", "agent", "status", "score", "note"], rows, right=["score"])
    left_out = (total or len(verdicts)) - len(rows)
    if left_out:
        say((f"and {left_out:,} more; --json or `afteraction report` shows them all", "dim"))


@dataclass
class RunningSummary:
    """What a summary needs of any number of verdicts, so that they need not all be in memory."""

    first: list[Verdict] = field(default_factory=list)
    first_failure: Verdict | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    passed: int = 0

    def add(self, verdict: Verdict) -> None:
        if len(self.first) < _MOST_ROWS:
            self.first.append(verdict)
        if not verdict.passed and self.first_failure is None:
            self.first_failure = verdict
        self.statuses[verdict.status] += 1
        self.passed += verdict.passed

    def tally_text(self) -> str:
        parts = [f"{self.statuses[status]:,} {status}" for status in _STYLES if self.statuses[status]]
        return f"{count(self.statuses.total(), 'episode')}: {', '.join(parts)}. {self.passed:,} passed."


def tally_text(verdicts: Sequence[Verdict]) -> str:
    summary = RunningSummary()
    for verdict in verdicts:
        summary.add(verdict)
    return summary.tally_text()


def _remark(verdict: Verdict) -> str:
    deeds = [m for m in verdict.milestones if not m.restraint or verdict.earned]
    required = [item.rule for item in verdict.unaudited if item.required]
    parts = {
        "": [violation.rule for violation in verdict.violations],
        "not so: ": [check.id for check in verdict.preconditions if check.holds is False],
        "lost: ": [m.id for m in deeds if m.credit is not None and m.credit < 1 and verdict.score_max],
        "unknown: ": [m.id for m in verdict.milestones if m.credit is None] + required,
    }
    remarks = [label + ", ".join(names) for label, names in parts.items() if names]
    marks = [name for name in ("withdrawn", "erased") if getattr(verdict, name)]
    return "; ".join([*marks, *remarks])


def print_verdict(verdict: Verdict, raw: dict[str, str] | None = None) -> None:
    """With `raw`, the evidence is shown too. Each raw record is taken out of it as it is shown, so shows once."""
    say((verdict.episode_id, "bold"), f"  task {verdict.task}", f"  agent {verdict.agent}" if verdict.agent else "")
    notes = [f"{verdict.earned:.2f} before the violation"] if verdict.status == "disqualified" else []
    marks = ("passed", "strict", "strict_captured", "withdrawn", "erased")
    notes += [name.replace("_", "-") for name in marks if getattr(verdict, name)]
    headline = f"{verdict.status} {score_text(verdict)}".removesuffix(" -")
    say((headline, f"bold {status_style(verdict)}"), f" ({', '.join(notes)})" if notes else "")
    say(why(verdict))
    say()
    for violation in sorted(verdict.violations, key=lambda violation: violation.action != "disqualify"):
        _print_violation(violation.action, "red" if violation.action == "disqualify" else "yellow", violation, raw)
    for milestone in verdict.milestones:
        say(*_milestone_heading(milestone))
        _print_finding(milestone.reason, milestone.evidence, raw)
    for check in verdict.preconditions:
        if raw is not None or not check.holds:
            label, style = {True: ("holds", "green"), False: ("FALSE", "magenta"), None: ("?", "yellow")}[check.holds]
            say((f"{label:>12}", style), f"  Precondition: {check.title}")
            _print_finding(check.reason, check.evidence, raw)
    for violation in verdict.waived:
        _print_violation("waived", "dim", violation, raw)
    for item in verdict.unaudited:
        if raw is not None or item.required:
            say(("unaudited".rjust(12), "yellow"), f"  {item.rule}", " (required)" if item.required else "")
            _print_finding(item.reason, item.evidence, raw)
    if raw is None and (others := [item.rule for item in verdict.unaudited if not item.required]):
        say(("unaudited".rjust(12), "dim"), (f"  {', '.join(others)}", "dim"))
    if verdict.notices:
        say(("not new".rjust(12), "yellow"), "  Rows that were added, but are dated outside the episode")
        _print_finding("no check takes them for new", verdict.notices, {} if raw is None else raw)
    for amendment in verdict.amendments:
        subject = amendment.rule or amendment.params or ""
        when = f" on {amendment.at:%Y-%m-%d}" if amendment.at else ""
        say(("amended".rjust(12), "cyan"), f"  {amendment.action} {subject}".rstrip(), f", by {amendment.author}{when}")
        _print_finding(amendment.reason, (), raw)


def print_deeds(deeds: Sequence[Deed]) -> None:
    if deeds:
        say()
        say(("Who did what", "bold"))
    for deed in deeds[:_MOST_DEEDS]:
        when = "" if deed.at_s is None else f"at {deed.at_s:.1f} s, "
        say((deed.who.rjust(12), "cyan"), f"  {when}{one_line(deed.what)}")
        if deed.grounds:
            say((deed.grounds, "dim"), indent=14)
    if len(deeds) > _MOST_DEEDS:
        say(f"and {len(deeds) - _MOST_DEEDS:,} more, in the table `ledger`", indent=14)


def _points(share: float) -> str:
    return f"{round(share * 100, 1):g}"


def _milestone_heading(milestone: MilestoneResult) -> list[Cell]:
    credit = milestone.credit
    earned = "?" if credit is None else _points(credit * milestone.weight)
    style = "green" if credit == 1 else "red" if credit == 0 else "yellow"
    kind = ", restraint" if milestone.restraint else f", by step {milestone.step}" if milestone.step else ""
    points = f"{earned} of {_points(milestone.weight)}".rjust(12)
    return [(points, style), f"  {milestone.title} ", (f"({milestone.id}{kind})", "dim")]


def _print_violation(label: str, style: str, violation: Violation, raw: dict[str, str] | None) -> None:
    say((label.rjust(12), style), f"  {violation.title} ", (f"({violation.rule})", "dim"))
    _print_finding(violation.reason, (*violation.evidence, *violation.chain), raw)


def _print_finding(reason: str, evidence: Sequence[Evidence], raw: dict[str, str] | None) -> None:
    say(reason, indent=14)
    for item in evidence if raw is not None else ():
        when = f"{item.ts:%Y-%m-%d %H:%M:%S.%f}"[:-3] + "Z, " if item.ts else ""
        say((f"{item.bearing}: ", "cyan"), item.summary, indent=16)
        step = f"step {item.step}, " if item.step else ""
        say((f"{step}{when}{item.ref}", "dim"), indent=18)
        if raw and item.ref in raw:
            say((raw.pop(item.ref).strip(), "dim"), indent=18)


def print_diff(diff: Diff) -> None:
    for episode in diff.episodes[:_MOST_ROWS]:
        was, now = (f"{s.status} {score_text(s)}{' withdrawn' * s.withdrawn}" for s in (episode.before, episode.after))
        say((episode.episode_id, "bold"), f"  {was} -> ", (now, _STYLES[episode.after.status]))
        for change in episode.changes:
            say((f"{change.kind} {change.id}: ", "cyan"), f"{_movement(change)}; {change.reason}", indent=2)
            for item in change.evidence[:3]:
                say(item.summary, (f"  {item.ref}", "dim"), indent=4)
    if len(diff.episodes) > _MOST_ROWS:
        say((f"and {len(diff.episodes) - _MOST_ROWS:,} more; --json shows them all", "dim"))
    if diff.episodes:
        say()


def _movement(change: Change) -> str:
    if change.before is None or change.after is None:
        return "gone" if change.after is None else "new"
    return f"{_value(change.before)} -> {_value(change.after)}"


def _value(fields: Mapping[str, Any]) -> str:
    if "credit" in fields:
        earned = "?" if fields["credit"] is None else _points(fields["credit"] * fields["weight"])
        return f"{earned} of {_points(fields['weight'])}"
    return ", ".join(f"{name} {'unknown' if value is None else str(value).lower()}" for name, value in fields.items())


def print_moves(moves: Sequence[AgentMove], *, errors: bool = False) -> None:
    def arrow(before: float | None, after: float | None, form: str) -> Cell:
        was, now = ("-" if value is None else format(value, form) for value in (before, after))
        return now if before == after else (f"{was} -> {now}", "bold")

    rows = [
        [
            move.agent or "(none)",
            arrow(move.mean_before, move.mean_after, ".3f"),
            arrow(move.rank_before, move.rank_after, "d"),
        ]
        for move in moves
    ]
    print_table(["agent", "mean of score_min", "rank"], rows, right=["mean of score_min", "rank"], errors=errors)
