import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import nodulekit
from nodulekit.cohort.feature_tables import TableSource
from nodulekit.cohort.tables.naming import Naming
from nodulekit.errors import InputError
from nodulekit.evaluation.cross_validation import cross_validate
from nodulekit.evaluation.parts import part_recipes
from nodulekit.evaluation.shortcuts import shortcut_warnings
from nodulekit.features.roles import BOX_COLUMNS
from nodulekit.features.table import LABELS
from nodulekit.models.facts import Fact, with_terms
from nodulekit.models.fitting import fit_models
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings
from nodulekit.models.settings import TrainingSettings
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.pipeline import ExtractionSettings
from nodulekit.workflows.extract import extract
from nodulekit.workflows.predict import predict
from nodulekit.workflows.train import train
from Testing.models.tables import clinical_table, risk_table, saved

pytestmark = pytest.mark.usefixtures("undrawn_figures")
SERIAL = Workers(jobs=1)
CLINICAL = ("age", "sex", "smoking")
FAMILIES = [
    TrainingSettings(clinical=CLINICAL),
    TrainingSettings("logistic", clinical=CLINICAL),
    TrainingSettings("lasso-svm", lasso=LassoSvmSettings(0.01), clinical=CLINICAL),
]


def test_the_three_models_share_their_folds_and_the_combined_one_is_the_result(tmp_path):
    table, settings = clinical_table(300), FAMILIES[1]
    summary = train(table, tmp_path, settings, [("site", "south")], SERIAL)
    assert [each.name for each in summary.model.needed_facts] == list(CLINICAL)
    metrics = json.loads((tmp_path / "metrics.json").read_text("utf-8"))
    for name, figures in (("cv", metrics), ("test", metrics["test"])):
        rows = pd.read_csv(tmp_path / f"{name}_predictions.csv")
        combined = roc_auc_score(rows["label"], rows["score"])
        for part, found in figures["parts"].items():
            own = roc_auc_score(rows["label"], rows[f"{part}_score"])
            assert found["auc"]["value"] == pytest.approx(own)
            assert found["gain"]["value"] == pytest.approx(combined - own)
            assert combined > own
    assert figures["parts"]["clinical"]["gain"]["low"] > 0
    said = np.array(LABELS)[(rows["score"] >= summary.model.classifier.balanced_threshold) * 1]
    for figure, label in (("specificity", "benign"), ("sensitivity", "malignant")):
        recall = recall_score(rows["label"], said, pos_label=label)
        assert figures[f"balanced_{figure}"]["value"] == pytest.approx(recall)

    training = table.rows(table.column("site") == "north")
    alone, _ = cross_validate(training, replace(settings, clinical=()), workers=SERIAL)
    radiomic = summary.cross_validation.parts["radiomic"].outcomes
    np.testing.assert_array_equal(alone.scores, radiomic.scores)
    page = summary.report.read_text("utf-8")
    assert all(each in page for each in ("What the image adds", "Odds ratios", "Nomogram"))
    assert "It has 9 of them, and the rarer class has 73 patients, where 90 are advised" in page


@pytest.mark.parametrize("settings", FAMILIES, ids=lambda each: each.model)
def test_noise_scores_chance_in_all_three_models(settings):
    """A patient's nodules are copies with one random label, so only a leak beats chance."""
    patients = clinical_table(100, signal=0, clinical_signal=0, features=40, seed=3)
    table = patients.rows(np.repeat(np.arange(100), 2))
    table = table.with_columns({"case_id": np.arange(200).astype(str)})
    for own, recipe in ((table, settings), *part_recipes(table, settings).values()):
        outcomes, _ = cross_validate(own, replace(recipe, folds=3), workers=SERIAL)
        assert 0.33 < roc_auc_score(table.labels, outcomes.scores) < 0.62


