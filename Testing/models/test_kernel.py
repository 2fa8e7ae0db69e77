from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logit
from sklearn.kernel_ridge import KernelRidge

from nodulekit.errors import InputError
from nodulekit.evaluation.metrics import auc
from nodulekit.features.regression import KernelRegression
from nodulekit.models.inner import ThresholdSettings, thresholds
from nodulekit.models.kernel.fitting import (
    MAX_CENTRES,
    MOST_FEATURES,
    fit_kernel,
    without_training_rows,
)
from nodulekit.models.reasons import SHOWN_COLUMNS, reasons
from Testing.models.tables import risk_table


@pytest.fixture(scope="module")
def fresh():
    return risk_table(4000, seed=99)


@pytest.fixture(scope="module")
def classifier():
    return fit_kernel(risk_table(300))


def test_the_regression_equals_scikit_learns_kernel_ridge(classifier, fresh):
    table, regression = risk_table(300), classifier.regression
    wanted = (table.labels - table.labels.mean()) / table.labels.std()
    reference = KernelRidge(alpha=classifier.ridge, kernel="rbf", gamma=1)
    reference.fit(regression.positions(table.values), wanted)
    positions = regression.positions(fresh.values[:200])
    np.testing.assert_allclose(regression.at(positions), reference.predict(positions), atol=0.02)


def test_scores_on_new_patients_are_calibrated(fresh):
    """Over several cohorts, as the curve of any one is only as sure as its 200 labels."""
    gaps = []
    for seed in range(8):
        scores = fit_kernel(risk_table(200, seed=seed)).scores(fresh)
        fifths = np.array_split(np.argsort(scores), 5)
        gaps.append([np.mean((scores - fresh.numbers("risk"))[rows]) for rows in fifths])
    np.testing.assert_allclose(np.mean(gaps, axis=0), 0, atol=0.06)


@pytest.mark.parametrize("sensitivity", [0.8, 0.95])
def test_the_threshold_gives_the_stated_sensitivity_on_new_patients(sensitivity, fresh):
    settings, found = ThresholdSettings(sensitivity), []
    for seed in range(8):
        fitted = fit_kernel(risk_table(200, seed=seed), settings)
        found.append(np.mean(fitted.scores(fresh)[fresh.labels == 1] >= fitted.threshold))
    assert sensitivity - 0.02 < np.mean(found) < sensitivity + 0.04


def test_fifty_cases_are_enough_and_a_rating_teaches_more_than_labels(fresh):
    best = auc(fresh.labels, fresh.numbers("risk"))
    from_labels, from_rating = (
        np.mean(
            [
                auc(fresh.labels, fit_kernel(risk_table(50, seed=seed), target=t).scores(fresh))
                for seed in range(5)
            ]
        )
        for t in (None, "rating")
    )
    assert best - 0.1 < from_labels < from_rating <= best


def test_a_target_that_falls_with_the_label_gives_the_same_scores(fresh):
    table = risk_table(100)
    upside_down = table.with_columns({"rating": (-table.numbers("rating")).astype(str)})
    first, second = (fit_kernel(each, target="rating") for each in (table, upside_down))
    np.testing.assert_allclose(first.scores(fresh), second.scores(fresh), atol=1e-9)


def test_noisier_labels_get_a_smoother_model():
    clear, noisy = (fit_kernel(risk_table(200, signal=signal)) for signal in (20, 0.5))
    assert clear.ridge < noisy.ridge


def test_units_do_not_matter(classifier, fresh):
    def in_other_units(table):
        return replace(table, values=table.values * 1000 - 7)

    other = fit_kernel(in_other_units(risk_table(300)))
    np.testing.assert_allclose(
        other.scores(in_other_units(fresh)), classifier.scores(fresh), atol=1e-6
    )


def test_a_large_cohort_gives_a_model_of_bounded_size(fresh):
    fitted = fit_kernel(risk_table(3 * MAX_CENTRES))
    assert len(fitted.regression.centres) == MAX_CENTRES
    assert auc(fresh.labels, fitted.scores(fresh)) > auc(fresh.labels, fresh.numbers("risk")) - 0.02


def test_a_few_missing_values_are_borne_and_many_give_no_score(classifier, fresh):
    values = fresh.values[:2].copy()
    values[0, -1] = values[1, 3:] = np.nan
    scores = classifier.scores(replace(fresh.rows([0, 1]), values=values))
    assert scores[0] == pytest.approx(classifier.scores(fresh)[0], abs=0.1)
    assert np.isnan(scores[1])


def test_constant_features_are_dropped_and_only_those_are_refused():
    table = risk_table(60)
    table.values[:, 2:] = 1.0
    assert fit_kernel(table).feature_names == table.names[:2]
    with pytest.raises(InputError, match="constant or mostly missing"):
        fit_kernel(table.with_features(table.names[2:]))


