import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from nodulekit.errors import InputError
from nodulekit.harmonization.estimators import NestedComBat
from nodulekit.models.estimators import (
    KernelRegressionClassifier,
    LassoSvmClassifier,
    LogisticRegressionClassifier,
    SliceNetworkClassifier,
)
from nodulekit.models.fitting import fit_models
from nodulekit.models.model import Model
from nodulekit.models.network.settings import NetworkSettings
from nodulekit.models.settings import TrainingSettings
from Testing.harmonization.tables import BATCH, as_frame, simulated
from Testing.models.slice_tables import slice_table

TABLE = simulated(count=120, features=6, signal=2)
FRAME = as_frame(TABLE)
LABELS = FRAME["label"]
QUICK = {"epochs": 60, "learning_rate": 0.02}
ESTIMATORS = [
    KernelRegressionClassifier(),
    LogisticRegressionClassifier(),
    LassoSvmClassifier(),
    SliceNetworkClassifier(**QUICK),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


@each_estimator
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass(estimator):
    why = "it predicts rows that lack their features, which we refuse to guess"
    check_estimator(estimator, expected_failed_checks={"check_estimators_pickle": why})


@each_estimator
def test_a_pickled_fit_takes_columns_in_any_order_and_never_guesses_an_empty_row(estimator):
    fitted = sklearn.clone(estimator).fit(FRAME, LABELS)
    reordered = FRAME[list(TABLE.names[::-1])].copy()
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict(reordered), fitted.predict(FRAME))
    reordered.iloc[2] = np.nan
    assert np.isnan(copy.decision_function(reordered)[2])
    with pytest.raises(InputError, match="such as row 2"):
        copy.predict(reordered)


@each_estimator
def test_it_learns_behind_combat_in_a_cross_validation(estimator):
    pipeline = make_pipeline(NestedComBat(BATCH), estimator)
    folds = {"groups": FRAME["patient_id"], "cv": GroupKFold(3)}
    assert cross_val_score(pipeline, FRAME, LABELS, scoring="roc_auc", **folds).mean() > 0.9


@pytest.mark.parametrize(
    ("estimator", "family"),
    [(KernelRegressionClassifier(sensitivity=0.95), "kernel"), (LassoSvmClassifier(), "lasso-svm")],
)
def test_a_frame_and_an_array_give_the_model_of_train(estimator, family):
    trained = fit_models([TABLE], TrainingSettings(family))[0].model
    scores = trained.score(TABLE).scores
    np.testing.assert_allclose(estimator.fit(FRAME, LABELS).model_.score(TABLE).scores, scores)
    estimator.fit(TABLE.values, TABLE.labels, groups=TABLE.patient_ids)
    expected = scores >= trained.classifier.threshold
    np.testing.assert_array_equal(estimator.predict(TABLE.values), expected)


def test_slices_vote_as_in_train():
    table = slice_table()
    settings = TrainingSettings("ffn", network=NetworkSettings(**QUICK))
    owner = table.slices.owner
    slices = pd.DataFrame(table.slices.values, columns=table.slices.names)
    slices["case_id"] = table.case_ids[owner]
    scores = SliceNetworkClassifier(**QUICK).fit(slices, table.labels[owner]).nodule_scores(slices)
    expected = fit_models([table], settings)[0].model.score(table).scores
    np.testing.assert_allclose(scores[table.case_ids], expected)


def test_patients_are_routed_to_the_inner_folds():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = KernelRegressionClassifier().set_fit_request(groups=True)
        result = cross_validate(
            estimator,
            TABLE.values,
            TABLE.labels,
            cv=GroupKFold(2),
            params={"groups": TABLE.patient_ids},
            return_estimator=True,
        )
    patients = sum(each.model_.patients for each in result["estimator"])
    assert patients == len(set(TABLE.patient_ids)) < len(TABLE)


def test_the_winner_of_a_grid_search_is_saved_as_a_model(tmp_path):
    search = GridSearchCV(SliceNetworkClassifier(**QUICK), {"width": np.array([4, 8])}, cv=2)
    search.fit(FRAME, LABELS).best_estimator_.model_.save(tmp_path / "model.json")
    assert Model.load(tmp_path).settings.network.width == search.best_params_["width"]


def test_a_target_is_learned_and_is_no_feature():
    frame = pd.DataFrame(TABLE.values, columns=list("abcdef")).assign(Mean=TABLE.labels + 1.5)
    fitted = KernelRegressionClassifier(target="Mean").fit(frame, LABELS)
    assert fitted.selected_features_ == tuple("abcdef")
    assert fitted.model_.settings.target == "Mean"


@pytest.mark.parametrize("blank", ["", None])
def test_unlabelled_rows_are_not_taken_for_a_class(blank):
    with pytest.raises(InputError, match="empty or NaN"):
        LassoSvmClassifier().fit(FRAME, np.where(TABLE.labels == 1, "malignant", blank))
