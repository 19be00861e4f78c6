"""Coverage is worked out exactly, by adding up the chances of every possible result."""

import math
import random
from functools import cache
from statistics import fmean

import pytest

from afteraction.verifiers.analysis.intervals import Cluster, difference_interval, is_ahead, mean_interval

TASKS = (5, 10, 20, 50, 100, 200)
RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)


def binomial(count, tasks, rate):
    return math.comb(tasks, count) * rate**count * (1 - rate) ** (tasks - count)


@cache
def interval(*scores_and_counts):
    return mean_interval([Cluster(score, 1, count) for score, count in scores_and_counts if count])


def exact_lower(passes, tasks):
    low, high = 0, 1
    for _ in range(30 if passes else 0):
        middle = (low + high) / 2
        tail = sum(binomial(count, tasks, middle) for count in range(passes, tasks + 1))
        low, high = (middle, high) if tail < 0.025 else (low, middle)
    return low


@pytest.mark.parametrize(("usual", "other"), [(0, 1), (0, 0.4), (0.3, 1), (0.5, 0.6)])
@pytest.mark.parametrize("tasks", TASKS)
def test_coverage_of_a_mean_of_two_scores(tasks, usual, other):
    for rate in RATES:
        truth, covered = usual + rate * (other - usual), 0
        for count in range(tasks + 1):
            low, high = interval((usual, tasks - count), (other, count))
            covered += binomial(count, tasks, rate) * (low <= truth <= high)
        assert covered >= 0.95, rate


@pytest.mark.parametrize("tasks", TASKS)
def test_coverage_with_three_scores_which_is_also_that_of_wins_ties_and_losses(tasks):
    for middle_rate in (0.1, 0.5, 0.9):
        for rate in RATES:
            truth, covered = middle_rate / 2 + (1 - middle_rate) * rate, 0
            for middle in range(tasks + 1):
                chance_of_middle = binomial(middle, tasks, middle_rate)
                # Results that are left out count as not covered.
                for top in range(tasks - middle + 1) if chance_of_middle > 5e-4 else ():
                    chance = chance_of_middle * binomial(top, tasks - middle, rate)
                    if chance > 1e-4:
                        low, high = interval((0, tasks - middle - top), (0.5, middle), (1, top))
                        covered += chance * (low <= truth <= high)
            assert covered >= 0.93, (middle_rate, rate)


@pytest.mark.parametrize("tasks", [5, 20, 50])
def test_passes_give_the_clopper_pearson_interval(tasks):
    for passes in range(tasks + 1):
        exact = (exact_lower(passes, tasks), 1 - exact_lower(tasks - passes, tasks))
        low, high = interval((0, tasks - passes), (1, passes))
        assert high - low == pytest.approx(exact[1] - exact[0], rel=0.02)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (4, 0), (5, 0), (6, 0), (7, 1), (8, 1), (14, 6), (15, 5)])
def test_a_lead_agrees_with_the_sign_test(wins, losses):
    differences = [1] * wins + [-1] * losses + [0] * (20 - wins - losses)
    is_significant = sum(binomial(count, wins + losses, 0.5) for count in range(wins, wins + losses + 1)) < 0.025
    low, high = difference_interval(differences)
    assert (low > 0, is_ahead(differences), high > low) == (is_significant, is_significant, True)


def test_scores_that_vary_little_give_a_narrower_interval_than_passes_do():
    steady, erratic = interval((0.45, 50), (0.55, 50)), interval((0, 50), (1, 50))
    assert steady[1] - steady[0] < (erratic[1] - erratic[0]) / 4


@pytest.mark.parametrize("clusters", [[Cluster(0, 1)], [Cluster(1, 1, 10**6)], [Cluster(1e-9, 1), Cluster(5, 10**6)]])
def test_extremes_give_an_interval_around_the_mean(clusters):
    low, high = mean_interval(clusters)
    assert 0 <= low <= sum(own.total for own in clusters) / sum(own.size for own in clusters) <= high <= 1
    assert low < high


@pytest.mark.parametrize(("tasks", "shape"), [(4, (2, 2)), (20, (0.5, 0.5)), (20, (0.2, 4))])
def test_coverage_where_tasks_differ_in_difficulty_and_in_attempts(tasks, shape):
    chance, truth, trials = random.Random(1), shape[0] / sum(shape), 200
    means = differences = 0
    for _ in range(trials):
        skills = [chance.betavariate(*shape) for _ in range(tasks)]
        runs = [[chance.random() < skill for _ in range(chance.randint(1, 8))] for skill in skills]
        rivals = [fmean(chance.random() < skill / 2 for _ in range(3)) for skill in skills]
        low, high = mean_interval([Cluster(sum(own), len(own)) for own in runs])
        means += low <= truth <= high
        low, high = difference_interval([fmean(own) - rival for own, rival in zip(runs, rivals, strict=True)])
        differences += low <= truth / 2 <= high
    assert min(means, differences) >= 0.94 * trials