def test_contributions_add_up_to_the_way_from_the_median_nodule(classifier, fresh):
    some = fresh.rows(np.arange(50))
    median = np.median(risk_table(300).values, axis=0, keepdims=True)
    typical = classifier.scores(replace(some.rows([0]), values=median))
    contributions = classifier.contributions(some)
    way = logit(classifier.scores(some)) - logit(typical)
    np.testing.assert_allclose(contributions.sum(axis=1), way, atol=0.03)
    assert np.abs(contributions).mean(axis=0).argmax() == 0


def test_reasons_are_plain_words_and_never_cite_a_typical_value():
    names = ("nodule_diameter_mm", "nodule_calcium_hu", "nodule_core_hu", "nodule_flatness")
    pushes = np.array([2.0, 3.0, -1.0, 0.01])
    values, medians = np.array([[21.84, 0.02, -512, 0.5], [6.2, 0.0, 20, 0.8]])
    assert reasons(names, pushes, values, medians, dict.fromkeys(SHOWN_COLUMNS, "")) == (
        "Size raises the score: the diameter by volume is 21.8 mm (typical: 6.2 mm)",
        "Density lowers the score: the density of the centre is -512 HU (typical: 20 HU)",
    )


def test_a_shape_is_given_in_words_and_not_as_a_bare_ratio():
    names, shown = ["nodule_steady_four_lobes"], dict.fromkeys(SHOWN_COLUMNS, "")
    said = reasons(names, *np.array([[-1.0], [0.0136], [0.0331]]), shown)
    assert said == ("Shape lowers the score: it is less angular than is typical",)


@pytest.mark.parametrize("count", [8, 30, 500])
def test_the_stored_model_holds_no_training_row(count):
    """No centre is nearer to a training nodule than to a nodule that the model never saw."""
    table, unseen = (risk_table(count, features=39, seed=seed) for seed in (1, 2))
    regression = fit_kernel(table).regression
    to_trained, to_unseen = (
        cdist(regression.positions(each.values), regression.centres).min()
        for each in (table, unseen)
    )
    assert to_trained > 0.5 * to_unseen


def test_rows_cannot_be_solved_for_from_the_centres():
    """Cohorts with the same mean and covariance give the same centres, whatever their rows."""
    random = np.random.default_rng(0)
    ranks = random.normal(size=(60, 5)) / 4
    ranks -= ranks.mean(axis=0)
    other = np.linalg.qr(np.c_[np.ones(60), random.normal(size=(60, 5))])[0][:, 1:]
    other = other @ np.linalg.qr(ranks)[1]
    unit = np.outer([-1, 1], np.ones(5)) * np.sqrt(3)
    regression = KernelRegression(unit, np.ones(5), ranks, random.normal(size=60))
    first, second = (without_training_rows(regression, each, 0) for each in (ranks, other))
    np.testing.assert_allclose(first.centres, second.centres, atol=1e-6)


def with_size(table, column):
    """That feature becomes the diameter."""
    names = list(table.names)
    names[column] = "original_shape_Maximum2DDiameterSlice"
    return replace(table, names=tuple(names))


@pytest.mark.parametrize(("size_column", "most_lost"), [(0, 0.015), (1, 0.15)])
def test_twenty_cases_keep_up_with_size_and_still_learn_where_it_tells_nothing(
    size_column, most_lost, fresh
):
    fresh = with_size(fresh.rows(np.arange(1000)), size_column)
    tables = (with_size(risk_table(20, signal=3, seed=seed), size_column) for seed in range(10))
    reached = np.mean([auc(fresh.labels, fit_kernel(each).scores(fresh)) for each in tables])
    assert reached > auc(fresh.labels, fresh.values[:, 0]) - most_lost


def test_one_unlucky_malignant_nodule_does_not_set_the_threshold():
    scores = np.linspace(0.02, 0.98, 48)
    labels = ((scores > 0.5) | (scores == 0.02)).astype(int)
    sensitive, balanced = thresholds(scores, labels, ThresholdSettings())
    assert np.mean(scores[labels == 0] < sensitive) > 0.4
    assert balanced == labels.mean()
    assert thresholds(scores, labels, ThresholdSettings(1))[0] == 0.02


def test_a_thousand_columns_are_screened_inside_the_inner_folds_too():
    signal, noise = (fit_kernel(risk_table(150, 1000, signal=each)) for each in (3, 0))
    fresh = risk_table(300, 1000, signal=3, seed=9)
    assert len(signal.feature_names) == MOST_FEATURES
    assert auc(fresh.labels, signal.scores(fresh)) > 0.6
    assert noise.slope < signal.slope
    assert np.abs(noise.scores(fresh) - 0.5).max() < 0.25
