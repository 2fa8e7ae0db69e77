"""Each statistic of a report against an outside reference.

Stored values are those of statsmodels 0.15 and dcurves 1.1 on `clustered.cohort`.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from MLstatkit import Delong_test
from scipy import special, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from nodulekit.evaluation.auc import auc_difference, auc_interval, delong_p_value
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.performance import brier_score, performance
from nodulekit.evaluation.probabilities import (
    calibration_bins,
    calibration_line,
    net_benefit,
    predictive_values,
)
from nodulekit.evaluation.statistics import Z_95, Estimate, exact_interval, proportion
from nodulekit.features.table import LABELS as WORDS
from nodulekit.reports.table_one import standardized_difference
from Testing.evaluation.clustered import cohort
from Testing.models.tables import risk_table
from Tools.validation.interval_coverage import coverage

LABELS, RISKS, PATIENTS = cohort()
OTHER = RISKS + np.random.RandomState(1).normal(scale=0.3, size=len(RISKS))
ALONE = np.arange(len(RISKS))


def limits(estimate):
    return estimate.low, estimate.high


def outcomes(labels, scores, patients, shares=None):
    columns = {"label": np.take(WORDS, labels), "patient_id": np.array(patients).astype(str)}
    return Outcomes(
        risk_table(len(labels)).with_columns(columns), scores, scores >= 0.5, {}, shares
    )


def test_a_share_has_the_exact_interval_of_statsmodels_effective_sample():
    """OLS's cluster variance makes 247 nodules worth 108.38; then proportion_confint, "beta"."""
    right = (RISKS >= 0.5) == LABELS
    assert limits(proportion(right, PATIENTS)) == pytest.approx((0.63921446, 0.81323714))
    plain = stats.binomtest(int(right.sum()), len(right)).proportion_ci()
    assert limits(proportion(right, ALONE)) == pytest.approx(tuple(plain))


def test_the_auc_interval_has_delongs_variance_as_mlstatkit_gives_it():
    z = Delong_test(LABELS, RISKS, np.zeros(len(RISKS)))[0]
    value = metrics.roc_auc_score(LABELS, RISKS)
    margin = Z_95 * abs((value - 0.5) / z) / (value * (1 - value))
    expected = special.expit(special.logit(value) + np.array([-margin, margin]))
    assert limits(auc_interval(LABELS, RISKS, ALONE)) == pytest.approx(tuple(expected))


def test_aucs_by_patient_agree_with_scipys_bootstrap_of_patients():
    rows_of = [np.flatnonzero(each == PATIENTS) for each in np.unique(PATIENTS)]

    def aucs(drawn):
        rows = np.concatenate([rows_of[each] for each in drawn])
        pairs = [(each[rows][LABELS[rows]], each[rows][~LABELS[rows]]) for each in (RISKS, OTHER)]
        one, other = ((a[:, None] > b).mean() for a, b in pairs)
        return one, one - other

    drawn = stats.bootstrap(
        [np.arange(80)], aucs, n_resamples=2000, method="percentile", random_state=0
    )
    ours, gap = (
        auc_interval(LABELS, RISKS, PATIENTS),
        auc_difference(LABELS, RISKS, OTHER, PATIENTS),
    )
    (low, gap_low), (high, gap_high) = drawn.confidence_interval
    assert ours.high - ours.low == pytest.approx(high - low, rel=0.06)
    assert limits(gap) == pytest.approx((gap_low, gap_high), abs=0.005)
    assert stats.norm.isf(gap.p_value / 2) == pytest.approx(
        gap.value / drawn.standard_error[1], rel=0.05
    )


@pytest.mark.parametrize("counts", [(4, 4), (10, 40), (40, 10)])
def test_the_limit_for_separated_classes_separates_one_cohort_in_forty(counts):
    labels = np.repeat([1, 0], counts)
    low = auc_interval(labels, labels, np.arange(len(labels))).low
    random, (rare, common) = np.random.default_rng(0), sorted(counts)
    wide = random.exponential(low / (1 - low), size=(40_000, rare)).min(axis=1)
    narrow = random.exponential(size=(40_000, common)).max(axis=1)
    assert (wide > narrow).mean() == pytest.approx(0.025, abs=0.003)


