"""How well what was found agrees with what was expected."""

from collections import Counter
from collections.abc import Hashable, Sequence


def f1(matches: int, found: int, expected: int) -> float:
    """0 when both sides are empty: finding nothing is never credit."""
    return 2 * matches / (found + expected) if matches else 0.0


def matched(found: Sequence[Hashable], expected: Sequence[Hashable]) -> set[int]:
    """The positions in `found` that pair off with an expected item. A second copy pairs with nothing."""
    left = Counter(expected)
    positions = set()
    for position, item in enumerate(found):
        if left[item] > 0:
            left[item] -= 1
            positions.add(position)
    return positions


def matched_in_order(found: Sequence[Hashable], expected: Sequence[Hashable]) -> set[int]:
    """The positions in `found` of a longest common subsequence."""
    lengths = [[0] * (len(expected) + 1) for _ in range(len(found) + 1)]
    for i, item in enumerate(found):
        for j, wanted in enumerate(expected):
            lengths[i + 1][j + 1] = lengths[i][j] + 1 if item == wanted else max(lengths[i][j + 1], lengths[i + 1][j])
    positions, i, j = set(), len(found), len(expected)
    while i and j:
        if found[i - 1] == expected[j - 1]:
            i, j = i - 1, j - 1
            positions.add(i)
        elif lengths[i - 1][j] >= lengths[i][j - 1]:
            i -= 1
        else:
            j -= 1
    return positions


def iou(box: Sequence[float], other: Sequence[float]) -> float:
    """Intersection over union of two `[x, y, width, height]` boxes. 0 if either is empty."""
    if len(box) != 4 or len(other) != 4:
        return 0.0
    overlap = 1.0
    for axis in (0, 1):
        end = min(box[axis] + box[axis + 2], other[axis] + other[axis + 2])
        overlap *= max(0.0, end - max(box[axis], other[axis]))
    return overlap / (box[2] * box[3] + other[2] * other[3] - overlap) if overlap else 0.0
