"""95% intervals for a mean of scores, which hold for few tasks, rare successes and partial credit.

The method is Gaffke's bound. Each task gets a random weight, as in the Bayesian bootstrap, and so does one imagined
task with the worst score, or for the upper end the best. On passes and failures alone that is the Clopper-Pearson
interval, and on wins and losses it agrees with the sign test. Tasks are the unit, since repeating the same ones tells
little about others.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

Interval = tuple[float, float]

_TAIL = 0.025
_DIGITS = 6
_HALVINGS = 24
_NORMAL = NormalDist()


class Cluster(NamedTuple):
    """The scores of one task, or `repeats` such clusters that are alike."""

    total: float
    size: int
    repeats: int = 1


def mean_interval(clusters: Sequence[Cluster]) -> Interval:
    """Gives the interval for a mean of scores from 0 to 1."""
    mirrored = [Cluster(size - total, size, repeats) for total, size, repeats in clusters]
    return _lower_bound(_merged(clusters)), round(1 - _lower_bound(_merged(mirrored)), _DIGITS)


def difference_interval(differences: Sequence[float]) -> Interval:
    """Gives the interval for the mean of one difference for each task, each from -1 to 1."""
    low, high = mean_interval(_as_scores(differences))
    return round(2 * low - 1, _DIGITS), round(2 * high - 1, _DIGITS)


def is_ahead(differences: Sequence[float]) -> bool:
    """Tells whether the whole of `difference_interval` is above 0, without working its ends out."""
    return sum(differences) > 0 and _chance_of_at_most(0.5, _merged(_as_scores(differences))) < _TAIL


def _as_scores(differences: Sequence[float]) -> list[Cluster]:
    return [Cluster((difference + 1) / 2, 1) for difference in differences]


def _merged(clusters: Sequence[Cluster]) -> tuple[Cluster, ...]:
    repeats: Counter[tuple[float, int]] = Counter()
    for cluster in clusters:
        repeats[round(cluster.total, 9), cluster.size] += cluster.repeats
    return tuple(Cluster(total, size, count) for (total, size), count in sorted(repeats.items()))


@lru_cache(maxsize=4096)
def _lower_bound(clusters: tuple[Cluster, ...]) -> float:
    total = sum(cluster.total * cluster.repeats for cluster in clusters)
    low, high = 0.0, total / sum(cluster.size * cluster.repeats for cluster in clusters)
    if high <= 0:
        return 0.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _chance_of_at_most(middle, clusters) < _TAIL:
            low = middle
        else:
            high = middle
    return round(low, _DIGITS)


def _chance_of_at_most(mean: float, clusters: Sequence[Cluster]) -> float:
    """Gives the chance that the randomly weighted mean, with the imagined task at 0, is at most `mean`.

    That is the chance that a sum of exponential variables, each scaled by its task's excess over `mean`, is negative.
    Lugannani and Rice's saddlepoint formula gives it without drawing any, to a few parts in a hundred.
    """
    excesses = [(cluster.total - mean * cluster.size, cluster.repeats) for cluster in clusters]
    excesses.append((-mean * max(cluster.size for cluster in clusters), 1))
    if sum(excess * count for excess, count in excesses) <= 1e-9:
        # The sum is then negative about as often as not, which is nowhere near the tail.
        return 0.5
    tilt = _saddlepoint(excesses)
    log_ratio = sum(count * math.log1p(-tilt * excess) for excess, count in excesses)
    if log_ratio < 1e-6:
        return 0.5
    distance = math.sqrt(2 * log_ratio)
    scaled_tilt = -tilt * math.sqrt(_tilted_moments(excesses, tilt)[1])
    return _NORMAL.cdf(-distance) + _NORMAL.pdf(distance) * (1 / scaled_tilt - 1 / distance)


def _saddlepoint(excesses: Sequence[tuple[float, int]]) -> float:
    """Finds the tilt, below 0, at which the sum's mean is 0: by Newton's method, kept inside a bracket."""
    low, high = 1 / min(excess for excess, _ in excesses), 0.0
    tilt = low / 2
    for _ in range(100):
        mean, variance = _tilted_moments(excesses, tilt)
        if abs(mean) < 1e-9 * math.sqrt(variance):
            break
        if mean < 0:
            low = tilt
        else:
            high = tilt
        tilt -= mean / variance
        if not low < tilt < high:
            tilt = (low + high) / 2
    return tilt


def _tilted_moments(excesses: Sequence[tuple[float, int]], tilt: float) -> tuple[float, float]:
    mean = variance = 0.0
    for excess, count in excesses:
        scale = excess / (1 - tilt * excess)
        mean += count * scale
        variance += count * scale**2
    return mean, variance
