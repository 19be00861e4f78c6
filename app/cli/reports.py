"""Shows a report as terminal tables, Markdown or CSV."""

import re
import sys
from collections.abc import Iterator, Sequence

from afteraction.api.display import visible, write_csv
from afteraction.cli.output import print_table, say
from afteraction.verifiers.analysis.intervals import Interval
from afteraction.verifiers.analysis.ranks import rank_text
from afteraction.verifiers.analysis.reports import ReportRow

Grid = tuple[list[str], list[list[str]]]

_COUNTS = ("episodes", "scored", "inconclusive", "disqualified", "invalid", "missing", "withdrawn")
_SHOWN_IF_ANY = ("missing", "withdrawn", "erased")
_INTERVALS = ("pass_rate", "pass_rate_ci", "mean_score", "mean_score_ci", "pass_at_k")
_BENCHMARK_SHARES = {
    "says": "benchmark says",
    "clean": "audited clean",
    "shortcut": "took a shortcut",
    "undecided": "cannot be told",
}
_LEGEND = (
    "Rates and means leave out invalid and withdrawn episodes. A range in them runs from every unknown counting "
    "against the agent to every unknown counting for it. Unaudited passes had a policy that could not be decided."
)


def _range(interval: Interval | None, form: str) -> str:
    ends = dict.fromkeys(format(end, form) for end in interval) if interval else ["-"]
    return (" to " if "+" in form else "-").join(ends)


def _grids(rows: Sequence[ReportRow]) -> Iterator[Grid]:
    by, k = list(rows[0].group), rows[0].k
    groups = [[value or "(none)" for value in row.group.values()] for row in rows]
    yield from _benchmark_grid(rows)
    results = [
        [
            *group,
            f"{row.passes}/{row.judged}",
            _range(row.pass_rate, ".0%"),
            _range(row.pass_rate_ci, ".0%"),
            _range(row.mean_score, ".3f"),
            _range(row.mean_score_ci, ".2f"),
            *([f"{_range(row.pass_at_k, '.0%')} of {row.pass_at_k_over}"] if k > 1 else []),
        ]
        for group, row in zip(groups, rows, strict=True)
    ]
    headers = [*by, "passes", "pass rate", "95% CI", "mean score", "95% CI", *([f"pass@{k}"] if k > 1 else [])]
    if rows[0].rank:
        headers.append("rank")
        for cells, row in zip(results, rows, strict=True):
            cells.append(rank_text(row.rank))
    yield headers, results
    if "milestone" in by and "task" in by:
        return
    shown = [name for name in _COUNTS if name not in _SHOWN_IF_ANY]
    shown += [name for name in _SHOWN_IF_ANY if any(getattr(row, name) for row in rows)]
    counts = [
        [*group, *(str(getattr(row, name)) for name in shown), str(row.unaudited_passes)]
        for group, row in zip(groups, rows, strict=True)
    ]
    yield [*by, *shown, "unaudited passes"], counts
    gaps = [
        [*group, f"{gap.control} minus {gap.task}", _range(gap.gap, "+.3f")]
        for group, row in zip(groups, rows, strict=True)
        for gap in row.control_gaps
    ]
    if gaps:
        yield [*by, "control pair", "gap in mean score"], gaps


def _benchmark_grid(rows: Sequence[ReportRow]) -> Iterator[Grid]:
    cells = []
    for row in rows:
        if row.benchmark:
            group = [value or "(none)" for value in row.group.values()]
            shares = [f"{getattr(row.benchmark, name):.1%}" for name in _BENCHMARK_SHARES]
            cells.append([*group, *shares, str(row.benchmark.unscored)])
    if cells:
        yield [*rows[0].group, *_BENCHMARK_SHARES.values(), "episodes with no score"], cells


def print_tables(rows: Sequence[ReportRow]) -> None:
    for headers, cells in _grids(rows):
        print_table(headers, cells, right=headers[len(rows[0].group) :])
        say()
    say((_LEGEND, "dim"), indent=1)


def print_markdown(rows: Sequence[ReportRow]) -> None:
    def line(cells: Sequence[str]) -> str:
        # An agent's name comes from a bundle, and must not become a link, an image or HTML.
        escaped = (re.sub(r"[\\`*_\[\]<>|&~!#$]", lambda mark: f"&#{ord(mark[0])};", visible(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    named = len(rows[0].group)
    for headers, cells in _grids(rows):
        rule = ["---"] * named + ["---:"] * (len(headers) - named)
        print("\n".join(map(line, [headers, rule, *cells])), end="\n\n")
    print(_LEGEND)


def print_csv(rows: Sequence[ReportRow]) -> None:
    pairs = sorted({(gap.control, gap.task) for row in rows for gap in row.control_gaps})
    plain = ("judged", *_COUNTS, "passes", "unaudited_passes", "k", "pass_at_k_over")
    ranged = [*_INTERVALS, *(f"gap_{control}_minus_{task}" for control, task in pairs)]
    lines: list[list[object]] = [[*rows[0].group, *plain, *(f"{n}_{end}" for n in ranged for end in ("low", "high"))]]
    lines[0].append("erased")
    shares = list(_BENCHMARK_SHARES) if any(row.benchmark for row in rows) else []
    lines[0] += [f"benchmark_{name}" for name in shares]
    for row in rows:
        gaps = {(gap.control, gap.task): gap.gap for gap in row.control_gaps}
        intervals = [*(getattr(row, name) for name in _INTERVALS), *map(gaps.get, pairs)]
        ends = [end for interval in intervals for end in interval or (None, None)]
        lines.append([*row.group.values(), *(getattr(row, name) for name in plain), *ends, row.erased])
        lines[-1] += [getattr(row.benchmark, name, None) for name in shares]
    write_csv(sys.stdout, lines)