@pytest.mark.parametrize("settings", FAMILIES[:2], ids=lambda each: each.model)
def test_a_fold_is_filled_and_encoded_without_its_own_patients(settings):
    table, settings = clinical_table(40), replace(settings, folds=2)
    table = table.with_columns({"age": np.where(np.arange(40) % 5, table.column("age"), "")})
    before, folds = cross_validate(table, settings, workers=SERIAL)
    is_changed = (folds == 0) & (table.column("age") != "")
    cells = {"age": "99", "smoking": "pipe"}
    changed = {name: np.where(is_changed, cells[name], table.column(name)) for name in cells}
    after, _ = cross_validate(table.with_columns(changed), settings, workers=SERIAL)
    unchanged = (folds == 0) & ~is_changed
    assert unchanged.any()
    np.testing.assert_array_equal(before.fold_scores[unchanged], after.fold_scores[unchanged])
    assert "smoking has a value that was not learned" in str(after.remarks)


def test_a_radiomic_model_that_selects_nothing_does_not_stop_the_combined_one(tmp_path):
    table = clinical_table(160, signal=0, clinical_signal=3)
    settings = replace(FAMILIES[2], lasso=LassoSvmSettings(0.2))
    summary = train(table, tmp_path, settings, [("site", "south")], SERIAL)
    assert summary.test.parts["radiomic"].performance.auc is None
    assert any(note.startswith("There is no radiomic model") for note in summary.notes)
    page = summary.report.read_text("utf-8")
    assert "The clinical variables were age, sex, smoking" in page
    assert "The final model did not keep sex, smoking." in page


def test_facts_reach_a_model_from_a_study_a_joined_file_and_keywords(tmp_path):
    cases = write_cohort(tmp_path / "cohort", 8)
    extract(cases, tmp_path / "study", workers=SERIAL)
    settings = TrainingSettings(clinical=("Age", "smoking"), folds=2)
    model = train(tmp_path / "study", tmp_path / "model", settings, workers=SERIAL).model
    assert "long_axis_mm" in model.needed_features
    expected = predict(tmp_path / "study", tmp_path / "a.csv", tmp_path / "model").predictions

    rows = pd.read_csv(cases)[:2]
    rows.drop(columns=["age", "smoking", "label"]).to_csv(cases, index=False)
    with pytest.raises(InputError, match=r"also needs age, smoking, .* `join=`"):
        predict(cases, tmp_path / "b.csv", tmp_path / "model")
    facts = {"Patient ID": rows["patient_id"], "AGE": rows["age"], "Smoking": rows["smoking"]}
    pd.DataFrame(facts | {"cancer": ["no", "yes"]})[::-1].to_csv(tmp_path / "f.csv", index=False)
    naming = Naming(label_column="cancer", positive_label=("yes",))
    source = TableSource(cases, tmp_path / "f.csv", naming=naming)
    joined = predict(source, tmp_path / "b.csv", tmp_path / "model", workers=SERIAL)
    assert [each.score for each in joined.predictions] == pytest.approx(
        [each.score for each in expected[:2]], abs=1e-5
    )
    assert joined.evaluation.outcomes.table.labels.tolist() == [0, 1]

    row = rows.iloc[0]
    box = nodulekit.Box(*row[list(BOX_COLUMNS)].to_numpy(float).reshape(2, 3))
    given = {"age": row["age"], "smoking": row["smoking"].upper()}
    one = nodulekit.assess(cases.parent / row["image"], box, model, **given)
    assert one.prediction.score == pytest.approx(joined.predictions[0].score)


