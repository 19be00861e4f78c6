"""Sets what other benchmarks' own checkers gave beside what the audit makes of it."""

from collections.abc import Iterable

from afteraction.schemas.rule import is_external
from afteraction.schemas.validation import Model
from afteraction.verifiers.analysis.tallies import Tally


class BenchmarkAudit(Model):
    """Mean scores over the episodes of `external/` tasks. `says` is the sum of the three that follow it."""

    episodes: int
    says: float
    clean: float
    shortcut: float
    # Some disqualifying policy could not be decided.
    undecided: float
    # Episodes that the benchmark gave no score, as after a crash. Each counts as 0.
    unscored: int

    def in_words(self) -> str:
        says, clean, shortcut, undecided = map(_per_cent, (self.says, self.clean, self.shortcut, self.undecided))
        words = f"the benchmark says {says}; {clean} is audited clean, {shortcut} took a shortcut, "
        words += f"{undecided} cannot be told"
        if self.unscored:
            words += f" ({self.unscored:,} of {self.episodes:,} episodes have no score, and count as 0)"
        return words


def _per_cent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def benchmark_audit(rows: Iterable[Tally]) -> BenchmarkAudit | None:
    """None if no judged episode is of an external task."""
    episodes = unscored = 0
    totals = {"clean": 0.0, "shortcut": 0.0, "undecided": 0.0}
    for row in rows:
        if not (row.is_judged and is_external(row.task)):
            continue
        episodes += row.count
        totals[_part_of(row)] += row.earned * row.count
        if row.status == "missing" or (row.status == "inconclusive" and not row.earned):
            unscored += row.count
    if not episodes:
        return None
    means = {part: round(total / episodes, 9) for part, total in totals.items()}
    return BenchmarkAudit(episodes=episodes, says=round(sum(totals.values()) / episodes, 9), unscored=unscored, **means)


def _part_of(row: Tally) -> str:
    if row.status == "disqualified":
        return "shortcut"
    return "undecided" if row.is_unaudited else "clean"