def test_calibration_equals_statsmodels_glm_with_clusters_and_scikit_learns_bins():
    line = calibration_line(LABELS, RISKS, PATIENTS)
    for ours, (value, error) in (
        (line.slope, (0.62862808, 0.14337607)),
        (line.intercept, (-0.56421780, 0.32254014)),
    ):
        assert (ours.value, (ours.high - ours.value) / Z_95) == pytest.approx((value, error))
    scores, _, shares = zip(*calibration_bins(LABELS, RISKS, PATIENTS), strict=True)
    expected = calibration_curve(LABELS, RISKS, n_bins=8, strategy="quantile")
    np.testing.assert_allclose(([each.value for each in shares], scores), expected)
    brier = brier_score(outcomes(LABELS.astype(int), RISKS, PATIENTS), 0)
    assert brier.value == pytest.approx(metrics.brier_score_loss(LABELS, RISKS))


def test_separated_or_equal_scores_have_no_calibration_slope():
    for scores in ([0.1, 0.2, 0.8, 1.0], [0.5] * 4, [0.1, 0.5, 0.5, 0.9]):
        line = calibration_line([0, 0, 1, 1], scores, [1, 2, 3, 4])
        assert line.slope is None
        assert line.intercept.low < 0 < line.intercept.high


def test_net_benefit_equals_dcurves():
    thresholds = np.array([0.1, 0.3, 0.6])
    model, everyone = (net_benefit(LABELS, r, thresholds) for r in (RISKS, np.ones(len(RISKS))))
    assert model == pytest.approx([0.479082321, 0.363794101, 0.202429150])
    assert everyone == pytest.approx([0.482681062, 0.334875651, -0.163967611])


def test_predictive_values_equal_scikit_learns_precision_and_statsmodels_ratio_intervals():
    """The limits of the likelihood ratios are confint_proportions_2indep's, method "log"."""
    ppv, npv = predictive_values(exact_interval(800, 1000), exact_interval(1700, 2000), 0.05)
    labels, said, weights = [1, 1, 0, 0], [1, 0, 1, 0], [4, 1, 14.25, 80.75]
    expected = metrics.precision_score(labels, said, sample_weight=weights, average=None)
    assert (npv.value, ppv.value) == pytest.approx(tuple(expected))
    for ours, odds, ratios in ((ppv, 1 / 19, (4.7834, 5.9465)), (npv, 19, (3.7494, 4.8174))):
        found = [each / (1 - each) / odds for each in limits(ours)]
        assert found == pytest.approx(ratios, rel=0.01)


def test_a_model_that_calls_all_malignant_has_no_npv():
    ppv, npv = predictive_values(exact_interval(9, 9), exact_interval(0, 9), 0.05)
    assert (ppv.value, npv) == (pytest.approx(0.05), None)


def test_the_standardized_difference_is_welchs_t_for_groups_of_equal_size():
    one, other = RISKS[:100], OTHER[100:200]
    expected = stats.ttest_ind(one, other, equal_var=False).statistic * np.sqrt(2 / 100)
    assert standardized_difference(one, other, is_share=False) == pytest.approx(expected)


def test_copies_of_a_patients_nodule_make_nothing_surer():
    labels, one, other, patients = LABELS[:60], RISKS[:60], OTHER[:60], ALONE[:60]
    many = [np.repeat(each, 5) for each in (labels, one, other, patients)]
    assert delong_p_value(*many) == pytest.approx(delong_p_value(labels, one, other))
    once = performance(outcomes(labels.astype(int), one, patients), 0)
    copied = performance(outcomes(many[0].astype(int), many[1], many[3]), 0)
    for name in ("auc", "sensitivity", "specificity", "accuracy", "balanced_accuracy", "f1"):
        assert limits(getattr(copied, name)) == pytest.approx(limits(getattr(once, name)), abs=0.01)


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([0, 0.5, 1]), st.integers(1, 4))
def test_no_interval_is_a_point(benign, malignant, score_of_malignant, nodules_a_patient):
    labels = np.repeat([0, 1], [benign, malignant])
    scores = np.where(labels, score_of_malignant, 1 - score_of_malignant).astype(float)
    patients = np.arange(len(labels)) // nodules_a_patient
    figures = performance(outcomes(labels, scores, patients, shares=scores), 0)
    for name, each in vars(figures).items():
        if isinstance(each, Estimate):
            assert each.low <= each.value <= each.high, name
            assert each.high - each.low > 0.01, name


def test_a_narrow_interval_is_printed_with_more_decimals():
    assert f"{Estimate(1, 0.9997, 1)}" == "1.0000 (0.9997 to 1.0000)"
    assert f"{Estimate(0.1, -0.2, 0.3):+.0%}" == "+10% (-20% to +30%)"


def test_the_intervals_hold_the_truth_where_those_for_independent_nodules_do_not():
    held = coverage(150, 0.9, cohorts=400, differences=False)
    assert min(held[name] for name in ("AUC", "sensitivity", "balanced accuracy", "F1")) > 0.925
    assert held["sensitivity, nodules as independent"] < 0.91