def test_unknown_feature_settings_give_scores_but_no_predictions_unless_trusted(tmp_path):
    known = replace(risk_table(60), extraction=ExtractionSettings().to_dict())
    fit_models([known], TrainingSettings("logistic"))[0].model.save(tmp_path / "model.json")
    plain = saved(known.without_columns("label").rows(range(5)), tmp_path / "plain.csv")
    doubted = predict(plain, tmp_path / "a.csv", tmp_path / "model.json")
    assert pd.read_csv(tmp_path / "a.csv")["prediction"].isna().all()
    trusted = predict(plain, tmp_path / "a.csv", tmp_path / "model.json", trust_features=True)
    assert "`trust_features=True`" in doubted.notes[0]
    for one, other in zip(doubted.predictions, trusted.predictions, strict=True):
        assert (one.word, one.reasons, one.score) == ("", (), other.score)
        assert other.word in LABELS

    labelled = saved(known.without_columns("site"), tmp_path / "labelled.csv")
    report = predict(labelled, tmp_path / "b.csv", tmp_path / "model.json").validation
    metrics = json.loads((tmp_path / "b.metrics.json").read_text("utf-8"))
    assert metrics["auc"]["value"] > 0.7
    of_threshold = ("sensitivity", "specificity", "balanced_specificity", "f1", "confusion", "ppv")
    assert [metrics[name] for name in of_threshold] == [None] * 6
    page = report.read_text("utf-8")
    assert not [text for text in ("True positives", "worst errors", "PPV") if text in page]


def test_a_strong_size_is_no_leak_and_a_clinical_category_is_no_site():
    table = risk_table(200, signal=8)
    sizes = (table.numbers("rating") + np.random.default_rng(0).normal(0, 0.3, 200)).astype(str)
    grades = np.where(table.values[:, 0] > np.quantile(table.values[:, 0], 0.75), "high", "low")
    table = table.with_columns({"long_axis_mm": sizes, "grade": grades})
    assert 0.9 < roc_auc_score(table.labels, table.numbers("long_axis_mm")) < 0.98
    table = with_terms(table, [Fact.of(table, "grade")])
    inputs = ["long_axis_mm", table.names[1]]
    assert "confounded with grade" in shortcut_warnings(table, inputs)[0]
    assert shortcut_warnings(table, [*inputs, "grade=high"]) == []


def test_a_variable_that_varies_only_in_the_test_set_is_refused(tmp_path):
    settings = TrainingSettings(clinical=("age", "site"))
    with pytest.raises(InputError, match="site is empty or the same in all labelled training"):
        train(clinical_table(40), tmp_path, settings, [("site", "south")], SERIAL)


def test_noise_does_not_add_to_a_clinical_model_that_is_below_chance(tmp_path):
    """Where a variable is not related to the label at all, each held-out patient reverses it."""
    table = clinical_table(20, signal=0, clinical_signal=0, features=2, seed=6)
    settings = TrainingSettings("logistic", clinical=("sex",), folds=None)
    summary = train(table, tmp_path, settings, workers=SERIAL)
    clinical = summary.cross_validation.parts["clinical"]
    assert clinical.performance.auc.value < 0.3
    assert clinical.performance.auc.high >= 0.5
    assert clinical.gain.low < 0 < clinical.gain.high
    assert clinical.gain.p_value > 0.05
    assert "do not show that the image adds anything" in summary.report.read_text("utf-8")
    assert "logistic model has too few events per variable" in summary.notes[-1]


def test_table_one_gives_no_single_patients_values(tmp_path):
    table = clinical_table(30)
    train(table, tmp_path, FAMILIES[1], [("case_id", table.case_ids[0])], SERIAL)
    rows = pd.read_csv(tmp_path / "figures" / "table1.csv", index_col=0)
    assert rows["Test, all"].dropna().to_dict() == {"Nodules": 1, "Patients": 1}
    assert rows["Training, all"].notna().all()
    predict(table.rows([0]), tmp_path / "one.csv", tmp_path / "model.json")
    rows = pd.read_csv(tmp_path / "one.figures" / "table1.csv")
    assert rows["Variable"].tolist() == ["Nodules", "Patients"]


def test_the_clinical_decision_curve_is_the_same_beside_any_family(tmp_path):
    curves = []
    for settings in FAMILIES[1:]:
        out = tmp_path / settings.model
        train(clinical_table(60), out, replace(settings, folds=2), workers=SERIAL)
        curves.append(pd.read_csv(out / "figures" / "decision_curve.csv")["clinical"].tolist())
    assert curves[0] == curves[1]
