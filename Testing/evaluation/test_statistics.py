import numpy as np
import pytest
from MLstatkit import Delong_test
from scipy import stats

from nodulekit.evaluation.auc import delong_p_value
from nodulekit.evaluation.statistics import bootstrap_interval, exact_interval, holm


@pytest.mark.parametrize(("successes", "trials"), [(0, 6), (5, 6), (21, 21), (190, 215)])
def test_exact_intervals_equal_scipys(successes, trials):
    ours = exact_interval(successes, trials)
    expected = stats.binomtest(successes, trials).proportion_ci(method="exact")
    assert (ours.low, ours.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("seed", range(3))
def test_delong_equals_mlstatkit_with_and_without_ties(seed, decimals):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=90)
    first = random.normal(size=90) + labels
    first, second = np.round([first, first * 0.5 + random.normal(size=90)], decimals)
    expected = Delong_test(labels, first, second)[1]
    assert delong_p_value(labels, first, second) == pytest.approx(expected, rel=1e-9)


def test_delong_of_equal_scores_is_one_and_needs_two_cases_a_class():
    assert delong_p_value([0, 0, 1, 1], [1, 3, 2, 4], [1, 3, 2, 4]) == 1
    assert delong_p_value([0, 1, 1], [1, 2, 3], [3, 2, 1]) is None
    assert delong_p_value([0, 0, 1, 1], [1, 2, 3, 4], [4, 3, 2, 1]) is None


def test_holm_steps_down_and_keeps_the_order_given():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.005, 0.9]), [0.09, 0.04, 0.09, 0.025, 0.9])


def interval_of_mean(values, patients):
    return bootstrap_interval(lambda weights: weights @ values / weights.sum(axis=1), patients)


def test_the_bootstrap_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=400)
    interval = interval_of_mean(values, np.arange(400))
    assert interval.value == pytest.approx(values.mean())
    assert interval.high - interval.low == pytest.approx(3.92 * values.std() / 20, rel=0.08)


def test_repeating_each_patients_nodule_does_not_narrow_the_interval():
    values, patients = np.random.default_rng(0).normal(size=50), np.arange(50)
    once = interval_of_mean(values, patients)
    repeated = interval_of_mean(np.repeat(values, 9), np.repeat(patients, 9))
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
