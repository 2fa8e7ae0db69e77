"""Noise with scanner shifts has nothing to learn, whichever way the commands are chained."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.cohort.tables.harmonized import as_raw_table
from nodulekit.features.names import GLCM_FEATURES
from nodulekit.features.table import SliceTable
from nodulekit.harmonization.estimators import NestedComBat
from nodulekit.harmonization.harmonizer import MARK_COLUMN
from nodulekit.harmonization.settings import MODES, HarmonizationSettings
from nodulekit.models.model import Model
from nodulekit.models.network.settings import NetworkSettings
from nodulekit.models.settings import MODEL_FAMILIES, TrainingSettings
from nodulekit.workflows.train import train
from Testing.commands import nodulekit
from Testing.harmonization.tables import BATCH, as_frame, simulated, with_cells, with_columns
from Testing.models.tables import saved

pytestmark = pytest.mark.usefixtures("undrawn_figures")

NOISE = simulated(count=300, features=60, signal=0, shift=4)
# Three standard errors of an AUC of 150 cases against 150.
CHANCE = pytest.approx(0.5, abs=0.1)
LASSO_SVM = ("--model", "lasso-svm", "--alpha", 0.01)


def trained(table, out, *options):
    """The out-of-fold rows that train wrote."""
    assert nodulekit("train", table, "--out", out, *LASSO_SVM, *options) == 0
    return read_rows(out / "cv_predictions.csv")


def auc_of(rows):
    assert len(rows) == len(NOISE)
    return roc_auc_score([row["label"] for row in rows], [float(row["score"]) for row in rows])


def harmonized(tmp_path, mode):
    raw, out = saved(NOISE, tmp_path / "raw.csv"), tmp_path / "harmonized"
    assert nodulekit("harmonize", raw, "--batch", *BATCH, "--mode", mode, "--out", out) == 0
    return raw, out


@pytest.mark.parametrize("mode", MODES)
def test_noise_scores_at_chance_with_train_batch_and_with_harmonize_then_train(tmp_path, mode):
    raw, folder = harmonized(tmp_path, mode)
    in_folds = trained(raw, tmp_path / "a", "--batch", *BATCH, "--mode", mode)
    assert auc_of(in_folds) == CHANCE
    assert trained(folder, tmp_path / "b") == in_folds


def test_separate_mode_fitted_to_the_whole_table_fails_that_test(tmp_path):
    _, folder = harmonized(tmp_path, "separate")
    disguised = read_feature_table(folder).without_columns(MARK_COLUMN)
    assert auc_of(trained(saved(disguised, tmp_path / "leaky.csv"), tmp_path / "model")) != CHANCE


def test_a_copy_of_the_harmonized_table_finds_its_raw_values_or_is_refused(tmp_path, capsys):
    _, folder = harmonized(tmp_path, "separate")
    copy = shutil.copy(folder / "features.csv", tmp_path / "copy.csv")
    assert auc_of(trained(copy, tmp_path / "a")) == CHANCE
    shutil.rmtree(folder)
    for command in ("train", "study", "search"):
        assert nodulekit(command, copy, "--out", tmp_path / "b") == 2
        assert "raw values cannot be found" in capsys.readouterr().err


def test_a_copy_of_the_first_releases_output_follows_the_path_in_its_rows(tmp_path):
    _, folder = harmonized(tmp_path, "separate")
    table = read_feature_table(folder)
    marks = np.char.add(table.column(MARK_COLUMN), f" | {folder / 'raw_values.npz'}")
    (tmp_path / "far").mkdir()
    copy = saved(table.with_columns({MARK_COLUMN: marks}), tmp_path / "far/copy.csv")
    np.testing.assert_array_equal(as_raw_table(copy)[0].values, as_raw_table(table)[0].values)


@pytest.mark.parametrize("mode", MODES)
def test_noise_scores_at_chance_in_a_scikit_learn_pipeline(mode):
    pipeline = make_pipeline(NestedComBat(BATCH, mode=mode), StandardScaler(), LogisticRegression())
    scores = cross_val_predict(
        pipeline,
        as_frame(NOISE),
        NOISE.labels,
        groups=NOISE.patient_ids,
        cv=GroupKFold(),
        method="decision_function",
    )
    assert roc_auc_score(NOISE.labels, scores) == CHANCE


@pytest.mark.parametrize(("family", "mode"), [*zip(MODEL_FAMILIES, MODES * 2, strict=False)])
def test_changing_test_rows_changes_nothing_that_was_fitted(tmp_path, family, mode):
    settings = TrainingSettings(
        model=family,
        network=NetworkSettings(epochs=5),
        harmonization=HarmonizationSettings(BATCH, mode),
        folds=2,
    )
    table, tested = simulated(count=120, features=len(GLCM_FEATURES)), np.arange(120) >= 90
    table = with_columns(table, part=np.where(tested, "test", "train"))
    other = with_cells(table, "label", tested, table.column("label")[tested][::-1])
    other = replace(other, values=table.values * np.where(tested, 3, 1)[:, None])
    for name, each in (("a", table), ("b", other)):
        owner = np.arange(240) // 2
        by_slice = each.values[owner] * np.random.default_rng(0).normal(1, 0.05, (240, 1))
        each = replace(each, slices=SliceTable(owner, owner * 0.0, GLCM_FEATURES, by_slice))
        train(each, tmp_path / name, settings, [("part", "test")])
    one, two = ((tmp_path / name / "model.json").read_bytes() for name in "ab")
    assert one == two
    assert Model.load(tmp_path / "a" / "model.json").harmonizer.reads_slices == (family == "ffn")
