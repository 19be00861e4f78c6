"""95% intervals that treat tasks as clusters: repeating the same tasks tells little about other tasks."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)
# Fewer clusters say too little about their own spread, so the widest spread that scores can have stands in for it.
_FEWEST_CLUSTERS = 10
_DIGITS = 9


class Cluster(NamedTuple):
    """The scores of one task, or `repeats` such clusters that are alike."""

    total: float
    size: int
    repeats: int = 1


def wilson(share: float, count: float) -> Interval:
    """Wilson's interval. For a mean of scores it errs wide: none vary more than scores of only 0 and 1."""
    centre = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(max(0.0, share * (1 - share)) / count + _Z**2 / (4 * count**2))
    low, high = (round((centre + sign * spread) / (1 + _Z**2 / count), _DIGITS) for sign in (-1, 1))
    return max(0.0, low), min(1.0, high)


def _summed_up(clusters: Sequence[Cluster]) -> tuple[int, float, float]:
    """The number of clusters, their pooled mean, and its variance by leaving out one cluster at a time."""
    count = sum(cluster.repeats for cluster in clusters)
    total = sum(cluster.total * cluster.repeats for cluster in clusters)
    size = sum(cluster.size * cluster.repeats for cluster in clusters)
    mean = total / size
    if count == 1:
        return count, mean, 0.0
    squares = sum(((total - own.total) / (size - own.size) - mean) ** 2 * own.repeats for own in clusters)
    return count, mean, squares * (count - 1) / count


def mean_interval(clusters: Sequence[Cluster]) -> Interval:
    """Student's t interval for a mean of scores from 0 to 1."""
    count, mean, variance = _summed_up(clusters)
    if count < _FEWEST_CLUSTERS:
        return wilson(mean, count)
    from scipy.special import stdtrit

    reach = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance)
    return max(0.0, round(mean - reach, _DIGITS)), min(1.0, round(mean + reach, _DIGITS))


def rate_interval(clusters: Sequence[Cluster]) -> Interval:
    """Wilson's interval for a share of passes, at the number of independent episodes that would vary as much."""
    count, share, variance = _summed_up(clusters)
    size = sum(cluster.size * cluster.repeats for cluster in clusters)
    is_measured = count >= _FEWEST_CLUSTERS and variance > 1e-12
    return wilson(share, min(size, max(count, share * (1 - share) / variance)) if is_measured else count)


def difference_interval(differences: Sequence[float]) -> Interval:
    """The interval for the mean of one difference for each task, each from -1 to 1."""
    low, high = mean_interval([Cluster((difference + 1) / 2, 1) for difference in differences])
    return round(2 * low - 1, _DIGITS - 1), round(2 * high - 1, _DIGITS - 1)
