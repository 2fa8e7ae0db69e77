from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import StratifiedGroupKFold

from nodulekit.errors import InputError
from nodulekit.evaluation.cross_validation import cross_validate
from nodulekit.evaluation.fold_scales import Standing, on_one_scale
from nodulekit.evaluation.metrics import auc
from nodulekit.evaluation.performance import performance
from nodulekit.evaluation.splits import patient_folds
from nodulekit.features.table import LABELS
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.tasks import Workers
from Testing.models.tables import risk_table
from Tools.validation.cross_validated_auc import trial

SERIAL = Workers(jobs=1)
FAMILIES = [
    TrainingSettings(),
    TrainingSettings(target="rating"),
    TrainingSettings("lasso-svm", lasso=LassoSvmSettings(alpha=0.01)),
]


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from([None, 2, 5]))
def test_a_patient_is_in_one_fold_only(seed, nodules_a_patient, folds):
    table = risk_table(60, seed=seed, nodules_a_patient=nodules_a_patient)
    fold_of_row = patient_folds(table, folds, seed)
    patients = len(set(table.patient_ids))
    assert len(set(zip(table.patient_ids, fold_of_row, strict=True))) == patients
    assert len(set(fold_of_row)) == (folds or patients)


@pytest.mark.parametrize("seed", range(5))
def test_every_fold_gets_its_share_of_a_rare_class(seed):
    labels = np.array(LABELS)[(np.arange(100) < 10).astype(int)]
    table = risk_table(100, nodules_a_patient=1).with_columns({"label": labels})
    fold_of_row = patient_folds(table, 5, seed)
    assert np.bincount(fold_of_row[:10]).tolist() == [2] * 5
    assert (fold_of_row != patient_folds(table, 5, seed + 1)).any()


def test_a_seed_gives_the_same_folds_with_every_scikit_learn():
    """They are those of StratifiedGroupKFold(shuffle=True) in scikit-learn 1.9."""
    assert (
        "".join(map(str, patient_folds(risk_table(40), 4, seed=7)))
        == "3322002233333322330000112200111100112211"
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_folds_are_those_of_scikit_learn(seed):
    table = risk_table(90, seed=seed, nodules_a_patient=1 + seed % 4)
    patient = np.unique(table.patient_ids, return_inverse=True)[1]
    groups = np.random.RandomState(seed).permutation(patient.max() + 1).argsort()[patient]
    ours = patient_folds(table, 5, seed)
    splits = StratifiedGroupKFold(5).split(table.labels, table.labels, groups)
    for fold, (_, test) in enumerate(splits):
        assert np.flatnonzero(ours == fold).tolist() == test.tolist()


def test_one_class_is_refused_with_the_counts():
    table = risk_table(20).with_columns({"label": np.full(20, "benign")})
    with pytest.raises(InputError, match="10 benign and 0 malignant patients"):
        patient_folds(table, 5, 0)


@pytest.mark.parametrize("settings", FAMILIES[::2])
def test_features_that_only_identify_the_patient_score_at_chance(settings):
    """A patient's nodules are copies with one random label, so only a leak beats chance."""
    patients = risk_table(120, features=40, signal=0, nodules_a_patient=1)
    table = patients.rows(np.repeat(np.arange(120), 3))
    table = table.with_columns({"case_id": np.arange(360).astype(str)})
    outcomes, _ = cross_validate(table, settings, workers=SERIAL)
    assert 0.35 < auc(table.labels, outcomes.scores) < 0.65

    leaky = table.with_columns({"patient_id": table.case_ids})
    assert auc(table.labels, cross_validate(leaky, settings, workers=SERIAL)[0].scores) > 0.65


@pytest.mark.parametrize("settings", FAMILIES)
def test_a_held_out_patients_label_and_rating_never_move_its_own_score(settings):
    table, settings = risk_table(24), replace(settings, folds=None)
    own = table.patient_ids == table.patient_ids[0]
    changed = table.with_columns(
        {
            "label": np.array(LABELS)[np.where(own, 1 - table.labels, table.labels)],
            "rating": np.where(own, "9", table.column("rating")),
        }
    )
    before, after = (cross_validate(t, settings, workers=SERIAL)[0] for t in (table, changed))
    np.testing.assert_array_equal(before.fold_scores[own], after.fold_scores[own])
    assert not np.array_equal(before.fold_scores[~own], after.fold_scores[~own])


@pytest.mark.parametrize("method", ["clinical", "categories"])
def test_noise_scores_chance_on_average_even_with_leave_one_out(method):
    trials = [trial(method, 0, None, seed, nodules=14) for seed in range(16)]
    means = {name: np.mean([each[name] for each in trials]) for name in trials[0]}
    assert means["error of the folds' own scores"] < -0.15
    assert abs(means["error"]) < 0.08
    assert means["coverage"] > 0.9


@pytest.mark.parametrize("levels", [3, 1000])
def test_a_folds_intercept_and_shrinkage_change_no_rank_and_break_no_tie(levels):
    random = np.random.default_rng(0)
    causes, folds = random.integers(levels, size=30) / levels, np.arange(30)
    standings = {
        fold: Standing.of(expit(random.normal() + random.random() * causes), folds == fold, True)
        for fold in folds
    }
    scores = on_one_scale(standings, folds, True)
    np.testing.assert_array_equal(rankdata(scores), rankdata(causes))


def test_every_figure_has_an_interval_and_size_stands_beside_it():
    table = risk_table(160)
    outcomes, _ = cross_validate(table, TrainingSettings(), workers=SERIAL)
    figures = performance(outcomes, seed=0)
    assert figures.auc.value == pytest.approx(auc(table.labels, outcomes.scores))
    assert figures.size_auc.value == pytest.approx(auc(table.labels, table.numbers("long_axis_mm")))
    assert figures.auc_minus_size.value == pytest.approx(figures.auc.value - figures.size_auc.value)
    said = table.labels, outcomes.positive
    assert figures.balanced_accuracy.value == pytest.approx(balanced_accuracy_score(*said))
    assert figures.f1.value == pytest.approx(f1_score(*said))
    for name in ("auc", "size_auc", "sensitivity", "specificity", "accuracy", "f1"):
        estimate = getattr(figures, name)
        assert estimate.low < estimate.value < estimate.high
